"""The finished model, with its findings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fedss.analyses.prediction.basis import Basis
from fedss.analyses.prediction.descent import Descent
from fedss.analyses.prediction.description import Description, outcome_range
from fedss.analyses.prediction.evaluation import Verdict
from fedss.analyses.prediction.findings import Findings
from fedss.analyses.prediction.fitting import constant_model
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.reference import reference_rows
from fedss.analyses.prediction.statistics import LINKS
from fedss.arrays import Matrix
from fedss.kernels import Kernel
from fedss.queries.features import Features
from fedss.study.spectrum import public_encoding

REFERENCE_ROWS = 200  # kept in the model file
# Log Bayes factors. Between the two, the model is already shrunk nearly to the mean.
NO_SIGNAL = -1.0
CLEAR_SIGNAL = 3.0


class Spending(NamedTuple):
    sites: int
    rounds: int
    rho: float


def conclude(
    problem: Problem,
    spending: Spending,
    known: Description,
    fitted: tuple[Basis, Descent] | None,
    verdict: Verdict | None,
) -> SummaryModel:
    reference = reference_rows(problem, known).sample(REFERENCE_ROWS)
    model, plain = _plain_model(problem, known, reference), True
    eigenvalues = coefficients = np.empty(0)
    if fitted:
        basis, descent = fitted
        eigenvalues, coefficients = basis.eigenvalues, np.zeros(len(basis.eigenvalues))
        plain = descent.evidence < NO_SIGNAL or (verdict is not None and not verdict.useful)
    if fitted and not plain:
        model = _fitted_model(problem, basis, descent, verdict)
        coefficients = model.coefficients[1:] * basis.scales
    measured = None if plain else verdict
    rough = fitted is not None and descent.evidence < CLEAR_SIGNAL
    findings = Findings(
        known.people,
        *spending,
        known.outcome,
        known.columns,
        measured.accuracy if measured else (),
        measured.calibration if measured else (),
        eigenvalues,
        coefficients,
        plain,
        (*_warnings(problem, plain, rough, verdict), *_remarks(problem, known)),
        reference,
    )
    return replace(model.sparse(), findings=findings)


def _plain_model(problem: Problem, known: Description, reference: Matrix) -> SummaryModel:
    schema, none = problem, np.empty(0)
    encoding = public_encoding(schema.predictors, reference)
    features = Features(encoding, Kernel(), encoding(reference[:1]), np.empty((1, 0)), none)
    features = replace(features, places=problem.places)
    link = "logistic" if schema.outcome.levels else "identity"
    intercept, _ = constant_model(problem, known, link)
    return SummaryModel(
        problem.terms,
        problem.outcome_place,
        features,
        none,
        intercept,
        link,
        *outcome_range(schema.outcome),
    )


def _fitted_model(
    problem: Problem, basis: Basis, descent: Descent, verdict: Verdict | None
) -> SummaryModel:
    low, high = outcome_range(problem.outcome)
    shift, factor = verdict.correction if verdict else (0.0, 1.0)
    point = descent.point * factor
    point[0] += shift
    if descent.link == "log":  # an exponential must not run on, far past any row that is known
        high = min(high, max(2 * float(LINKS["log"](basis.rows @ point).max()), low))
    intercept, point[0] = float(point[0]), 0
    return SummaryModel(
        problem.terms,
        problem.outcome_place,
        basis.unpacked(problem),
        point,
        intercept,
        descent.link,
        low,
        high,
    )


def _warnings(problem: Problem, plain: bool, rough: bool, verdict: Verdict | None) -> Iterator[str]:
    blur, cure = "chance", "More people or other columns would help."
    if problem.level:
        blur, cure = "noise", "More people, fewer columns or a larger ε would help."
    if plain:
        yield (
            f"The study was too small to tell any effect from {blur}, so the model is a plain one: "
            f"it predicts the outcome's mean for everyone. {cure}"
        )
    elif rough:
        yield (
            f"The study was too small to tell its effects clearly from {blur}, so the model stays "
            f"close to the outcome's mean. {cure}"
        )
    if not plain and verdict is None:
        yield "No round was left to measure the model's accuracy. That takes at least 3 rounds."


def _remarks(problem: Problem, known: Description) -> Iterator[str]:
    if not len(problem.public):
        yield "The study had no public rows. Synthetic rows, shaped by Table 1, stood in."
    if problem.person:
        yield "Each person counts once: a person's rows are averaged."
    if problem.level:
        yield (
            "Extreme values were capped before the noise was added, so the means, standard "
            "deviations and errors of long-tailed columns may be understated."
        )
    summaries = (known.outcome, *known.columns)
    if any(figure.hidden for row in summaries for figure in (row.mean, row.missing, *row.levels)):
        yield "Counts of 1 to 4 people are hidden, with the figures that would give them away."
