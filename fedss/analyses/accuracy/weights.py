"""Sums of the people's weights, from a noised ladder on which the heaviest few cannot be seen."""

import numpy as np

from fedss.analyses.accuracy.excess import Tail
from fedss.analyses.seam import Reading
from fedss.analyses.tails import Ladder
from fedss.arrays import Matrix, Vector

QUANTILES = 0.025, 0.5, 0.975  # of the effective size, among the tails that fit
MOST_SPREAD = 2  # it is not stated if the last of them is over this many times the first


def fitted_counts(ladder: Ladder, reading: Reading, reach: float) -> tuple[Matrix, Tail]:
    """The people past each rung, with a row for each candidate of the tail; and that tail."""
    rungs, (beyond, covariance) = ladder.rungs, ladder.unsmoothed(*reading)
    within = slice(int(np.searchsorted(rungs, reach)) + 1)
    tail = Tail.of(rungs[within], beyond[within], covariance[within, within], reach)
    counts = np.where(rungs < tail.start, ladder.beyond(reading.sums), tail.counts(rungs))
    return counts, tail


def power_sums(rungs: Vector, counts: Matrix, people: float, *, on_rungs: bool = False) -> Matrix:
    """Σ w and Σ w², capped at the last rung. A weight is on the rung above it, or midway to it."""
    counts = np.insert(counts, 0, people, axis=-1).clip(0, people)
    heavier = counts[..., :-1] if on_rungs else (counts[..., :-1] + counts[..., 1:]) / 2
    return np.array([heavier @ np.diff(rungs**power, prepend=0) for power in (1, 2)])


def effective_size(rungs: Vector, counts: Matrix, tail: Tail, people: float) -> float | None:
    """Kish's; or None if it hangs on how heavy the unseen people are."""
    if tail.moved:  # the candidates share that group's count, which may be all noise
        return None
    mass, square = power_sums(rungs, counts, people)
    order = np.argsort(sizes := mass**2 / square)
    low, middle, high = np.interp(QUANTILES, tail.chances[order].cumsum(), sizes[order])
    return float(middle) if high < MOST_SPREAD * low else None
