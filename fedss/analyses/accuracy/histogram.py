"""Where a value lies, whatever its scale: a count of the people beyond each of many distances."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fedss.analyses.cumulative import rising, square_root
from fedss.analyses.seam import Reading
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression, apply
from fedss.queries.statistics import Cells
from fedss.tables.schema import Column

FINEST = 2.0**-20  # of the farthest distance
STEPS = 61  # from there out, which is three for each doubling
EVEN_STEPS = 48  # more, evenly spaced, for values whose spread is small beside their size
TRIMMED = 2  # at each end, this many sd of noise are taken to be nobody farther out
MOST_TRIMMED = 0.45  # of the people: what is left is about the median
UNDECLARED_WIDTHS = 10  # how far values may lie beyond a range that the public rows gave


class Distribution(NamedTuple):
    values: Vector  # rising
    shares: Vector

    @property
    def mean(self) -> float:
        return float(self.shares @ self.values)

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.shares @ (self.values - self.mean) ** 2))

    @property
    def median(self) -> float:
        return float(self.values[np.searchsorted(self.shares.cumsum(), 0.5)])

    @property
    def deviation(self) -> float:
        """The mean distance from the median."""
        return float(self.shares @ np.abs(self.values - self.median))

    def edges(self, bins: int) -> Vector:
        """Between bins that are about equally full. Each lies midway between two values."""
        after = np.unique(np.searchsorted(self.shares.cumsum(), np.arange(1, bins) / bins))
        after = after[after < len(self.values) - 1]
        return (self.values[after] + self.values[after + 1]) / 2


@dataclass(frozen=True, eq=False)
class Histogram:
    """Ask for `cells` with the bound of its weight. The first side is that below the origin."""

    origin: float
    rungs: Vector  # rising distances from the origin. Nobody is taken to be beyond the last.

    @classmethod
    def about(cls, origin: float, reach: float) -> Self:
        return cls(origin, reach * np.geomspace(FINEST, 1, STEPS))

    @classmethod
    def within(cls, low: float, high: float, near: float = 0) -> Self:
        origin = min(max(near, low), high)
        reach = max(high - origin, origin - low) or 1
        even = np.linspace(0, reach, EVEN_STEPS + 1)[1:-1]
        return cls(origin, np.union1d(cls.about(origin, reach).rungs, even))

    def cells(self, value: Expression, weight: Expression) -> Cells:
        count, gap = len(self.rungs), value - self.origin
        # From the outside in, because the first cumulative counts have the least noise.
        index = count * (gap >= 0) + (count - 1) - apply("abs", gap).bin(self.rungs[:-1])
        return Cells(index, count, 2, weight, square_root(count).matrix)

    def widths_at(self, values: Vector) -> Vector:
        """Those of the cells that hold them."""
        places = np.searchsorted(self.rungs[:-1], np.abs(values - self.origin))
        return np.diff(self.rungs, prepend=0)[places]

    def beyond(self, sums: Matrix) -> Matrix:
        """For each side: all of its people, then those beyond each rung but the last. Unbiased."""
        return square_root(len(self.rungs)).cumulative(sums)[:, ::-1]

    def covariance(self, noise: float) -> Matrix:
        """Of one side's `beyond`."""
        return noise**2 * square_root(len(self.rungs)).cumulative_covariance[::-1, ::-1]

    def distribution(self, reading: Reading) -> Distribution:
        shares, ends = self._shares(reading), self._ends
        return Distribution(((ends[1:] + ends[:-1]) / 2)[shares > 0], shares[shares > 0])

    def quantiles(self, reading: Reading, count: int) -> Vector:
        """From the least to the greatest, as if values were spread evenly within each cell."""
        shares, ends = self._shares(reading), self._ends
        held, before = np.flatnonzero(shares), np.append(0, shares.cumsum())
        corners = np.column_stack([held, held + 1]).ravel()
        return np.unique(np.interp(np.linspace(0, 1, count), before[corners], ends[corners]))

    @property
    def _ends(self) -> Vector:
        ends: Vector = self.origin + np.concatenate([-self.rungs[::-1], [0], self.rungs])
        return ends

    def _shares(self, reading: Reading) -> Vector:
        """Tails that the noise hides are drawn in to the last cell that it does not."""
        below, above = self.beyond(reading.sums)
        total = max(below[0] + above[0], 1e-9)
        before = rising(np.concatenate([below[::-1], total - above[1:]]))
        sd = np.sqrt(self.covariance(reading.noise)[0, 0])
        hidden = min(TRIMMED * sd, MOST_TRIMMED * total) + 1e-9 * total
        before = np.where(before < hidden, 0, np.where(before > total - hidden, total, before))
        shares: Vector = np.diff(before, prepend=0, append=total) / total
        return shares


def possible_range(column: Column) -> tuple[float, float]:
    """One that only the public rows gave is widened, though never across zero."""
    if column.levels:
        return 0, len(column.levels) - 1
    if column.declared:
        return column.low, column.high
    room = UNDECLARED_WIDTHS * (column.high - column.low)
    return max(column.low - room, 0) if column.low >= 0 else column.low - room, column.high + room
