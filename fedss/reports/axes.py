"""Where a value falls on a chart, and which values get a tick."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from fedss.phrases import declared

FURTHEST_RATIO = 100  # an interval that reaches further runs off the chart, and spares the others


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]  # a value and its label
    logarithmic: bool = False

    @property
    def digits(self) -> int:
        """Of its longest label."""
        return max(len(label) for _, label in self.ticks)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def at(self, value: float) -> float:
        """From 0 to 100. A value past either end stands at that end."""
        if self.logarithmic:
            share = math.log(max(value / self.low, 1)) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        return 0.0 if math.isnan(share) else round(100 * min(max(float(share), 0.0), 1.0), 2)

    def down(self, value: float) -> float:
        """The same, from the top, as SVG counts."""
        return round(100 - self.at(value), 2)


def axis(
    values: Iterable[float],
    label: Callable[[float], str] = declared,
    *,
    steps: int = 5,
    tight: bool = False,
    least_step: float = 0,
) -> Axis:
    """An axis that holds `values`, and ends at round numbers unless `tight`."""
    finite = [float(value) for value in values if abs(value) < 1e300] or [0.0]
    low, high = min(finite), max(finite)
    if high - low <= max(1e-9 * abs(high), 1e-300):
        room = max(abs(high) / 10 or 1, 1e-300)
        low, high = low - room, high + room
    rough = max((high - low) / steps, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = unit * next(size for size in (1, 2, 5, 10) if size * unit >= 0.8 * rough)
    if not tight:
        low, high = step * math.floor(low / step + 1e-9), step * math.ceil(high / step - 1e-9)
    ticks = range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)
    return Axis(low, high, tuple((tick * step, label(tick * step)) for tick in ticks))


def ratio_axis(ratios: Iterable[float]) -> Axis:
    """A logarithmic axis that holds 1 and the ratios, with the finest round ticks that fit."""
    held = [min(max(ratio, 1 / FURTHEST_RATIO), FURTHEST_RATIO) for ratio in (*ratios, 0.99, 1.01)]
    low, high = min(held), max(held)
    if high / low < 3:
        even = axis([low, high], steps=4)
        if even.low > 0 and any(math.isclose(value, 1) for value, _ in even.ticks):
            return Axis(even.low, even.high, even.ticks, logarithmic=True)
    marks = [size * 10.0**power for power in range(-2, 3) for size in (1, 2, 5)]
    low, high = max(m for m in marks if m <= low), min(m for m in marks if m >= high)
    ticks = [mark for mark in marks[:: 3 if high / low > 100 else 1] if low <= mark <= high]
    return Axis(low, high, tuple((tick, declared(tick)) for tick in ticks), logarithmic=True)


def as_percent(share: float) -> str:
    return declared(100 * share) + "%"
