"""The figures that several kinds of answer share: a forest plot, and curves with bands.

A figure that is None or not finite is not drawn.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fedss.phrases import declared
from fedss.reports.axes import Axis, axis, ratio_axis
from fedss.reports.blocks import Drawing

MOST_CURVES = 6  # report.css has a colour and a dash for each


@dataclass(frozen=True)
class Interval:
    """A line of a forest plot. Its label is indented if it starts with a space."""

    label: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    text: str = ""  # the figures in words, or why there are none

    @property
    def drawn(self) -> bool:
        return _finite(self.estimate, self.low, self.high)


@dataclass(frozen=True)
class Curve:
    """`points` are (x, y, low, high), in the order of x. `counts` stand under the axis's ticks."""

    label: str
    points: Sequence[tuple[float, float, float, float]]
    counts: Sequence[str] = ()


def forest(
    caption: str, title: str, rows: Sequence[Interval], *, ratios: bool = False, null: float = 0
) -> Drawing:
    """`title` names the axis. Ratios stand on a logarithmic one, and their `null` is 1."""
    null = 1 if ratios else null
    ends = [end for row in rows if row.drawn for end in (row.low, row.high) if end is not None]
    x = ratio_axis(ends) if ratios else axis([*ends, null], steps=4)
    return Drawing("forest.html", {"rows": rows, "x": x, "null": null, "title": title}, caption)


def curves(
    caption: str,
    alternative: str,
    lines: Sequence[Curve],
    x: tuple[str, Axis],
    y: tuple[str, Axis],
    *,
    steps: bool = False,
    counts: str = "",
) -> Drawing:
    """`alternative` gives the result in words, for those who cannot see the figure.

    `x` and `y` are each a title and an axis. `counts` is the heading of the curves' counts.
    """
    drawn = []
    for line in lines[:MOST_CURVES]:
        points = [point for point in line.points if _finite(*point)]
        middle, low, high = (_path(points, at, x[1], y[1], steps) for at in (1, 2, 3))
        drawn.append((line, " ".join(middle), " ".join(low + high[::-1])))
    values = {"lines": drawn, "x": x, "y": y, "alternative": alternative, "counts": counts}
    return Drawing("curves.html", values, caption)


def spanning(
    lines: Sequence[Curve], label: Callable[[float], str] = declared, *, also: Sequence[float] = ()
) -> Axis:
    """A y axis that holds the curves' bands, and the values `also`."""
    ends = [end for line in lines for point in line.points if _finite(*point) for end in point[2:]]
    return axis([*ends, *also], label)


def _path(points: Sequence[Sequence[float]], at: int, x: Axis, y: Axis, steps: bool) -> list[str]:
    corners = []
    for before, point in zip([*points[:1], *points], points, strict=False):
        heights = (before[at], point[at]) if steps and before[at] != point[at] else (point[at],)
        corners += [f"{x.at(point[0]):g},{y.down(height):g}" for height in heights]
    return corners


def _finite(*values: float | None) -> bool:
    return all(value is not None and math.isfinite(value) for value in values)
