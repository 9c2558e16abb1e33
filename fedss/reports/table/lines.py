"""The lines of Table 1, and its legend."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fedss.analyses.answers import SMALL_COUNT, Row
from fedss.phrases import declared, margin, short
from fedss.reports.table.cells import Cell, Cells, Name


@dataclass(frozen=True)
class Line:
    """`cell` gives its figures in a group, from this table's rows or from the public ones."""

    label: str
    column: str
    cell: Callable[[Cells, Name], Cell] = lambda *_: Cell()
    level: Name = None
    compared: bool = False  # it has a standardised difference
    first: bool = False  # of its column
    brief: str = ""  # its label among the intervals; with no other, it stands only there


def lines(cells: Cells) -> Iterator[Line]:
    groups = [None, *cells.details.get("groups", ())]
    for column in cells.details["columns"]:
        name = column["name"]
        if column["kind"] == "number":
            yield from _number(cells, column)
        elif column["kind"] == "binary":
            yield _level(f"{short(name)} = 1, n (%)", name, "1", first=True)
        else:
            yield Line(f"{short(name)}, n (%)", name, first=True)
            yield from (_level(f" {short(level)}", name, level) for level in cells.levels[name])
        missing = [cells.row(name, None, group, "missing") for group in groups]
        if any(row["estimate"] != 0 for row in missing):
            yield _missing(name)


def _level(label: str, name: str, level: str, first: bool = False) -> Line:
    return Line(label, name, lambda x, group: x.share(name, level, group), level, True, first)


def _missing(name: str) -> Line:
    return Line(" (missing, n)", name, lambda x, group: x.count(name, None, group, "missing"))


def _number(cells: Cells, column: Mapping[str, Any]) -> list[Line]:
    name = column["name"]
    held = held_within(cells.row(name, None, None, "mean"))
    label = " mean (SD)" + f", {held}" * bool(held)
    means = [
        Line(label, name, lambda x, group: x.mean(name, group), compared=True, brief=" mean"),
        Line("", name, lambda x, group: Cell("", x.interval(name, group, "sd")), brief=" SD"),
    ]
    median = Line(
        " median [quartiles]", name, lambda x, group: x.median(name, group), brief=" median"
    )
    medians = [median] * ("median" in cells.measures)
    return [
        Line(short(name), name, first=True),
        *(medians + means if column["skewed"] else means + medians),
    ]


def held_within(mean: Row) -> str:
    ends = [
        declared(end) for end in (mean.get("floored_at"), mean.get("capped_at")) if end is not None
    ]
    return f"capped at {' and '.join(ends)}" if ends and math.isfinite(mean["estimate"]) else ""


def heading(cells: Cells, group: Name, label: str) -> str:
    size = cells.count(None, None, group).text
    sign = "" if size[0] in "<≤" else "≈ " if cells.noisy else "= "
    return f"{short(label)} (n {sign}{size})" if size[0].isdigit() or not sign else short(label)


def legend(cells: Cells, rows: Sequence[Sequence[str]], compared: bool = False) -> str:
    texts = [text for row in rows for text in row[1:]]
    widest = cells.details.get("count_margin", 0)
    sentences = {
        "SD, standard deviation.": "mean" in cells.measures,
        "SMD, standardised mean difference from the first group.": compared,
        "Percentages are of those with a value.": "share" in cells.measures,
        "Counts are unweighted, and all else is weighted.": "total" in cells.measures,
        "Counts are of rows, of which a person may have several.": cells.clustered,
        "Every figure carries noise. Missing values too few to tell from it are not listed.": (
            cells.noisy
        ),
        f"The noise on a count has a 95% margin of up to {margin(widest, 10)}.": widest > 0,
        "≤ gives the upper end of the 95% interval, where the figure may be zero.": any(
            "≤" in text for text in texts
        ),
        "Lost: the noise is too large for a figure.": any("lost" in text for text in texts),
        f"Counts below {SMALL_COUNT} are hidden, with figures that would give them away.": any(
            "hidden" in text or f"<{SMALL_COUNT}" == text for text in texts
        ),
        "≈ marks a percentage of the whole group.": any("≈" in text for text in texts),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
