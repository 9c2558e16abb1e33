"""For a focus with two levels: the risks if everyone had each, by standardisation."""

import math
from collections.abc import Sequence

import numpy as np

from fedss.analyses.answers import Row
from fedss.analyses.regression.answer import figures
from fedss.analyses.regression.census import complete, is_discrete
from fedss.analyses.regression.families import formula_in
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import Likelihood
from fedss.analyses.regression.matrices import power
from fedss.analyses.seam import Reading, Readings, Request, Subject
from fedss.analyses.tails import Ladder
from fedss.formulas.building import Expression, columns, constant, evaluate, logistic, stack
from fedss.queries.statistics import Products

SIZES_SHARE, RISKS_SHARE, GRADIENTS_SHARE = 0.003, 0.012, 0.005
SHARE = SIZES_SHARE + RISKS_SHARE + GRADIENTS_SHARE
NO_NOISE_ROOM = 1e3
UNKNOWN = "The noise hides the risks."


def two_level_focus(subject: Subject, likelihood: Likelihood) -> int | None:
    """Its place among the study's columns, where risks can be had."""
    if likelihood.family != "logistic" or not subject.question.focus:
        return None
    column = subject.columns[place := subject.find(subject.question.focus, "--focus")]
    return place if is_discrete(column) and len(column.levels) in (0, 2) else None


def sizes_request(subject: Subject, likelihood: Likelihood) -> Request:
    """A person's size is the weight of all of their rows."""
    size = (subject.weight * complete(likelihood)).person_sum()
    return Request("sizes", _ladder(subject).cells(size), 1, SIZES_SHARE)


def large_size(subject: Subject, reading: Reading) -> float:
    """One that few people pass: as far again beyond those that the noise lets be seen."""
    ladder = _ladder(subject)
    few = min(3 * ladder.sd(reading.noise), ladder.people(reading.sums) / 3)
    large, middle = (ladder.bound(reading.sums, max(x, 0)) for x in (few, 2.5 * few))
    return large * min(large / middle, 3) ** 2 * (1 if reading.noise else NO_NOISE_ROOM)


class Standardisation:
    """One more round: the first level's mean risk, the mean difference, and their gradients."""

    def __init__(
        self, frame: Frame, fit: Fit, place: int, size: float, sites: Sequence[str]
    ) -> None:
        self.frame, self.fit, self.place, self.size, self.sites = frame, fit, place, size, sites
        self.whitening = power(frame.moments(fit.curvature), -0.5)
        (risk, gradient), (other, other_gradient) = self._at(0), self._at(1)
        self.parts = stack([risk, other - risk]), stack([gradient, other_gradient - gradient])
        # Each is divided by a value that it seldom passes, so that small risks get small noise.
        risks, gradients = evaluate(self.parts, frame.reference.values)
        self.units = np.append(np.nanquantile(np.abs(risks), 0.99, axis=0).clip(1e-9), 1)
        self.length = float(np.nanquantile(np.linalg.norm(gradients, axis=1), 0.99)) + 1e-9

    def requests(self) -> list[Request]:
        weight = self.frame.subject.weight * complete(self.frame.likelihood)
        risks = stack([self.parts[0] * (1 / self.units[:2]), 1])
        return [
            Request("risks", Products(weight, risks), 2.2 * self.size, RISKS_SHARE),
            Request(
                "gradients",
                Products(weight, self.parts[1]),
                self.length * self.size,
                GRADIENTS_SHARE,
            ),
        ]

    def rows(self, readings: Readings) -> list[Row]:
        """Intervals are by the delta method, with the spread of the risks among people."""
        sums, noise = readings["risks"].sums[0], readings["risks"].noise
        total = max(sums[2], 1e-100)
        means = sums[:2] * self.units[:2] / total
        gradients = (
            readings["gradients"].sums.reshape(2, -1) @ np.linalg.inv(self.whitening) / total
        )
        risks = evaluate(self.parts[:1], self.frame.reference.values)[0]
        weights = self.frame.weights
        people = self.frame.census.people * weights.mean() ** 2 / (weights**2).mean()
        spread = np.cov(risks[np.isfinite(risks).all(axis=1)].T) / people
        noises = (noise / total) ** 2 * (np.diag(self.units[:2] ** 2) + np.outer(means, means))
        covariance = gradients @ self.fit.covariance @ gradients.T + spread + noises
        pooled = gradients @ self.fit.sampling @ gradients.T + spread
        first, second = means[0], means.sum()
        known = 0 < first < 1 and 0 < second < 1 and total > 5 * noise
        first, second = (first, second) if known else (math.nan, math.nan)
        rows = []
        for measure, estimate, slope in [
            ("risk_difference", second - first, np.array([0, 1])),
            (
                "risk_ratio",
                math.log(second / first),
                np.array([1 / second - 1 / first, 1 / second]),
            ),
        ]:
            ratio = measure == "risk_ratio"
            found = figures(estimate, slope @ covariance @ slope, slope @ pooled @ slope, ratio)
            ends = [found[key] for key in ("estimate", "low", "high")]
            ends = np.exp(ends).tolist() if ratio else np.clip(ends, -1, 1).tolist()
            rows.append(
                {"measure": measure, **dict(zip(("estimate", "low", "high"), ends, strict=True))}
                | {"p": found["p"], "widening": found["widening"], "risks": [first, second]}
                | {"note": None if known else UNKNOWN}
            )
        return rows

    def _at(self, level: int) -> tuple[Expression, Expression]:
        frame, subject = self.frame, self.frame.subject
        formula = formula_in(
            subject.study.terms,
            subject.question.formula,
            lambda at: constant(level) if at == self.place else columns(at),
            self.sites,
        )
        x = frame.standardised(formula.design(frame.knots))
        risk = logistic(x @ self.fit.theta + (formula.offset or 0))
        return risk, risk * (1 - risk) * (x @ self.whitening)


def _ladder(subject: Subject) -> Ladder:
    """From a thousandth of the largest weight to a thousand rows of it."""
    name, largest = subject.study.terms.schema.weights, subject.heaviest
    return Ladder.between(largest / 2**10 if name else 0.9, largest * 2**10, 41)
