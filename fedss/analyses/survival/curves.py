"""One curve of one group, with its band, its median and its restricted mean."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fedss.analyses.cumulative import rising
from fedss.analyses.survival.grid import Grid
from fedss.analyses.survival.lifetable import (
    TINY,
    LifeTable,
    aalen_johansen,
    incidence_gradients,
    score_interval,
)
from fedss.arrays import Matrix, Vector

MOST_KNOTS = 128  # cells at which variances are worked out, besides the marks and ticks
MOST_PROBES = 8  # marks at which the design's effect is measured


class Estimate(NamedTuple):
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan


class Band(NamedTuple):
    """Of the cumulative incidence, at the end of each cell."""

    estimate: Vector
    low: Vector
    high: Vector
    widening: Vector  # by the noise


@dataclass(frozen=True, eq=False)
class Curve:
    """The incidence of the `causes` that are 1, in the cells before the table's end.

    `effects` are design effects: what weights and repeated rows multiply the sampling variance of
    each of the `probes` by.
    """

    grid: Grid
    table: LifeTable
    causes: Vector
    horizon: float  # of the restricted mean

    @cached_property
    def raw(self) -> Vector:
        return aalen_johansen(self.table.raw, self.causes, self.table.end)[2]

    @cached_property
    def probes(self) -> Matrix:
        """The gradients of the curve at some times, and then of the restricted mean."""
        weights = np.vstack([self._picking(self._probed), self._lengths])
        return incidence_gradients(self.table, self.causes, weights)

    def band(self, effects: Vector) -> Band:
        cells, table = np.arange(self.table.end), self.table
        knots = np.union1d(
            self._spaced(MOST_KNOTS), self._within(self.grid.ticks + self.grid.marks)
        )
        gradients = incidence_gradients(table, self.causes, self._picking(knots))
        effect = np.interp(cells, self._probed, effects[:-1])
        sampling = np.interp(cells, knots, table.sampling_variance(gradients)) * effect
        noise = np.interp(cells, knots, table.other_variance(gradients))
        estimate = rising(self.raw, 1 / (noise + TINY)).clip(0, 1)
        per_person = self._per_person(sampling, effect)
        low, high = score_interval(estimate, per_person, noise)
        pooled = np.ptp(score_interval(estimate, per_person, 0 * noise), axis=0)
        return Band(estimate, low, high, (high - low) / pooled.clip(TINY))

    def median(self, band: Band) -> Estimate:
        """Where the curve reaches a half, and where its band does (Brookmeyer and Crowley)."""
        cell, first, last = (
            next(iter(np.flatnonzero(values >= 0.5 - TINY)), None)
            for values in (band.estimate, band.high, band.low)
        )
        return Estimate(
            math.nan if cell is None else self.grid.roundest(int(cell)),
            math.nan if first is None else self.grid.starts[first],
            math.nan if last is None else self.grid.edges[last],
        )

    def restricted_mean(self, effects: Vector) -> Estimate:
        """The area above the curve. An event counts at its cell's middle, give or take its half."""
        gradient, horizon = self.probes[-1:], self.horizon
        lost = np.array([self._lengths @ self.raw / horizon]).clip(0, 1)
        clean = aalen_johansen(self.table.counts, self.causes, self.table.end)[2]
        spans = np.diff(clean, prepend=0) * np.diff(self.grid.starts.clip(0, horizon))[: len(clean)]
        noise = self.table.other_variance(gradient) + spans @ spans / 12
        sampling, share = self.table.sampling_variance(gradient), self._lengths @ clean / horizon
        spread = share * (1 - share)
        per_person = sampling / horizon**2 / spread if spread > TINY else 1 / self.table.at_risk[:1]
        low, high = score_interval(lost, per_person * effects[-1], noise / horizon**2)
        return Estimate(*(horizon * (1 - float(part[0])) for part in (lost, high, low)))

    def _per_person(self, sampling: Vector, effect: Vector) -> Vector:
        """One over the number of people that would give a plain share this variance."""
        clean = aalen_johansen(self.table.counts, self.causes, self.table.end)[2]
        spread = clean * (1 - clean)
        at_risk = self.table.at_risk[: len(clean)]
        return np.where(spread > TINY, sampling / spread.clip(TINY), effect / at_risk)

    @cached_property
    def _lengths(self) -> Vector:
        """How long the curve stays at its value in each cell, up to the horizon."""
        middles = (self.grid.starts[:-1] + self.grid.edges)[: self.table.end] / 2
        return np.diff(np.append(middles, self.horizon).clip(0, self.horizon))

    @cached_property
    def _probed(self) -> Vector:
        marked = self._within(self.grid.marks)
        return marked[:: math.ceil(len(marked) / MOST_PROBES)] if len(marked) else self._spaced(2)

    def _within(self, times: tuple[float, ...]) -> Vector:
        cells = np.searchsorted(self.grid.edges, times)
        return cells[cells < self.table.end].astype(float)

    def _spaced(self, count: int) -> Vector:
        return np.unique(np.linspace(0, self.table.end - 1, count).round())

    def _picking(self, cells: Vector) -> Matrix:
        return np.eye(self.table.end).take(cells.astype(int), axis=0)
