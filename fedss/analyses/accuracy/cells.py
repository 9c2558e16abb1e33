"""Cells of similar predictions, for an outcome with two levels."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.analyses.accuracy.histogram import Distribution, Histogram
from fedss.analyses.accuracy.target import MOST_BINS, Target
from fedss.analyses.accuracy.two_classes import expit, logit
from fedss.analyses.cumulative import Factorisation
from fedss.analyses.seam import Readings, Request
from fedss.arrays import Vector
from fedss.formulas.building import Expression, apply
from fedss.queries.statistics import Cells

LOCATING_SHARE = 0.1
FARTHEST_LOGIT = 12
LOGIT_STEP = 0.125
LOCATING_SDS = 100  # fewer people than this many sd of noise cannot be located well
EXACT_CELLS = 2**11  # without noise; fewer with many groups
MOST_CELLS = 128
RANK_SCALE = 0.5  # two cells' rows of the matrix correlate as exp(−their gap in rank / this)
ENDS = expit(np.array([-FARTHEST_LOGIT, FARTHEST_LOGIT]))


def is_probability(span: tuple[float, float]) -> bool:
    return 0 <= span[0] <= span[1] <= 1


def locating(prediction: Expression, span: tuple[float, float], once: Expression) -> Cells:
    """The first round's histogram. Validation asks for it beside the census."""
    return _histogram(span).cells(_score(prediction, span), once)


@dataclass(frozen=True, eq=False)
class PredictionCells:
    """Its fields are those of `Binary`."""

    target: Target
    noise: float
    readings: Readings
    likely: Vector | None

    def requests(self) -> list[Request]:
        """None, once the cells are known."""
        target = self.target
        if self._locating and "located" not in self.readings:
            return [
                Request(
                    "located", locating(target.prediction, target.span, target.once), 1, self.share
                )
            ]
        if self._zooming and "zoomed" not in self.readings:
            return [
                Request("zoomed", self._zoom.cells(target.prediction, target.once), 1, self.share)
            ]
        return []

    @property
    def share(self) -> float:
        return LOCATING_SHARE * (self._locating or self._zooming)

    def index(self) -> Expression:
        return _score(self.target.prediction, self.target.span).bin(self.edges)

    @property
    def _zooming(self) -> bool:
        return self.noise > 0 and not is_probability(self.target.span)

    @property
    def _locating(self) -> bool:
        """Whether it asks for that histogram. With few people, `likely` is the better guide."""
        noise = self.noise / math.sqrt(LOCATING_SHARE)
        return self.likely is not None and 0 < LOCATING_SDS * noise < self.target.census.people

    @cached_property
    def _located(self) -> Distribution:
        if self.likely is not None and not self._locating:
            steps, counts = np.unique(
                np.rint(logit(self.likely.clip(*ENDS)) / LOGIT_STEP), return_counts=True
            )
            return Distribution(steps * LOGIT_STEP, counts / counts.sum())
        if "zoomed" in self.readings:
            return self._zoom.distribution(self.readings["zoomed"])
        return _histogram(self.target.span).distribution(self.readings["located"])

    @cached_property
    def _zoom(self) -> Histogram:
        """Points may fill only a few cells of their range, and would then seem to be tied."""
        ends = _histogram(self.target.span).quantiles(self.readings["located"], MOST_CELLS)
        return Histogram(ends[0], np.append(ends[1:] - ends[0], np.ptp(self.target.span)))

    @cached_property
    def _ranked(self) -> Distribution:
        """By the people and by the expected events, which may all be at the top.

        Probabilities are also ranked by distance, so that no cell spans the gap between two groups.
        """
        values, shares = self._filled
        parts = [shares, shares * shares.cumsum()]
        if is_probability(self.target.span):
            parts = [shares, shares * expit(values), np.ones(len(values))]
        return Distribution(values, np.mean([part / part.sum() for part in parts], axis=0))

    @cached_property
    def _filled(self) -> Distribution:
        """With next to nobody at each logit that was passed over."""
        values, shares = self._located
        if not is_probability(self.target.span):
            return self._located
        steps = np.rint((values - values[0]) / LOGIT_STEP).astype(int)
        filled = np.full(steps[-1] + 1, 1e-9)
        filled[steps] = shares
        return Distribution(values[0] + LOGIT_STEP * np.arange(len(filled)), filled)

    @cached_property
    def edges(self) -> Vector:
        if self.noise:
            people = self.target.census.mass / len(self.target.labels)
            cells = max(math.sqrt(people / self.noise), MOST_BINS)
            return self._ranked.edges(min(int(cells), MOST_CELLS))
        cells = EXACT_CELLS // (1 + len(self.target.labels) // 16)
        if is_probability(self.target.span):
            return np.linspace(-FARTHEST_LOGIT, FARTHEST_LOGIT, cells)
        return _histogram(self.target.span).quantiles(self.readings["located"], cells)

    @cached_property
    def guesses(self) -> Vector:
        """Each cell's mean prediction, roughly. It has no meaning for points."""
        if not self.noise:
            return expit(np.append(self.edges[0], self.edges))
        values, shares = self._filled
        cells = np.searchsorted(self.edges, values)
        return np.bincount(cells, shares * expit(values)) / np.bincount(cells, shares)

    @cached_property
    def factorisation(self) -> Factorisation:
        """Near cells share their noise, so that a smooth function of rank has little of it."""
        shares = np.bincount(np.searchsorted(self.edges, self._ranked.values), self._ranked.shares)
        ranks = shares.cumsum() - shares / 2
        correlations = np.exp(-np.abs(ranks - ranks[:, None]) / RANK_SCALE)
        return Factorisation.of(np.linalg.cholesky(correlations).astype(float))


def _histogram(span: tuple[float, float]) -> Histogram:
    if is_probability(span):
        return Histogram(0, np.arange(LOGIT_STEP, FARTHEST_LOGIT, LOGIT_STEP))
    return Histogram.within(*span)


def _score(prediction: Expression, span: tuple[float, float]) -> Expression:
    """A probability's logit; points as they are."""
    if not is_probability(span):
        return prediction
    inside = prediction.clip(*ENDS)
    return apply("log", inside / (1 - inside))
