"""Estimates with 95% intervals for sampling and noise together: totals and shares.

The sampling variance of a weighted sum is Σ w m ψ², where ψ is a row's influence and m is the
weight of all of its person's rows. With a row for each person, that is the usual Σ w² ψ². With
more, it is at least the clustered variance, by the Cauchy–Schwarz inequality.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fedss.analyses.answers import Z95
from fedss.analyses.table.tallies import Tally
from fedss.arrays import Matrix

LEAST_SIZE = 2.5  # standard deviations of its noise: nothing is divided by a smaller count
GUESS_ERROR = 0.7  # how far, relatively, a cell's mean weight may be from that of its group

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Figures:
    """Arrays of one shape, with a row for each group and then everyone. NaN is not given."""

    estimate: Matrix
    low: Matrix
    high: Matrix

    @classmethod
    def of(cls, estimate: Matrix, low: Matrix, high: Matrix, least: Any, most: Any) -> Self:
        """Within what is possible, and with the estimate inside its interval."""
        estimate = np.clip(estimate, least, most) + 0 * (low + high)
        low, high = np.minimum(low, estimate), np.maximum(high, estimate)
        return cls(estimate, np.maximum(low, least), np.minimum(high, most))

    def __getitem__(self, at: Any) -> "Figures":
        return Figures(self.estimate[at], self.low[at], self.high[at])

    def without(self, mask: Mask) -> "Figures":
        return Figures(*(np.where(mask, np.nan, x) for x in (self.estimate, self.low, self.high)))

    @property
    def se(self) -> Matrix:
        """From the longer side, since the other may stop at what is possible."""
        return np.maximum(self.high - self.estimate, self.estimate - self.low) / Z95


def shrunk(measured: Any, noise: Any, guess: Any) -> Any:
    """The posterior mean of something measured with this variance, given a rough guess of it."""
    prior = (GUESS_ERROR * guess) ** 2
    trust = np.where(noise > 0, prior / (prior + noise + 1e-300), 1)
    return guess + trust * (measured - guess)


@dataclass(frozen=True, eq=False)
class Sample:
    """A column's Σ w and Σ w m in each cell, and what turns them into sampling variances."""

    weights: Tally
    squares: Tally | None  # None where every m is 1
    typical: Matrix  # each group's Σ w m / Σ w, as a column
    heaviest: float
    drawn: float  # people
    clipping: float = 0.0  # an sd for what it takes, as a part of any total
    chosen: bool = False  # by a condition, from a sample of unknown size

    @property
    def correction(self) -> float:
        """n / (n − 1), as in R's survey package."""
        return self.drawn / max(self.drawn - 1, 1)

    def per_person(self, total: Matrix) -> Matrix:
        """T / n, for the part of a total's variance that a sample of fixed size takes away."""
        return total / self.drawn * (not self.chosen)

    def mean_weight(self, sums: Matrix) -> Matrix:
        """Σ w m / Σ w over each of these sets of cells."""
        total: Matrix = (self.weights.counts @ sums.T).clip(0)
        if self.squares is None:
            return self.typical + 0 * total
        measured = self.squares.counts @ sums.T
        found = shrunk(measured, self.squares.noise(sums), self.typical * total) / total
        usable = np.where(total > 0, found, self.typical)
        # Cut at the heaviest itself, it would err only downwards where all weights are equal.
        return usable if self.squares.covariance is None else usable.clip(0, 2 * self.heaviest)


def score_interval(value: Matrix, noise: Any, slope: Any, centred: bool = False) -> tuple[Any, Any]:
    """The values T within z standard deviations of `value`, where the variance is noise + slope T.

    `centred` takes the variance at the value itself, as a Wald interval does.
    """
    value = value.clip(0)
    shift = np.where(centred & (value > 0), 0, Z95**2 * slope / 2)
    half = np.sqrt(Z95**2 * (noise + slope * value) + shift**2)
    return value + shift - half, value + shift + half


def totals(sample: Sample, sums: Matrix, estimate: Matrix, centred: bool = False) -> Figures:
    """Of sets of cells. Their sampling variance is Σ w m − T² / n."""
    found = sample.weights.counts @ sums.T
    slope = (sample.mean_weight(sums) - sample.per_person(found.clip(0))).clip(0)
    slope *= sample.correction
    noise = sample.weights.noise(sums) + (sample.clipping * found) ** 2
    low, high = score_interval(found, noise, slope, centred)
    return Figures.of(estimate, low, high, 0, np.inf)


def shares(sample: Sample, estimate: Matrix, centred: bool = False) -> Figures:
    """Of each level among those with a value: the p for which a − p A is within chance of zero.

    That is Fieller's interval for the noise, and Wilson's for the sampling.
    """
    tally, cells = sample.weights, sample.weights.counts.shape[1]
    level, present = np.eye(cells)[:-1], np.ones((cells - 1, 1)) * (np.arange(cells) < cells - 1)
    size, size_noise = tally.present[:, None], tally.present_noise[:, None]
    size = np.where(size > LEAST_SIZE * np.sqrt(size_noise), size, np.nan)
    p = (tally.counts[:, :-1] / size).clip(0, 1)
    weight = (1 - p) * sample.mean_weight(level) + p * sample.mean_weight(present - level)
    sampling = Z95**2 * weight / size * sample.correction
    scale = Z95**2 / size**2
    a = 1 - scale * size_noise + sampling
    b = p - scale * tally.noise(level, present) + sampling / 2
    root = np.sqrt((b**2 - a * (p**2 - scale * tally.noise(level))).clip(0))
    low, high = (b - root) / a, (b + root) / a
    if centred:
        half, inner = np.sqrt(sampling * p * (1 - p)), (p > 0) & (p < 1)
        low, high = np.where(inner, p - half, low), np.where(inner, p + half, high)
    return Figures.of(estimate, low, high, 0, 1)
