"""Means and standard deviations, from one clipped vector of all of a row's standardised numbers.

One vector is far cheaper than a sum for each column, because few people are extreme in all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fedss.analyses.answers import Z95
from fedss.analyses.seam import Reading
from fedss.analyses.table.intervals import LEAST_SIZE, Figures, Sample, score_interval, shrunk
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.shapes import Shape, span
from fedss.analyses.tails import tail_end
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression, columns, constant, stack
from fedss.queries.statistics import Products
from fedss.tables.schema import Column

CAPPED_PEOPLE = 2  # whom a cap is meant to leave beyond it
NEAR_END = 1.3  # a cap this near to the end of a declared range moves there, and is then no cap


@dataclass(frozen=True)
class Scale:
    """A value is held within `floor` and `cap`, and becomes (value − centre) / unit."""

    floor: float
    cap: float
    centre: float
    unit: float

    @classmethod
    def of(cls, column: Column, shape: Shape, people: float, longest: float) -> Self:
        """No value becomes more than `longest` units, or else the unit grows."""
        middle, values = shape.quantile(0.5), shape.quantiles((np.arange(400) + 0.5) / 400)
        tails = [_tail(shape, side, end, people) for side, end in enumerate(span(column))]
        free, found = longest * values.clip(tails[0][1], tails[1][1]).std(), []
        for (seen, wanted), end in zip(tails, span(column), strict=True):
            reach, visible = abs(wanted - middle), abs(seen - middle)
            # A long upper tail is cut short: readers expect that of costs and counts.
            reach = min(reach, max(visible, free)) if seen > middle else reach
            near = column.declared and visible <= abs(end - middle) <= max(NEAR_END * reach, free)
            found.append(end if near else _outwards(middle, math.copysign(reach, wanted - middle)))
        floor, cap = found[0], max(found[1], np.nextafter(found[0], np.inf))
        held = values.clip(floor, cap)
        reach = max(cap - held.mean(), held.mean() - floor, 1e-30)
        return cls(floor, cap, float(held.mean()), float(max(held.std(), reach / longest)))

    @classmethod
    def exact(cls, shape: Shape) -> Self:
        """Between edges that nobody passes."""
        ends = np.searchsorted(shape.below, [1e-12, 1 - 1e-12]) - [1, 0]
        floor, cap = shape.edges.repeat(2)[ends.clip(0, len(shape.below) - 1)].tolist()
        return cls(floor, cap, shape.quantile(0.5), cap - floor or 1)

    @classmethod
    def wide(cls, column: Column) -> Self:
        """Without noise, and with no round in which to find the values."""
        low, high = span(column)
        more = 10 * (high - low)
        return cls(low - more, high + more, (low + high) / 2, more)

    @property
    def reach(self) -> float:
        return max(self.cap - self.centre, self.centre - self.floor, 1e-30) / self.unit


def _tail(shape: Shape, upper: int, end: float, people: float) -> tuple[float, float]:
    """The farthest value that can be seen, and the one that hardly anybody should pass."""

    def passed_by(share: float) -> float:
        return shape.quantile(1 - share if upper else share)

    middle, target, sign = passed_by(0.5), CAPPED_PEOPLE / max(people, 100), 2 * upper - 1
    seen = passed_by(min(max(shape.few, target), 0.25))
    far = tail_end(passed_by, shape.few, 0.5, target) - middle
    wanted = middle + sign * max(sign * far, NEAR_END * sign * (seen - middle))
    # Where ties hide a whole tail, only the range tells how far it goes.
    return seen, middle + sign * max(sign * (end - middle), 0) if seen == middle else wanted


def _outwards(middle: float, reach: float) -> float:
    """A round number at about that distance, since caps are printed."""
    return round(middle + reach, 1 - math.floor(math.log10(abs(reach)))) if reach else middle


@dataclass(frozen=True, eq=False)
class Powers:
    """The k-th power of z is asked as z^k / reach^(k − 1), which is never longer than z."""

    layout: Layout
    places: Sequence[int]
    scales: Sequence[Scale]

    def _each(self, name: str) -> Vector:
        return np.array([getattr(scale, name) for scale in self.scales])

    @cached_property
    def z(self) -> Expression:
        held = columns(*self.places).clip(self._each("floor"), self._each("cap"))
        return ((held - self._each("centre")) * (1 / self._each("unit"))).fill(0)

    @cached_property
    def powers(self) -> list[Expression]:
        found, part = [self.z], self.z * (1 / self._each("reach"))
        for _ in range(3):
            found.append(found[-1] * part)
        return found

    @property
    def longest(self) -> float:
        return float(np.linalg.norm(self._each("reach")))

    @property
    def length(self) -> Expression:
        return (self.z.length() * self.layout.weight).person_sum() * self.layout.counted

    def sums(self, value: Expression, *powers: int) -> Products:
        member = self.layout.group.equals(constant(range(self.layout.groups)))
        parts = [self.powers[power - 1] for power in powers]
        return Products(member * value, stack(parts) if parts[1:] else parts[0])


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
