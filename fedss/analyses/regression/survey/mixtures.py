"""The negative binomial and the zero-inflated Poisson, which add a second linear predictor.

θ holds the mean's coefficients, and then log(alpha) or the zero part's.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fedss.analyses.answers import Answer
from fedss.analyses.regression.answer import answer_of
from fedss.analyses.regression.fit import COLLINEAR, SEPARATED, TOO_FEW, Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import Derivatives, Extra, Reference
from fedss.analyses.regression.matrices import power, squares
from fedss.analyses.regression.survey import site_counts
from fedss.analyses.regression.survey.counts import ETAS, Counts, constant_row, gram
from fedss.analyses.regression.survey.family import Tally
from fedss.analyses.regression.survey.outcomes import Scheme
from fedss.arrays import Matrix, Vector
from fedss.counts import families
from fedss.counts.families import Range
from fedss.formulas.building import ONE, Expression, stack
from fedss.formulas.design import Formula

LOG_ALPHAS = np.arange(-4, 3.1, 0.5)
LOGITS = np.arange(-2.5, 5, 0.25)  # further down, the likelihood is too flat to start from
POISSON_LIKE = 1e-4  # alpha × mean, below which a negative binomial is taken for its limit
MAX_LOG_ALPHA = 8.0
VAGUE_ALPHA = 0.4  # the standard error of log(alpha) at which alpha is 2.5 of its own from 0
# benchmarks/survey_regression.py chose these.
UNIT = 0.5  # a negative binomial's score grows as exp(−η), so its rough steps are held short
HIGH_COUNT, LOW_MEAN, FAR_ROW = 0.9, 0.005, 1.25  # two quantiles, and such a row's relative length
DEEPEST = 2.0  # below the usual η. With no limit, a noisy θ and a wide bound feed each other.
ZIP_ROOM = 2.0  # more for ZIP, whose count part rests on few of the people; it costs little width
MOST_UNSETTLED = 0.1  # the share of information lost, times the uncertainty of the logit

UNSETTLED = (
    "At this noise, structural zeros cannot be told from counted ones, so neither part has an "
    "estimate. Use --family poisson or negbin."
)
NO_ALPHA = (
    "Alpha cannot be told from 0, or has no finite estimate. The answers may vary no more than "
    "Poisson counts do: try --family poisson."
)
NO_ZERO_PART = (
    "The zero part has no estimate here: some group has no excess zeros, or only zeros, or the "
    "term cannot be told from others. Try --family negbin, or merge levels."
)


class Mixture(Counts):
    def _hardest(self, theta: Vector, reference: Reference, second: Any) -> float:
        """The residual of a high count where the mean is low. A few such may carry a term."""
        groups, people = self._seen
        high = groups[np.searchsorted(people.cumsum(), HIGH_COUNT * people.sum())]
        eta = np.quantile(self.eta(theta, reference), [LOW_MEAN]).clip(self.first[0] - DEEPEST)
        found = families.derivatives(self.family, eta, second, Range(max(high, 1), math.inf))
        return FAR_ROW * float(found.scores[0][0])


class NegativeBinomial(Mixture):
    family, title = "negbin", "negative binomial regression"
    extras, seconds = (Extra("alpha", "alpha"),), LOG_ALPHAS

    def start(self, reference: Reference) -> Vector:
        return np.append(super().start(reference), self.first[1])

    @property
    def jump(self) -> float:  # type: ignore[override]
        return 1 / (1 + math.exp(sum(self.first)))

    def guess(self, theta: Vector, reference: Reference) -> Matrix:
        x, eta = reference.x, self.eta(theta, reference)
        nodes = np.linspace(eta.min(), eta.max() + 0.1, 16)
        table = self._information("negbin", nodes, np.clip(theta[-1], self._least, MAX_LOG_ALPHA))
        return _blocks(x, [np.interp(eta, nodes, one) for one in table], np.ones((len(x), 1)))

    def derivatives(self, theta: Vector, x: Expression) -> Derivatives:
        eta, one = self._eta(theta, x), 1 + 0 * x.take([0])
        if theta[-1] >= self._least:
            return _joined(
                x, site_counts.plain(self.scheme, eta, min(theta[-1], MAX_LOG_ALPHA)), one
            )
        (score,), (curvature,) = site_counts.plain(self.scheme, eta, None)
        return _joined(x, ([score, 0 * one], [curvature, 0 * one, 0 * one]), one)

    def cells(self, probes: Matrix) -> Matrix:
        return np.vstack([probes, probes[0] + np.eye(self.width + 1)[-1]])

    def unit(self, reference: Reference) -> float:
        return UNIT

    def unclipped(self, theta: Vector, reference: Reference) -> float:
        log_alpha = np.clip(theta[-1], self._least, MAX_LOG_ALPHA)
        return self._hardest(theta, reference, log_alpha)

    def _reported(self, frame: Frame, fit: Fit, step: Vector) -> Answer:
        vague = frame.census.noise and fit.covariance[-1, -1] > VAGUE_ALPHA**2
        within = self._least < fit.theta[-1] < MAX_LOG_ALPHA
        if fit.reasons[-1] in (COLLINEAR, SEPARATED) or (
            not fit.reasons[-1] and (vague or not within)
        ):
            fit = replace(fit, reasons=(*fit.reasons[:-1], NO_ALPHA))
        found = answer_of(frame, fit)
        *rows, log = found.rows
        row = {**log, "estimate": log["ratio"], "low": log["ratio_low"], "high": log["ratio_high"]}
        row |= dict.fromkeys(("p", "ratio", "ratio_low", "ratio_high"), math.nan)
        row["se"] *= row["estimate"]
        slopes = np.append(np.ones(self.width), row["estimate"])
        details = {
            **found.details,
            "covariance": found.details["covariance"] * np.outer(slopes, slopes),
        }
        return replace(found, rows=[*rows, row], details=details)

    @property
    def _least(self) -> float:
        return math.log(POISSON_LIKE) - max(self.first[0], 0)


class ZeroInflated(Mixture):
    family, title, seconds = "zip", "zero-inflated Poisson regression", LOGITS

    def __init__(self, formula: Formula, scheme: Scheme, tally: Tally) -> None:
        super().__init__(formula, scheme, tally)
        self.extras = [Extra(one.name, "zero") for one in formula.products]

    def start(self, reference: Reference) -> Vector:
        return np.append(super().start(reference), self.first[1] * constant_row(reference))

    def guess(self, theta: Vector, reference: Reference) -> Matrix:
        x, eta = reference.x, self.eta(theta, reference)
        plain, log, score = (np.interp(eta, ETAS, one) for one in self._plain)
        logit = (x @ theta[self.width :]).clip(-30, 30)
        return _blocks(x, families.inflate_information(plain, log, score, logit), x)

    def derivatives(self, theta: Vector, x: Expression) -> Derivatives:
        logit = x @ theta[self.width :]
        return _joined(x, site_counts.inflated(self.scheme, self._eta(theta, x), logit), x)

    def cells(self, probes: Matrix) -> Matrix:
        return np.vstack([probes, np.roll(probes, self.width, axis=1)])

    def overdispersion(self) -> Vector:
        """Real counts vary several times as much as Poisson's, and the zeros cannot."""
        groups, people = self._seen
        each = (
            families.derivatives("zip", np.array(self.first[:1]), np.array(self.first[1:]), one)
            for one in families.ranges(groups)
        )
        meat, curvature = people @ [np.r_[x.scores[0] ** 2, x.curvature[0]] for x in each]
        return np.repeat([np.clip(meat / curvature, 1, 100) ** 0.5, 1], self.width)

    def unclipped(self, theta: Vector, reference: Reference) -> float:
        """A typical row's length counts both parts, and this residual is in one of them."""
        shorter = math.hypot(1, self.overdispersion()[0])
        return max(ZIP_ROOM * self._hardest(theta, reference, np.zeros(1)) / shorter, self.jump)

    def held(self, probes: Matrix, moments: Matrix) -> Matrix:
        """Each part's own, as long as its scores are."""
        sizes = np.sqrt(np.quantile(moments.diagonal().reshape(2, -1), 0.7, axis=1))
        return np.asarray(np.kron(np.diag(sizes), probes[:, : self.width]), float)

    def unscaling(self, scaling: Matrix, shift: Vector) -> Matrix:
        one = super().unscaling(scaling, shift)[: self.width, : self.width]
        return np.block([[one, 0 * one], [0 * one, one]])

    def _reported(self, frame: Frame, fit: Fit, step: Vector) -> Answer:
        if frame.census.noise and not self._settled(frame, fit, step):
            fit = replace(fit, reasons=tuple(why or UNSETTLED for why in fit.reasons))
        mean, zero = fit.reasons[: self.width], fit.reasons[self.width :]
        named = (NO_ZERO_PART if why in (COLLINEAR, SEPARATED) else why for why in zero)
        zero = tuple(
            twin if twin == TOO_FEW else why for twin, why in zip(mean, named, strict=True)
        )
        return answer_of(frame, replace(fit, reasons=mean + zero))

    def _settled(self, frame: Frame, fit: Fit, step: Vector) -> bool:
        """Where counted zeros could pass for structural ones, the likelihood has long flat ridges.

        The more of the zero part's information is lost so, the nearer the fit must be pinned down.
        """
        x, zero = frame.reference.x, slice(self.width, None)
        left = power(power(self.guess(fit.theta, frame.reference), -1)[zero, zero], -1)
        whole = gram(x, 0.25 / np.cosh((x @ fit.theta[zero]).clip(-30, 30) / 2) ** 2, x)
        lost = 1 - np.trace(left) / np.trace(whole)
        blur = np.median(squares(x, fit.covariance[zero, zero]) + (x @ step[zero]) ** 2) ** 0.5
        return bool(lost * blur < MOST_UNSETTLED)

    @cached_property
    def _plain(self) -> list[Vector]:
        zeros = families.derivatives("poisson", ETAS, None, Range(0, self.scheme.groups[1]))
        return [self._poisson_information, zeros.log, *zeros.scores]


COUNTS = {one.family: one for one in (Counts, NegativeBinomial, ZeroInflated)}


def _blocks(x: Matrix, entries: list[Vector], z: Matrix) -> Matrix:
    """The mean information, where x is the design of η and z that of the second predictor."""
    across = gram(x, entries[1], z)
    return np.block([[gram(x, entries[0], x), across], [across.T, gram(z, entries[2], z)]])


def _joined(x: Expression, parts: site_counts.Parts, z: Expression) -> Derivatives:
    """The same chain rule, for one row."""
    (first, second), (own, across, other) = parts
    return Derivatives(
        stack([first * x, second * z]),
        [
            (ONE, stack([own * x, across * z]), stack([x, np.zeros(z.width)])),
            (ONE, stack([across * x, other * z]), stack([np.zeros(x.width), z])),
        ],
    )
