"""Poisson regression of a questionnaire's groups, and what all families of counts share."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fedss.analyses.answers import Answer
from fedss.analyses.regression.answer import answer_of
from fedss.analyses.regression.fit import SEPARATED, Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import Derivatives, Reference, SingleIndex
from fedss.analyses.regression.matrices import power, squares
from fedss.analyses.regression.survey import site_counts
from fedss.analyses.regression.survey.family import NOBODY, Family, Tally
from fedss.analyses.regression.survey.outcomes import Scheme
from fedss.analyses.regression.survey.predicting import count_predictors, model_bytes
from fedss.arrays import Matrix, Vector
from fedss.counts import families
from fedss.counts.families import Range
from fedss.counts.groups import labels
from fedss.counts.pilots import Pilot
from fedss.counts.priors import pilot_points
from fedss.formulas.building import Expression, evaluate
from fedss.formulas.design import Formula

SEEN = 3.5  # a tally's cell is believed from this many times its noise
ETAS = np.arange(-8, 14, 0.1)  # where the first mean is looked for, and information is tabulated
PLATEAU = 1000.0  # the model's own variance over the sandwich's, which no real counts reach
POOR_FIT = 0.1  # the share of people whom a fit would put in other groups than their own
SHOWN = (0, 1, 2, 3, 5, 10, 20)  # the groups whose probabilities are predicted for exact counts

TRUNCATED = (
    "No answer is below {}, so the likelihood is truncated, as when only users are asked. The "
    "estimates are of the mean before truncation."
)
MISFIT = (
    "The answers' shares are far from the fitted ones, so this family fits poorly. The intervals "
    "hold for the fit, but its predictions may mislead."
)
UNASKED = (
    "Hardly anyone gave the lowest answer, though the fit expects many. If only users were asked, "
    "leave it out of the dictionary's levels or range, and the likelihood is truncated."
)


class Counts(Family):
    """As it stands, it is the Poisson family."""

    family, title, ratio = "poisson", "Poisson regression", "rate ratio"
    seconds: Any = (None,)  # the values of the second predictor from which a fit may start

    def __init__(self, formula: Formula, scheme: Scheme, tally: Tally) -> None:
        super().__init__(formula, scheme.cell)
        self.scheme, self.tally, self.width = scheme, tally, len(formula.products)

    def start(self, reference: Reference) -> Vector:
        return np.asarray((self.first[0] - reference.log_exposure) * constant_row(reference))

    def largest_residual(self, reference: Reference) -> float:
        top = self.formula.outcomes[0].kind.high if self.scheme.count else self.scheme.groups[-1]
        return max(top * self.jump, 1)

    def guess(self, theta: Vector, reference: Reference) -> Matrix:
        x, eta = reference.x, self.eta(theta, reference)
        return gram(x, np.interp(eta, ETAS, self._poisson_information), x)

    def derivatives(self, theta: Vector, x: Expression) -> SingleIndex | Derivatives:
        (score,), (curvature,) = site_counts.plain(self.scheme, self._eta(theta, x), None)
        return SingleIndex(score, curvature, x)

    def answer(self, frame: Frame, fit: Fit, step: Vector) -> Answer:
        found, groups = (
            self._reported(frame, _without_plateaus(frame, fit), step),
            self.scheme.groups,
        )
        grouped = self.scheme.count is None
        methods = "The mean has a log link."
        methods += f" The likelihood is that of the groups {', '.join(labels(groups))}." * grouped
        details = {"groups": groups if grouped else None, "lowest": groups[0], "methods": methods}
        notes = [*found.notes, *[TRUNCATED.format(groups[0])] * bool(groups[0])]
        found = replace(found, notes=notes, details={**found.details, **details})
        return self._with_model(found, frame)

    def _reported(self, frame: Frame, fit: Fit, step: Vector) -> Answer:
        return answer_of(frame, fit)

    def _with_model(self, answer: Answer, frame: Frame) -> Answer:
        """The reference rows stand for the sites', in the pilot and in judging the fit."""
        (design,) = evaluate([frame.design], frame.reference.values)
        family, eta, second = count_predictors(answer, design, frame.reference.offset)
        if not (known := np.isfinite(eta)).any():
            return answer
        eta, second = eta[known], second[known] if family == "zip" else second
        weights = np.resize(frame.weights, len(known))[known]
        groups, people = self._seen
        expected = families.probabilities(family, eta, second, groups).mean(axis=1)
        gaps = np.abs(people - expected * people.sum()) - 2 * self.tally.noise
        poor = gaps.clip(0).sum() / 2 > POOR_FIT * people.sum() + math.sqrt(people.sum())
        points = pilot_points(eta, second if family == "zip" else None, weights).tolist()
        alpha = math.exp(second) if family == "negbin" else 0
        pilot = Pilot(family, points, alpha, answer.details["groups"], groups[0], bool(poor))
        shown = answer.details["groups"] or [groups[0] + step for step in SHOWN]
        model = model_bytes(shown=shown, pilot=pilot._asdict())
        return replace(
            answer, notes=[*answer.notes, *[self._misfit(expected)] * bool(poor)], model=model
        )

    def _misfit(self, expected: Vector) -> str:
        if self.tally.people[0] < SEEN * self.tally.noise + NOBODY and expected[0] > POOR_FIT / 2:
            return UNASKED
        return MISFIT + " Try --family negbin or ordinal." * (self.family != "negbin")

    def eta(self, theta: Vector, reference: Reference) -> Vector:
        eta = reference.x @ theta[: self.width] + reference.offset
        return np.asarray(eta.clip(ETAS[0], ETAS[-1]))

    @cached_property
    def first(self) -> tuple[float, float]:
        """The two predictors that fit the tally best."""
        groups, people = self._seen
        tables = (families.probabilities(self.family, ETAS, one, groups) for one in self.seconds)
        logs = np.array([people @ np.log(table.clip(1e-300)) for table in tables])
        second, at = np.unravel_index(logs.argmax(), logs.shape)
        return float(ETAS[at]), self.seconds[second]

    @cached_property
    def _seen(self) -> tuple[tuple[int, ...], Vector]:
        """The tally's groups and people, where a tail that is lost in noise is one open group."""
        people, noise = self.tally.people, self.tally.noise
        last = np.flatnonzero(people > SEEN * noise + NOBODY).max(initial=1) + 2
        return self.scheme.groups[:last], (people[:last] - noise / 2).clip(0.5)

    @cached_property
    def _poisson_information(self) -> Vector:
        return self._information("poisson", ETAS, None)[0]

    def _information(self, family: str, eta: Vector, second: Any) -> list[Vector]:
        """The expected information of one answer, given that the sample can hold it."""
        lowest = self.scheme.groups[0]
        groups = None if self.scheme.count else sorted({0, *self.scheme.groups})
        whole = [
            0 * eta if x is None else x for x in families.information(family, eta, second, groups)
        ]
        if not lowest:
            return whole
        below, seen = (
            families.derivatives(family, eta, second, side)
            for side in (Range(0, lowest), Range(lowest, math.inf))
        )
        return [
            (total - np.exp(below.log) * below.scores[s] * below.scores[t]) / np.exp(seen.log)
            - seen.scores[s] * seen.scores[t]
            for total, (s, t) in zip(whole, [(0, 0), (0, 1), (1, 1)], strict=False)
        ]

    def _eta(self, theta: Vector, x: Expression) -> Expression:
        return x @ theta[: self.width] + (self.formula.offset or 0)


def _without_plateaus(frame: Frame, fit: Fit) -> Fit:
    """Where all of a level give the top answer, the likelihood soon lies flat to rounding, and a
    fit may stop there. The sandwich is then small, but the information is far smaller."""
    size = np.trace(fit.curvature) / (frame.weights**2).mean() * frame.weights.mean()
    if frame.census.noise or not size > 0:
        return fit
    inverse = power(fit.curvature / np.trace(fit.curvature) + 1e-10 * np.eye(frame.size), -1) / size
    flat = squares(frame.to_reported, inverse - PLATEAU * fit.sampling) > 0
    reasons = (why or SEPARATED * bool(own) for why, own in zip(fit.reasons, flat, strict=True))
    return replace(fit, reasons=tuple(reasons))


def constant_row(reference: Reference) -> Vector:
    """The coefficients that come nearest to 1 in every row."""
    return np.asarray(np.linalg.lstsq(reference.x, np.ones(len(reference.x)), rcond=1e-3)[0])


def gram(left: Matrix, weights: Vector, right: Matrix) -> Matrix:
    return np.asarray((left.T * weights) @ right / len(weights))
