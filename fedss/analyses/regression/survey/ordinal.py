"""Proportional odds (McCullagh 1980): P(answer ≤ k) = logistic(threshold k − η).

In θ, the intercept is minus the middle threshold, and the extras are the logarithms of the gaps
between thresholds, so that no noisy step can put them out of order.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fedss.analyses.answers import SMALL_COUNT, Answer
from fedss.analyses.regression.answer import FIGURES, answer_of
from fedss.analyses.regression.fit import SEPARATED, TOO_FEW, Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import Derivatives, Extra, Reference
from fedss.analyses.regression.survey.family import NOBODY, Family, Tally
from fedss.analyses.regression.survey.outcomes import Scale
from fedss.analyses.regression.survey.predicting import model_bytes
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression, logistic, stack
from fedss.formulas.design import Formula

SEEN = 4.0  # an answer has a threshold of its own from this many times the noise of its tally
FAR = 100.0  # stands for the infinite threshold beyond an end of the scale
LOG_GAPS = -20, 3.5  # a step is held within these, where nothing overflows
RESIDUAL = 3**-0.5  # the usual size of a row's score in η
BY_ALPHABET = (
    "The levels stand by the alphabet: {}. If that is not their order, this fit means nothing: "
    "list them from the lowest in the dictionary."
)
RARE = (
    "Nobody, or too few for the noise, gave one of the two answers beside it, so they were merged."
)


class Ordinal(Family):
    family, title, ratio = "ordinal", "proportional odds regression", "odds ratio"

    def __init__(self, formula: Formula, scale: Scale, tally: Tally) -> None:
        formula.without_intercept()  # it refuses a formula that has none
        self.scale, self.tally, self.cuts = scale, tally, _cuts(tally)
        merged = np.searchsorted(self.cuts, np.arange(len(scale.labels)))
        super().__init__(formula, scale.cell.lookup(merged.astype(float)))
        people = np.bincount(merged, tally.people).clip(tally.noise + 0.5)
        below = people.cumsum()[:-1] / people.sum()
        self.first = np.log(below / (1 - below))  # the thresholds if no column has an effect
        self.middle, places = int(np.abs(self.first).argmin()), np.arange(len(below))[:, None]
        gaps = np.arange(len(below) - 1)
        self.signs = 1.0 * (gaps < places) - (gaps < self.middle)  # of each gap in each threshold
        self.extras = [Extra("gap", "threshold")] * len(gaps)
        self.width = len(formula.products)
        # For each threshold, the reported parameter that it is.
        self.places = np.insert(self.width + gaps, self.middle, 0)

    def start(self, reference: Reference) -> Vector:
        level = -self.first[self.middle] - reference.offset.mean()
        return np.concatenate([[level], np.zeros(self.width - 1), np.log(np.diff(self.first))])

    def guess(self, theta: Vector, reference: Reference) -> Matrix:
        x, (gaps, moves) = reference.x, self._gaps(theta)
        eta = x @ theta[: self.width] + reference.offset
        below = (1 + np.tanh((moves.sum(axis=1) - eta[:, None]) / 2)) / 2
        shares = np.diff(below, axis=1, prepend=0, append=1)
        slopes = (shares[:, 1:] + shares[:, :-1]) * below * (1 - below) / len(x)
        own = shares.mean(axis=0)[1:-1] * (gaps / 2 / np.sinh(gaps / 2)) ** 2
        across = -x.T @ slopes @ moves
        among = (moves.T * slopes.sum(axis=0)) @ moves + np.diag(own)
        return np.block([[(x.T * slopes.sum(axis=1)) @ x, across], [across.T, among]])

    def derivatives(self, theta: Vector, x: Expression) -> Derivatives:
        """With F and G the probabilities below an answer's two thresholds, and d their gap, its
        log-likelihood is log G + log(1 − F) + log(1 − exp(−d))."""
        answer, (gaps, moves) = self.observed, self._gaps(theta)
        eta = x @ theta[: self.width] + (self.formula.offset or 0)
        thresholds = np.r_[-FAR, moves.sum(axis=1), FAR]
        lower, upper = (logistic(answer.lookup(t) - eta) for t in (thresholds[:-1], thresholds[1:]))
        low_slope = lower * (1 - lower)
        slope = low_slope + upper * (1 - upper)
        if not len(gaps):
            return Derivatives((lower + upper - 1) * x, [(slope, x, x)])
        # The gradients in θ of the upper threshold less η, and of the gap.
        row = stack([-x, answer.lookup(moves[[*range(len(moves)), -1]])])
        gap = answer.lookup(np.pad(np.diag(gaps), [(1, 1), (self.width, 0)]))
        pull = answer.lookup(np.pad(1 / np.expm1(gaps), 1))
        share = (low_slope / slope).fill(0)
        between = row - share * gap
        rest = low_slope * (1 - share) + pull * (1 + pull)
        score = (1 - upper - lower) * row + (lower + pull) * gap
        return Derivatives(score, [(slope, between, between), (rest, gap, gap)])

    def cells(self, probes: Matrix) -> Matrix:
        return np.vstack([probes, probes[0] + np.eye(probes.shape[1])[self.width :] / RESIDUAL])

    def held(self, probes: Matrix, moments: Matrix) -> Matrix:
        """And the score of a typical person with each answer, however rare."""
        gaps = np.diff(self.first)
        below, moves = np.r_[0, 1 / (1 + np.exp(-self.first)), 1], self.signs * gaps
        residuals = 1 - below[1:] - below[:-1]
        pulls = np.pad(np.diag(gaps * (below[1:-2] + 1 / np.expm1(gaps))), [(1, 1), (0, 0)])
        own = residuals[:, None] * moves[[*range(len(moves)), -1]] + pulls
        scores = np.c_[-np.outer(residuals, probes[0, : self.width]), own]
        return np.vstack([probes, scores / RESIDUAL])

    def unscaling(self, scaling: Matrix, shift: Vector) -> Matrix:
        """Thresholds are not linear in θ. This is their gradient at the start."""
        matrix = super().unscaling(scaling, shift)
        matrix[self.places] = -matrix[0]
        matrix[self.places, self.width :] = self.signs * np.diff(self.first)
        return matrix

    def answer(self, frame: Frame, fit: Fit, step: Vector) -> Answer:
        found = answer_of(frame, self._straightened(fit))
        places = dict(zip(self.cuts, self.places.tolist(), strict=True))
        rows, order = list(found.rows[1 : self.width]), list(range(1, self.width))
        for cut, pair in enumerate(pairwise(self.scale.labels)):
            own = found.rows[places[cut]] if cut in places else dict.fromkeys(FIGURES, np.nan)
            named = {"term": "|".join(pair), "part": "threshold"}
            plain = dict.fromkeys(("ratio", "ratio_low", "ratio_high"), np.nan)
            rows.append(named | own | named | plain | {"note": own.get("note", RARE)})
            order.append(places.get(cut, -1))
        covariance = np.pad(found.details["covariance"], (0, 1), constant_values=np.nan)
        run = " < ".join(self.scale.labels)
        details = {
            **found.details,
            "covariance": covariance[np.ix_(order, order)],
            "levels": self.scale.labels,
            "methods": f"The answers run {run}, and an odds ratio above 1 means higher answers.",
        }
        thresholds = np.array([row["estimate"] for row in rows[self.width - 1 :]])
        notes = [*found.notes, *[BY_ALPHABET.format(run)] * self.scale.by_alphabet]
        return replace(
            found, rows=rows, notes=notes, details=details, model=self._model(thresholds)
        )

    def _model(self, thresholds: Vector) -> bytes:
        """Answers with no threshold between them count as the commonest of them."""
        if not len(known := np.flatnonzero(np.isfinite(thresholds))):
            return b""
        merged = np.split(np.arange(len(self.scale.labels)), known + 1)
        commonest = [own[self.tally.people[own].argmax()] for own in merged]
        passed = np.searchsorted(commonest, np.arange(len(thresholds)), side="right")
        filled = np.r_[-1e100, thresholds[known], 1e100][passed]
        return model_bytes(thresholds=filled.tolist(), scores=self.scale.scores.tolist())

    def _gaps(self, theta: Vector) -> tuple[Vector, Matrix]:
        """The gaps, and each one's part in each threshold, which is also the gradient."""
        gaps = np.exp(theta[self.width :].clip(*LOG_GAPS))
        return gaps, self.signs * gaps

    def _straightened(self, fit: Fit) -> Fit:
        """In units of the first gaps, in which `unscaling` is exact: the delta method."""
        ratios = self._gaps(fit.theta)[0] / np.diff(self.first)
        slopes = np.r_[np.ones(self.width), ratios]
        stretch, reasons = np.outer(slopes, slopes), list(fit.reasons)
        people = self.tally.people
        small = (people > NOBODY) & (people < SMALL_COUNT - NOBODY) & (not self.tally.noise)
        above = np.searchsorted(self.cuts, np.flatnonzero(small))
        for cut, place in enumerate(self.places):
            if cut in above or cut + 1 in above or fit.reasons[0] == TOO_FEW:
                reasons[place] = TOO_FEW
        if not self.tally.noise and (people > NOBODY).sum() < 2:
            reasons = [why or SEPARATED for why in reasons]
        return replace(
            fit,
            theta=np.r_[fit.theta[: self.width], ratios],
            covariance=stretch * fit.covariance,
            sampling=stretch * fit.sampling,
            reasons=tuple(reasons),
        )


def _cuts(tally: Tally) -> list[int]:
    """The levels that keep a threshold above them. In turn, the rarest joins a neighbour."""
    cuts = list(range(len(tally.people) - 1))
    while len(cuts) > 1:
        starts = [0, *(cut + 1 for cut in cuts)]
        people = np.add.reduceat(tally.people, starts)
        noises = tally.noise * np.sqrt(np.diff([*starts, len(tally.people)]))
        if not (rare := people < SEEN * noises + NOBODY).any():
            break
        at, beside = int(np.where(rare, people, np.inf).argmin()), np.r_[np.inf, people, np.inf]
        del cuts[at - 1 if beside[at] < beside[at + 2] else at]
    return cuts
