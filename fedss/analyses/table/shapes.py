"""What is known of a numeric column's distribution, and where to cut it next.

Each edge e gives two cuts, below e and just above it, so that ties on e have a cell of their own.
Edges are as round as they can be, because that is where ties lie.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.analyses.cumulative import rising
from fedss.arrays import Vector
from fedss.tables.schema import Column

VISIBLE = 3  # standard deviations of noise at which a tail's share is taken as real
PUBLIC_TAIL = 5  # public rows: fewer say too little of a tail
LARGEST = 1e40  # no edge lies beyond, so that fourth powers stay finite
# Edges lie closest about the median. These ranks, and the share of the edges below each.
DENSITY = (0, 0.12, 0.35, 0.65, 0.88, 1), (0, 0.04, 0.26, 0.74, 0.96, 1)


@dataclass(frozen=True, eq=False)
class Shape:
    edges: Vector
    below: Vector  # the share below each cut
    few: float  # the least share of a tail that can be trusted

    @classmethod
    def guessed(cls, column: Column, public: Vector) -> Self:
        """From the public rows, or else even over the range."""
        if len(public) >= 4 * PUBLIC_TAIL:
            edges, counts = np.unique(public.clip(-LARGEST, LARGEST), return_counts=True)
            upto = counts.cumsum()
            below = np.column_stack([upto - counts, upto]).ravel() / len(public)
            return cls(edges, below, PUBLIC_TAIL / len(public))
        return cls(np.array(span(column)), np.array([0.0, 0, 1, 1]), 0.5)

    def quantile(self, rank: float) -> float:
        return float(self.quantiles(np.array(rank)))

    def quantiles(self, ranks: Vector) -> Vector:
        found: Vector = np.interp(ranks, self.below, self.edges.repeat(2))
        return found

    def updated(self, edges: Vector, counts: Vector, noise: float) -> "Shape":
        """With the counts of the cells, whose running sums have this noise.

        They are shrunk towards what was known as far as their noise explains the gap (James–Stein).
        """
        people = counts.sum()
        if not people > 2 * noise + 1e-9:
            return self
        measured, noise = rising(counts.cumsum()[:-1] / people).clip(0, 1), noise / people
        known = np.interp(cuts(edges), cuts(self.edges), self.below)
        gap = float(np.mean((measured - known) ** 2))
        trust = max(1 - 1.5 * noise**2 / gap, 0) if gap else float(not noise)
        few = max(VISIBLE * trust * noise, (1 - trust) * self.few)
        return Shape(edges, known + trust * (measured - known), few) if trust else self

    def outside(self, low: float, high: float) -> tuple[bool, bool]:
        """Whether people are seen below the one, and above the other."""
        edges, few = self.edges.repeat(2), self.few + 1e-12
        below = self.below[: np.searchsorted(edges, low) + (low in self.edges)]
        above = 1 - self.below[np.searchsorted(edges, high) + (high in self.edges) :]
        return bool((below > few).any()), bool((above > few).any())

    @property
    def located(self) -> bool:
        """No wide cell holds so many that their place within it matters."""
        shares = np.diff(self.below)[1::2]
        wide = np.diff(self.edges) > (self.quantile(0.9) - self.quantile(0.1)) / 50
        outside = self.below[0] + 1 - self.below[-1]
        return bool(max(shares[wide].max(initial=0), outside) < max(0.2, 1.5 * self.few))

    @property
    def skewed(self) -> bool:
        """One tail is over twice as long as the other, as where the skewness passes about 1."""
        rank = min(max(0.05, self.few), 0.25)
        tails = np.diff(self.quantiles(np.array([rank, 0.5, 1 - rank])))
        return bool(tails.max() >= 2 * tails.min())

    def grid(self, column: Column, count: int, searching: bool) -> Vector:
        """About so many edges. `searching` adds some in places where nobody is expected."""
        ranks = np.interp((np.arange(count) + 0.5) / count, DENSITY[1], DENSITY[0])
        tail = ranks[0] * 0.5 ** np.arange(1, 12)
        tail = tail[tail > self.few / 2]
        values = self.quantiles(np.sort([*tail, *ranks, *(1 - tail)]))
        middle, (low, high) = self.quantile(0.5), span(column)
        steps = 1.6 ** (np.arange(1, 6 if count > 16 else 4) ** 1.3)
        outward = middle + np.outer(values[[0, -1]] - middle, steps).ravel()
        if column.declared and low <= values[0] and values[-1] <= high:
            outward = outward[(low < outward) & (outward < high)]
        found = [rounded(np.sort([*values, *outward])), np.array([low, high])]
        found += [_search(low, high, count)] * searching
        edges: Vector = np.unique(np.concatenate(found).clip(-LARGEST, LARGEST)) + 0.0
        return edges


def span(column: Column) -> tuple[float, float]:
    """The column's range, made finite and not empty."""
    low, high = (min(max(end, -LARGEST), LARGEST) for end in (column.low, column.high))
    return (low, high) if low < high else (low, low + max(abs(low), 1))


def limits(column: Column) -> tuple[float, float]:
    """What is taken to be possible: the declared range, or else the public rows' sign."""
    return (
        (column.low, column.high)
        if column.declared
        else (0 if column.low >= 0 else -np.inf, np.inf)
    )


def cuts(edges: Vector) -> Vector:
    """A value's cell is the number of cuts at or below it. Odd cells hold ties on an edge."""
    above = np.maximum(np.nextafter(edges, np.inf), edges + 1e-50)  # a site flushes less to zero
    return np.maximum.accumulate(np.column_stack([edges, above]).ravel())


def rounded(values: Vector) -> Vector:
    """For each of some rising values, the roundest number nearer to it than to its neighbours.

    A value that repeats is a tie, and stays as it is.
    """
    distinct, repeats = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return distinct
    gaps = np.diff(distinct) / 2
    low, high = distinct - np.append(gaps[0], gaps), distinct + np.append(gaps, gaps[-1])
    each = zip(distinct.tolist(), low.tolist(), high.tolist(), repeats.tolist(), strict=True)
    return np.array([x if ties > 1 else _roundest(x, a, b) for x, a, b, ties in each])


def _roundest(value: float, low: float, high: float) -> float:
    if not high > low:
        return value
    coarsest = -math.ceil(math.log10(high - low))
    for places in range(coarsest, coarsest + 3):
        for halves in (1, 2):
            if low <= (near := round(value * halves, places) / halves) <= high:
                return near
    return value


def _search(low: float, high: float, count: int) -> Vector:
    """Orders of magnitude, for a range declared far too wide; and places past either end."""
    sizes = max(-low, high) * np.geomspace(1e-8, 0.5, min(count, 24))
    sizes = np.array([float(f"{size:.0e}") for size in sizes])
    inside = np.array([0, *sizes, *-sizes])
    reach = (high - low) * 4.0 ** (np.arange(min(count // 6, 12)) ** 1.5 - 1)
    past = rounded(np.sort([*(low - reach), *(high + reach)]))
    return np.concatenate([inside[(low < inside) & (inside < high)], past])
