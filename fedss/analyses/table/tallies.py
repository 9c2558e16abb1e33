"""Noised counts of a column's cells in each group, and making them agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from fedss.analyses.cumulative import Factorisation
from fedss.analyses.seam import Reading
from fedss.arrays import Matrix, Vector

PROJECTIONS = 20  # onto each margin in turn; rounding mends what is left
FINE_STEPS = 2.0**40  # a weighted total is shared out in so many parts


@cache
def ranked(cells: int) -> Factorisation:
    """For quantiles, with a last cell for missing values.

    A quantile asks how far a running sum lies from its rank's part of the total. For those sums W,
    the rows of (WᵀW)^¼, each scaled to length 1, come within 1% of the best factorisation.
    """
    count = cells - 1
    ranks = np.arange(1, count + 1) / count
    sums = np.tri(count) - ranks[:, None]
    sums *= np.sqrt(1 + 2 * (np.abs(ranks - 0.5) < 0.2))[:, None]  # the median matters most
    values, vectors = np.linalg.eigh(sums.T @ sums + 0.05 * count)  # and the total a little
    rows = np.eye(cells)
    rows[:count, :count] = (vectors * values**0.25) @ vectors.T  # whatever the vectors' signs
    return Factorisation.of(rows / np.linalg.norm(rows, axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Tally:
    """Unbiased counts, with a row for each group. The last cell holds the missing values."""

    counts: Matrix
    covariance: Matrix | None  # of one group's noise. None without noise.
    pooled: bool = False  # a last row has been added, for everyone

    @classmethod
    def read(cls, reading: Reading, factorised: bool = False) -> Self:
        cells = reading.sums.shape[1]
        if not reading.noise:
            return cls(reading.sums, None)
        if not factorised:
            return cls(reading.sums, reading.noise**2 * np.eye(cells))
        return cls(ranked(cells).counts(reading.sums), reading.noise**2 * ranked(cells).covariance)

    def with_sums(self, reading: Reading, rows: Matrix) -> Self:
        """By least squares, with another reading: of the counts times this matrix."""
        assert self.covariance is not None
        precision, rows = np.linalg.inv(self.covariance), rows / reading.noise
        covariance = np.linalg.inv(precision + rows @ rows.T)
        counts = (self.counts @ precision + reading.sums / reading.noise @ rows.T) @ covariance
        return replace(self, counts=counts, covariance=covariance)

    def with_everyone(self) -> Self:
        if len(self.counts) == 1:
            return self
        return replace(self, counts=np.vstack([self.counts, self.counts.sum(axis=0)]), pooled=True)

    @property
    def summed(self) -> Vector:
        """How many groups' noise each row holds."""
        summed = np.ones(len(self.counts))
        summed[-1] = len(summed) - 1 if self.pooled else 1
        return summed

    @property
    def present(self) -> Vector:
        present: Vector = self.counts[:, :-1].sum(axis=1)
        return present

    def noise(self, sums: Matrix, others: Matrix | None = None) -> Matrix:
        """The variance of each of these sums of cells, in each row; or its covariance."""
        if self.covariance is None:
            return np.zeros((len(self.counts), len(sums)))
        others = sums if others is None else others
        return np.outer(self.summed, (sums @ self.covariance * others).sum(axis=1))

    @property
    def present_noise(self) -> Vector:
        return self.summed * (0 if self.covariance is None else self.covariance[:-1, :-1].sum())


def agreed(tallies: Sequence[Tally]) -> list[Tally]:
    """By least squares, given that every column's cells add up to the size of the group."""
    noisy = [(one.counts, one.covariance) for one in tallies if one.covariance is not None]
    if not noisy:
        return list(tallies)
    precision = np.array([1 / covariance.sum() for _, covariance in noisy])
    sizes = precision @ [counts.sum(axis=1) for counts, _ in noisy] / precision.sum()
    found = []
    for counts, covariance in noisy:
        gain = covariance.sum(axis=1) / covariance.sum()
        learnt = (covariance.sum() - 1 / precision.sum()) * np.outer(gain, gain)
        found.append(
            Tally(counts + np.outer(sizes - counts.sum(axis=1), gain), covariance - learnt)
        )
    return found


def possible_sizes(sizes: Vector, whole: bool) -> Vector:
    """The nearest sizes of groups that are not negative and have the same sum."""
    total = max(sizes.sum(), 0)
    return possible(sizes[None], np.array([round(total) if whole else total]), whole).ravel()


def possible(counts: Matrix, sizes: Vector, whole: bool) -> Matrix:
    """The nearest table with no negative cell whose rows add up to `sizes`.

    Its columns add up to the nearest such row for everyone. Otherwise raising each group's
    negative cells to zero would swell the rare levels.
    """
    if not sizes.sum() > 0:
        return np.zeros_like(counts)
    step: float = 1 if whole else sizes.sum() / FINE_STEPS
    counts, sizes = counts / step, np.rint(sizes / step)
    everyone, total = counts.sum(axis=0)[None], sizes.sum(keepdims=True)
    near = (everyone + _shift(everyone, total)).clip(0)
    margin: Vector = np.diff(np.rint(near.cumsum()).clip(0, total), prepend=0)
    for _ in range(PROJECTIONS if len(counts) > 1 else 0):
        counts = counts + _shift(counts, sizes)
        counts = counts + _shift(counts.T, margin).T
    if len(counts) == 1:
        return margin[None] * step
    return _apportioned(counts.clip(0), sizes, margin) * step


def _shift(rows: Matrix, totals: Vector) -> Matrix:
    """What to add to each row so that its positive part has that total."""
    running = np.sort(rows, axis=1)[:, ::-1].cumsum(axis=1)
    shifts: Matrix = (totals[:, None] - running) / np.arange(1, rows.shape[1] + 1)
    return np.asarray(shifts.min(axis=1, keepdims=True))


def _apportioned(near: Matrix, rows: Vector, columns: Vector) -> Matrix:
    """Whole numbers with exactly these margins: round down, then serve the largest remainders."""
    table: Matrix = np.floor(near * np.minimum(1, rows / near.sum(axis=1).clip(1))[:, None])
    rows, columns = rows - table.sum(axis=1), columns - table.sum(axis=0)
    order = np.argsort(table - near, axis=None, kind="stable")
    for most in (1, np.inf):
        for i, j in zip(*np.unravel_index(order, table.shape), strict=True):
            if (more := min(rows[i], columns[j], most)) > 0:
                table[i, j], rows[i], columns[j] = (
                    table[i, j] + more,
                    rows[i] - more,
                    columns[j] - more,
                )
    return table
