"""The cells into which time is cut, from a first, rough count of how long people are followed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from fedss.analyses.answers import SMALL_COUNT
from fedss.analyses.cumulative import Factorisation
from fedss.analyses.seam import Reading
from fedss.analyses.survival.followup import FollowUp
from fedss.analyses.tails import Ladder
from fedss.arrays import Vector
from fedss.formulas.building import Expression

CLEAR = 3  # a count of so many sds of its noise is taken to be of people
SLACK = 2**16  # how much too wide a declared range may be
BEYOND = 8  # times the reach: the grid goes on so far, thinly, in case the reach fell short
JUST = 1 - 1e-9  # a time times this is just before it
TICKS = 5
MARKS_WEIGHT = 1.5  # of all marks, beside all cells: a quarter less noise there, 5% more elsewhere
SWEEPS = 6  # more gain under 1%


def time_ladder(follow: FollowUp) -> Ladder:
    top = (follow.column.high or 1) * (1 if follow.column.declared else BEYOND)
    return Ladder.between(top / SLACK, top, 64)


@dataclass(frozen=True)
class Spread:
    """The share of exits by each of some times, up to the last that many people reach."""

    times: Vector
    shares: Vector
    people: float

    @classmethod
    def even(cls, reach: float, people: float) -> Self:
        return cls(np.array([0, reach]), np.array([0.0, 1]), people)

    @classmethod
    def read(cls, ladder: Ladder, reading: Reading, guess: float) -> Self:
        """Where the people are lost in the noise, they are taken to last until `guess`."""
        people, sd = ladder.people(reading.sums), ladder.sd(reading.noise)
        few = CLEAR * sd or SMALL_COUNT - 0.5
        if people < 1.5 * few:
            return cls.even(guess, max(people, 0))
        reach, beyond = ladder.bound(reading.sums, few), ladder.beyond(reading.sums)
        within = ladder.rungs < reach
        shares = (1 - beyond[within] / people).clip(0) / (1 - few / people)
        return cls(np.r_[0, ladder.rungs[within], reach], np.r_[0, shares, 1], people)

    @property
    def reach(self) -> float:
        return float(self.times[-1])

    def cuts(self, cells: int, limit: float) -> Vector:
        """Edges such that no cell is long, or holds many people unless they are tied."""
        thin = max(cells // 12, 4)
        mixed = (self.shares + self.times / self.reach) / 2
        main = np.interp(np.linspace(0, 1, cells - thin + 1)[1:], mixed, self.times)
        edges = np.r_[main, self.reach * BEYOND ** np.linspace(0, 1, thin + 1)[1:] ** 2]
        return np.unique([min(_rounded(edge, 4), limit) for edge in edges])


@dataclass(frozen=True)
class Grid:
    """A cell runs from just after one edge up to the next. The last cell is all later times.

    Each of the `marks` and `ticks` has a cell to itself, so that ties there are counted exactly.
    So has the limit of follow-up, if the grid goes so far.
    """

    edges: Vector
    asked: tuple[float, ...] = ()  # with --times
    ticks: tuple[float, ...] = ()  # round times, for the figure's axis

    @classmethod
    def of(cls, spread: Spread, cells: int, limit: float, asked: Sequence[float]) -> Self:
        step = _round_step(spread.reach / TICKS)
        rounds = [_rounded(step * k, 4) for k in range(1, int(1.5 * spread.reach / step) + 1)]
        ticks = tuple(tick for tick in rounds if tick <= limit)
        cuts = spread.cuts(cells, limit)
        points = np.r_[ticks, asked, cuts[cuts == limit]]
        edges = np.unique(np.r_[cuts, points, points * JUST])
        return cls(edges, tuple(sorted(set(asked))), ticks)

    @property
    def marks(self) -> tuple[float, ...]:
        """The set times, for which the table gives figures."""
        return self.asked or self.ticks

    @property
    def cells(self) -> int:
        return len(self.edges) + 1

    @property
    def starts(self) -> Vector:
        return np.append(0.0, self.edges)

    def cell(self, time: Expression) -> Expression:
        return len(self.edges) - (-time).bin(-self.edges[::-1])

    def at(self, time: float) -> int:
        return int(np.searchsorted(self.edges, time))

    def roundest(self, cell: int) -> float:
        """The time in a cell that has the fewest digits: a tie is most likely there."""
        start, end = self.starts[cell], self.edges[cell]
        tries = (_rounded((start + end) / 2, digits) for digits in range(1, 6))
        return next((time for time in tries if start < time <= end), float(end))

    @property
    def factorisation(self) -> Factorisation:
        return _least_noise(self.cells, tuple(map(self.at, self.marks)))


@lru_cache(1)
def _least_noise(cells: int, marked: tuple[int, ...]) -> Factorisation:
    """The rows of length 1 that minimise a weighted sum of the cumulative counts' variances.

    With G the Gram matrix of those counts, their own Gram matrix is (V G V)^½ scaled to a unit
    diagonal, where V² is the diagonal of that root. Iteration finds V.
    """
    weights, places = np.ones(cells), np.arange(cells)
    weights[list(marked)] += MARKS_WEIGHT * cells / max(len(marked), 1)
    gram, scale = weights[::-1].cumsum()[::-1][np.maximum.outer(places, places)], np.ones(cells)
    for _ in range(SWEEPS):
        values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
        root = (vectors * np.sqrt(values)) @ vectors.T
        scale = np.sqrt(root.diagonal())
    return Factorisation.of(np.linalg.cholesky(root / np.outer(scale, scale)).astype(float))


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _round_step(rough: float) -> float:
    unit = 10.0 ** math.floor(math.log10(rough))
    return unit * next(size for size in (1, 2, 5, 10) if size * unit >= 0.7 * rough)
