"""From the last step to a model, and from the model and its accuracy to the answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fedss.analyses.accuracy.cells import ENDS
from fedss.analyses.accuracy.census import Census
from fedss.analyses.accuracy.target import Accuracy
from fedss.analyses.accuracy.two_classes import logit
from fedss.analyses.answers import Answer
from fedss.analyses.prediction.fitting import Step
from fedss.analyses.prediction.model import LINKS, Findings, SummaryModel
from fedss.analyses.prediction.noise_forecast import CURE, USUAL_RATE, people_needed
from fedss.analyses.prediction.posterior import soft_thresholded, sparsest
from fedss.analyses.prediction.problem import Problem
from fedss.arrays import Matrix, Vector
from fedss.formulas.values import event_order
from fedss.kernels import Kernel
from fedss.phrases import listed, quoted
from fedss.queries.features import Features
from fedss.study.spectrum import public_encoding

REFERENCE_ROWS = 200  # kept in the model file
# Log Bayes factors. Between the two, the model is already shrunk nearly to the mean.
NO_SIGNAL, CLEAR_SIGNAL = -1.0, 3.0
SWEEPS = 100  # of coordinate descent, for a given gamma
ROUGH_MEAN = "With so few people, the noise can put even that mean far off. Do not rely on it."
NOT_MEASURED = "No round was left to measure the model's accuracy. Test it before you use it."


@dataclass(frozen=True, eq=False)
class Fitted:
    model: bytes  # with all of the features that were asked for, which the sites still hold
    predictions: Vector  # for the reference rows
    optimism: float
    clear: bool  # the totals showed a signal beyond doubt
    guessed: bool = False  # nothing was fitted, and its level is the outcome's unweighted one


def constant_model(problem: Problem, reference: Matrix, score: float) -> Fitted:
    encoding, none = public_encoding(problem.predictors, reference), np.empty(0)
    centre = encoding(reference[:1])
    features = Features(
        encoding, Kernel(), centre, np.zeros((1, 1)), -np.ones(1), places=problem.places
    )
    found = Findings(none, none, reference)
    fitted = with_point(problem, features, np.array([score]), found, 0, clear=False)
    return replace(fitted, guessed=True)


def thresholded_model(problem: Problem, reference: Matrix, step: Step) -> Fitted:
    """With no signal in the totals, it predicts the fit's mean for everyone."""
    basis, point, found = step.state.basis, step.state.point, step.posterior
    if step.state.log_bayes_factor < NO_SIGNAL:
        mean = LINKS[problem.link](basis.rows(problem, reference) @ point).mean()
        score = logit(mean.clip(*ENDS)) if problem.link == "logistic" else mean
        point = np.append(score, np.zeros(len(point) - 1))
    elif (gamma := problem.settings.gamma) is None:
        point = sparsest(point, found.precision, found.error)
    else:
        limits = np.append(0, gamma / 2 * basis.scales)
        point = soft_thresholded(point, found.precision, limits, SWEEPS)
    findings = Findings(basis.eigenvalues, point[1:] * basis.scales, reference)
    optimism, clear = (
        step.optimism * bool(point[1:].any()),
        step.state.log_bayes_factor > CLEAR_SIGNAL,
    )
    return with_point(problem, basis.features(problem), point, findings, optimism, clear=clear)


def with_point(
    problem: Problem,
    features: Features,
    point: Vector,
    findings: Findings,
    optimism: float,
    *,
    clear: bool,
) -> Fitted:
    """The first of the features is a constant."""
    rest = np.append(0, point[1:]), float(point[0]), problem.link, *problem.range
    kept = replace(findings, reference=findings.reference[:REFERENCE_ROWS])
    model = SummaryModel(problem.terms, problem.outcome_place, features, *rest, kept)
    return Fitted(
        model.to_message().SerializeToString(), model.predict(findings.reference), optimism, clear
    )


def answer(
    problem: Problem,
    noise: float,
    fitted: Fitted,
    census: Census,
    table: dict[str, Any],
    accuracy: Accuracy | None,
) -> Answer:
    model = SummaryModel.parse(fitted.model)
    if accuracy:
        model = _corrected(model, *accuracy.correction)
    model, weighted = model.sparse(), bool(problem.terms.schema.weights)
    plain = not len(model.coefficients)
    notes = [*_too_small(problem, noise, census, plain)] * (plain or not fitted.clear)
    notes += [ROUGH_MEAN] * (fitted.guessed and noise > 0)
    notes += [*[NOT_MEASURED] * (accuracy is None and not plain), *_remarks(problem)]
    notes += census.notes(problem.subject)
    measured = accuracy if accuracy and not plain else Accuracy([], [])
    people = census.published(binary=problem.link == "logistic", weighted=weighted)
    if problem.terms.format_version == 1:  # its snapshots may lack the rows that have no outcome
        del people["missing"]
        people.get("margins", {}).pop("missing", None)
    return Answer(
        people,
        measured.rows,
        notes=notes,
        details={
            "event": model.outcome.levels[1] if model.outcome.levels else None,
            "calibration": measured.calibration,
            "public_rows": len(problem.public),
            "table": table,
        },
        model=model.to_message().SerializeToString(),
    )


def _corrected(model: SummaryModel, shift: float, factor: float) -> SummaryModel:
    """shift + factor × its score, within the outcome's range."""
    assert model.findings
    low, high = np.clip(shift + factor * np.array([model.low, model.high]), model.low, model.high)
    if model.link == "logistic":
        low, high = model.low, model.high
    findings = replace(model.findings, coefficients=factor * model.findings.coefficients)
    model = replace(model, coefficients=factor * model.coefficients, findings=findings)
    return replace(model, intercept=shift + factor * model.intercept, low=low, high=high)


def _too_small(problem: Problem, noise: float, census: Census, plain: bool) -> Iterator[str]:
    rate = census.events / max(census.people, 1)
    known = min(census.events, census.people - census.events) > max(2 * census.noise, 5)
    needed = people_needed(problem, noise, rate if known else USUAL_RATE)
    rival, cure = ("noise", CURE) if noise else ("chance", "Other columns might help.")
    outcome = (
        "predicts the outcome's mean for everyone" if plain else "stays close to the outcome's mean"
    )
    if census.people > 2 * needed:
        yield f"The study found no clear effect of any column, so the model {outcome}."
    else:
        yield (
            f"The study was too small to tell {'any effect' if plain else 'its effects clearly'} "
            f"from {rival}, so the model {outcome}. Learning weak effects of these columns takes "
            f"about {max(needed, 2 * round(census.people, -2)):,.0f} people or more. {cure}"
        )


def _remarks(problem: Problem) -> Iterator[str]:
    if (levels := problem.outcome.levels) != event_order(levels):
        yield (
            f"The model gives the probability of {quoted(levels[1])}, the second level. For that "
            f"of {quoted(levels[0])}, as a regression gives, take 1 − `prediction`."
        )
    if not len(problem.public):
        yield "The study had no public rows. Synthetic rows, shaped like the cohort, stood in."
    if names := [quoted(name) for name in problem.unused_weights]:
        yield (
            f"Not used as a predictor, being named like a survey weight: {listed(names, 5)}. "
            "Give --weights to `init`, or name it in --columns."
        )
