"""Means, standard deviations and totals of a numeric column, from the sums of its powers."""

import math
from collections.abc import Sequence

import numpy as np

from fedss.analyses.answers import Z95
from fedss.analyses.seam import Reading
from fedss.analyses.table.intervals import LEAST_SIZE, Figures, Sample, score_interval, shrunk
from fedss.analyses.table.scales import Scale
from fedss.arrays import Matrix, Vector

ROUNDING = 1e-9  # of the bound: more than a sum is off by, after each block is rounded


def power_sums(
    reading: Reading, at: int, scale: Scale, *powers: int
) -> list[tuple[Vector, Vector]]:
    """One column's Σ z^k in each group and for everyone, with the variance of its noise."""
    sums: Matrix = reading.sums.reshape(len(reading.sums), len(powers), -1)[:, :, at]
    summed = np.ones(len(sums))
    if len(sums) > 1:
        sums, summed = np.vstack([sums, sums.sum(axis=0)]), np.append(summed, len(sums))
    factors = scale.reach ** (np.array(powers) - 1.0)
    return [
        (x * f, summed * (reading.noise * f) ** 2) for x, f in zip(sums.T, factors, strict=True)
    ]


def moments(
    sample: Sample,
    scale: Scale,
    rows: Vector,
    sums: Sequence[tuple[Vector, Vector]],
    spread: Sequence[tuple[Vector, Vector]],
    weighted: bool,
) -> dict[str, Figures]:
    """`sums` are Σ w z and Σ w z², and `spread` Σ w m z^k for k from 1 to 4, from `power_sums`."""
    (first, first_noise), (second, second_noise) = sums
    tally, cells = sample.weights, sample.weights.counts.shape[1]
    size, size_noise = tally.present, tally.present_noise
    size = np.where(size > LEAST_SIZE * np.sqrt(size_noise), size, np.nan)
    floor, cap = ((end - scale.centre) / scale.unit for end in (scale.floor, scale.cap))
    mean, square = (first / size).clip(floor, cap), (second / size).clip(0, scale.reach**2)
    mean_noise = (first_noise + mean**2 * size_noise) / size**2
    variance = (second / size - mean**2 + mean_noise).clip(0, (cap - floor) ** 2 / 4)
    variance *= variance * size > ROUNDING * sample.heaviest
    variance_noise = second_noise + 4 * mean**2 * first_noise
    variance_noise += (square - 2 * mean**2) ** 2 * size_noise
    variance_noise = variance_noise / size**2 + 2 * mean_noise**2

    zeroth = size * sample.mean_weight(1.0 * (np.arange(cells) < cells - 1)[None])[:, 0]
    two, two_noise = _central(zeroth, spread[:2], mean)
    two = shrunk(two, two_noise, zeroth * variance).clip(0)
    four, four_noise = _central(zeroth, spread, mean)
    kurtosis = 3 + scale.reach**2 / 4  # between a normal column's and the most that a cap allows
    four = shrunk(four, four_noise, zeroth * variance**2 * kurtosis)
    of_variance = np.maximum(four - 2 * variance * two + variance**2 * zeroth, 0) / size**2

    unbiased = rows / (rows - 1).clip(1) if sample.weights.covariance is None else 1.0
    small = sample.correction if weighted else unbiased * _student(size**2 / zeroth - 1) ** 2
    half = Z95 * np.sqrt(mean_noise + two / size**2 * small)
    slope = np.where(variance > 0, of_variance / variance, 0) * small
    ends = score_interval(variance, variance_noise, slope, centred=weighted)
    widest = (scale.cap - scale.floor) * np.sqrt(unbiased) / 2
    sd, low, high = (scale.unit * np.sqrt((x * unbiased).clip(0)) for x in (variance, *ends))

    value = scale.centre + scale.unit * mean
    squares = scale.unit**2 * two + value**2 * zeroth
    squares += (
        2 * value * scale.unit * _central(zeroth, spread[:1], mean)[0] * (not first_noise.any())
    )
    sampling = (squares - value * size * sample.per_person(value * size)).clip(
        0
    ) * sample.correction
    sampling += (sample.clipping * value * size) ** 2
    reach = Z95 * np.sqrt(sampling + scale.unit**2 * first_noise + scale.centre**2 * size_noise)
    least, most = (-np.inf if scale.floor < 0 else 0), (np.inf if scale.cap > 0 else 0)
    return {
        "mean": Figures.of(
            value, value - scale.unit * half, value + scale.unit * half, scale.floor, scale.cap
        ),
        "sd": Figures.of(sd, low, high, 0, widest),
        "total": Figures.of(value * size, value * size - reach, value * size + reach, least, most),
    }


def least_sd(sample: Sample, edges: Vector, mean: Figures, scale: Scale) -> Vector:
    """What the histogram alone shows the sd to be at least, from distances cut off at a radius.

    The noise on a sum of squares grows with the square of the cap, and this does not.
    """
    ends = np.array([-np.inf, *edges.repeat(2), np.inf]).clip(scale.floor, scale.cap)
    tally, middle = sample.weights, mean.estimate[:, None]
    distance = np.maximum(ends[:-1] - middle, middle - ends[1:]).clip(0)
    weight = sample.mean_weight(np.ones((1, len(ends))))[:, 0]
    found = []
    for radius in scale.unit * np.array([0.5, 1, 2]):
        squares = np.minimum(distance, radius) ** 2
        average = (squares * tally.counts[:, :-1]).sum(axis=1) / tally.present
        influence = np.pad(squares - average[:, None], [(0, 0), (0, 1)])
        sampling = weight * tally.present * (average * (radius**2 - average)).clip(0)
        error = np.sqrt(tally.noise(influence).diagonal() + sampling) / tally.present
        found.append(average - LEAST_SIZE * error - (Z95 * mean.se) ** 2)
    least: Vector = np.sqrt(np.max(found, axis=0).clip(0))
    return least


def _central(
    zeroth: Vector, sums: Sequence[tuple[Vector, Vector]], mean: Vector
) -> tuple[Vector, Vector]:
    """The sum of (z − mean)^k from those of z^0 to z^k, and the variance of its noise."""
    power = len(sums)
    total, noise = zeroth * (-mean) ** power, 0 * mean
    for k, (one, one_noise) in enumerate(sums, 1):
        factor = math.comb(power, k) * (-mean) ** (power - k)
        total, noise = total + factor * one, noise + factor**2 * one_noise
    return total, noise


def _student(df: Vector) -> Vector:
    """Student's 97.5% point over the normal one, by Fisher's series: within 0.3% from 4 df."""
    z, df = Z95**2, np.maximum(df, 3)
    third = (3 * z**3 + 19 * z**2 + 17 * z - 15) / 384
    ratio: Vector = 1 + (z + 1) / 4 / df + (5 * z**2 + 16 * z + 3) / 96 / df**2 + third / df**3
    return ratio
