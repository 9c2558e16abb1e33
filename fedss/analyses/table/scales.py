"""Where a numeric column is capped, and the unit in which its sums are asked."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.analyses.table.shapes import Shape, limits, span
from fedss.analyses.tails import tail_end
from fedss.arrays import Vector
from fedss.tables.schema import Column

CAPPED_PEOPLE = 2  # whom a cap is meant to leave beyond it
PUBLIC_REACH = 3  # times the farthest public value
NEAR_END = 1.3  # a cap this near to the end of a declared range moves there, and is then no cap


@dataclass(frozen=True)
class Scale:
    """A value is held within `floor` and `cap`, and becomes (value − centre) / unit."""

    floor: float
    cap: float
    centre: float
    unit: float

    @classmethod
    def of(
        cls, column: Column, shape: Shape, public: Vector, people: float, longest: float
    ) -> Self:
        """No value becomes more than `longest` units, or else the unit grows."""
        middle, values = shape.quantile(0.5), shape.quantiles((np.arange(400) + 0.5) / 400)
        ends = _likely_ends(column, public, middle)
        tails = [_tail(shape, side, end, people) for side, end in enumerate(ends)]
        free, found = longest * values.clip(tails[0][1], tails[1][1]).std(), []
        for sign, (seen, wanted), end in zip((-1, 1), tails, limits(column), strict=True):
            reach, visible = abs(wanted - middle), abs(seen - middle)
            # A long upper tail is cut short: readers expect that of costs and counts.
            reach = min(reach, max(visible, free)) if seen > middle else reach
            near = visible <= (end - middle) * sign <= max(NEAR_END * reach, free)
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


def _likely_ends(column: Column, public: Vector, middle: float) -> list[float]:
    """The range; or less, where public rows show that it was declared far too wide."""
    reaches = public.min(initial=middle) - middle, public.max(initial=middle) - middle
    return [
        min(end, middle + PUBLIC_REACH * reach, key=lambda x: abs(x - middle)) if reach else end
        for end, reach in zip(span(column), reaches, strict=True)
    ]


def _tail(shape: Shape, upper: int, end: float, people: float) -> tuple[float, float]:
    """The farthest value that can be seen, and the one that hardly anybody should pass."""

    def passed_by(share: float) -> float:
        return shape.quantile(1 - share if upper else share)

    middle, target, sign = passed_by(0.5), CAPPED_PEOPLE / max(people, 100), 2 * upper - 1
    seen = passed_by(min(max(shape.few, target), 0.25))
    far = tail_end(passed_by, shape.few, 0.5, target) - middle
    wanted = middle + sign * max(sign * far, NEAR_END * sign * (seen - middle))
    # Where ties hide a whole tail, only the range or the public rows tell how far it goes.
    return seen, middle + sign * max(sign * (end - middle), 0) if seen == middle else wanted


def _outwards(middle: float, reach: float) -> float:
    """A round number at about that distance, since caps are printed."""
    return round(middle + reach, 1 - math.floor(math.log10(abs(reach)))) if reach else middle
