"""Means, standard deviations and totals of a numeric column, from the sums of its powers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fedss.analyses.answers import Z95
from fedss.analyses.seam import Reading
from fedss.analyses.table.intervals import LEAST_SIZE, Figures, Sample, score_interval, shrunk
from fedss.analyses.table.scales import Scale
from fedss.arrays import Matrix, Vector

ROUNDING = 1e-9  # of the bound: more than a sum is off by, after each block is rounded


class Noised(NamedTuple):
    """In each group, and then for everyone."""

    value: Vector
    noise: Vector  # its variance


def power_sums(reading: Reading, at: int, scale: Scale, *powers: int) -> list[Noised]:
    """The sums of these powers of z, for the number at this place of the joint vector."""
    sums: Matrix = reading.sums.reshape(len(reading.sums), len(powers), -1)[:, :, at]
    summed = np.ones(len(sums))
    if len(sums) > 1:
        sums, summed = np.vstack([sums, sums.sum(axis=0)]), np.append(summed, len(sums))
    each = zip(sums.T, scale.reach ** (np.array(powers) - 1.0), strict=True)
    return [Noised(x * factor, summed * (reading.noise * factor) ** 2) for x, factor in each]


@dataclass(frozen=True, eq=False)
class Moments:
    """Its private figures are in the scale's units."""

    sample: Sample  # of the cells between `edges`
    edges: Vector
    scale: Scale
    rows: Vector  # with a value
    sums: Sequence[Noised]  # Σ w z and Σ w z²
    spread: Sequence[Noised]  # Σ w m z^k, for k from 1 to 4
    weighted: bool

    @cached_property
    def mean(self) -> Figures:
        scale, value = self.scale, self.scale.centre + self.scale.unit * self._mean.value
        sampling = self._squares / self._size.value**2 * self._correction
        half = Z95 * scale.unit * np.sqrt(self._mean.noise + sampling)
        return Figures.of(value, value - half, value + half, scale.floor, scale.cap)

    @cached_property
    def sd(self) -> Figures:
        variance, noise = self._variance
        kurtosis = 3 + self.scale.reach**2 / 4  # between a normal column's and a cap's most
        fourth = shrunk(*self._central(4), self._zeroth * variance**2 * kurtosis)
        sampling = (fourth - 2 * variance * self._squares + variance**2 * self._zeroth).clip(0)
        slope = np.where(variance > 0, sampling / variance, 0) / self._size.value**2
        low, high = score_interval(variance, noise, slope * self._correction, self.weighted)
        if not self._exact:
            likely, certain = self._least_variance(1), self._least_variance(LEAST_SIZE)
            high += (likely - variance).clip(0)
            variance, low = np.maximum(variance, likely), np.maximum(low, certain)
        unit = self.scale.unit * np.sqrt(self._unbiased)
        widest = (self.scale.cap - self.scale.floor) * np.sqrt(self._unbiased) / 2
        sd, low, high = (unit * np.sqrt(x.clip(0)) for x in (variance, low, high))
        return Figures.of(sd, low, high, 0, widest)

    @property
    def total(self) -> Figures:
        scale, sample, mean = self.scale, self.sample, self.mean.estimate
        total = mean * self._size.value
        squares = scale.unit**2 * self._squares + mean**2 * self._zeroth
        squares += 2 * mean * scale.unit * shrunk(*self._central(1), 0)
        variance = (squares - total * sample.per_person(total)).clip(0) * sample.correction
        variance += scale.unit**2 * self.sums[0].noise + scale.centre**2 * self._size.noise
        half = Z95 * np.sqrt(variance + (sample.clipping * total) ** 2)
        least, most = -np.inf if scale.floor < 0 else 0, np.inf if scale.cap > 0 else 0
        return Figures.of(total, total - half, total + half, least, most)

    @property
    def swallowed(self) -> bool:
        """Without noise: the scale is so wide that rounding took the digits that matter."""
        scale, squares = self.scale, self._variance.value[-1] * self._size.value[-1]
        varies = scale.cap - scale.floor > ROUNDING * abs(scale.centre)
        return bool(self._exact and varies and squares < 1e3 * ROUNDING * self.sample.heaviest)

    @property
    def _exact(self) -> bool:
        return self.sample.weights.covariance is None

    @cached_property
    def _size(self) -> Noised:
        size, noise = self.sample.weights.present, self.sample.weights.present_noise
        return Noised(np.where(size > LEAST_SIZE * np.sqrt(noise), size, np.nan), noise)

    @cached_property
    def _mean(self) -> Noised:
        (size, size_noise), (first, noise), scale = self._size, self.sums[0], self.scale
        mean = (first / size).clip(
            *(np.array([scale.floor, scale.cap]) - scale.centre) / scale.unit
        )
        return Noised(mean, (noise + mean**2 * size_noise) / size**2)

    @cached_property
    def _variance(self) -> Noised:
        (size, size_noise), (mean, mean_noise), scale = self._size, self._mean, self.scale
        square, most = self.sums[1].value / size, ((scale.cap - scale.floor) / scale.unit) ** 2 / 4
        variance = (square - mean**2 + mean_noise).clip(0, most)
        variance *= variance * size > ROUNDING * self.sample.heaviest
        noise = self.sums[1].noise + 4 * mean**2 * self.sums[0].noise
        noise += (square.clip(0, scale.reach**2) - 2 * mean**2) ** 2 * size_noise
        return Noised(variance, noise / size**2 + 2 * mean_noise**2)

    @cached_property
    def _zeroth(self) -> Vector:
        """Σ w m."""
        present = np.append(np.ones(2 * len(self.edges) + 1), 0)
        zeroth: Vector = self._size.value * self.sample.mean_weight(present[None])[:, 0]
        return zeroth

    @cached_property
    def _squares(self) -> Vector:
        """Σ w m (z − mean)²."""
        squares: Vector = shrunk(*self._central(2), self._zeroth * self._variance.value).clip(0)
        return squares

    def _central(self, power: int) -> Noised:
        """Σ w m (z − mean)^power, by the binomial theorem."""
        mean = self._mean.value
        total, noise = self._zeroth * (-mean) ** power, 0 * mean
        for k, one in enumerate(self.spread[:power], 1):
            factor = math.comb(power, k) * (-mean) ** (power - k)
            total, noise = total + factor * one.value, noise + factor**2 * one.noise
        return Noised(total, noise)

    @property
    def _unbiased(self) -> Vector:
        """n / (n − 1). With noise, n is too large for it to matter."""
        return self.rows / (self.rows - 1).clip(1) if self._exact else np.ones(len(self.rows))

    @property
    def _correction(self) -> Vector | float:
        """On a sampling variance: that of R's survey package, or else for a t interval."""
        if self.weighted:
            return self.sample.correction
        return self._unbiased * _student(self._size.value**2 / self._zeroth - 1) ** 2

    def _least_variance(self, errors: float) -> Vector:
        """What the histogram alone shows, less so many of its errors, of distances cut off short.

        The noise on a sum of squares grows with the square of the cap, and this does not.
        """
        scale, tally, size = self.scale, self.sample.weights, self._size.value
        ends = np.array([-np.inf, *self.edges.repeat(2), np.inf]).clip(scale.floor, scale.cap)
        ends = (ends - self.mean.estimate[:, None]) / scale.unit
        distance, found = np.maximum(ends[:, :-1], -ends[:, 1:]).clip(0), []
        for radius in (0.5, 1, 2, 3):
            squares = np.minimum(distance, radius) ** 2
            average = (squares * tally.counts[:, :-1]).sum(axis=1) / size
            noise = tally.noise(np.pad(squares - average[:, None], [(0, 0), (0, 1)])).diagonal()
            sampling = self._zeroth * (average * (radius**2 - average)).clip(0)
            found.append(average - errors * np.sqrt(noise + sampling) / size)
        least: Vector = np.max(found, axis=0) - (errors * self.mean.se / scale.unit) ** 2
        return least


def _student(df: Vector) -> Vector:
    """Student's 97.5% point over the normal one, by Fisher's series: within 0.3% from 4 df."""
    z, df = Z95**2, np.maximum(df, 3)
    third = (3 * z**3 + 19 * z**2 + 17 * z - 15) / 384
    ratio: Vector = 1 + (z + 1) / 4 / df + (5 * z**2 + 16 * z + 3) / 96 / df**2 + third / df**3
    return ratio
