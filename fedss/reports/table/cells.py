"""A table's rows as the text of its cells."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fedss.analyses.answers import SMALL_COUNT, Row
from fedss.analyses.table.notes import FAINT, LOST, SMALL, TELLING
from fedss.phrases import UNKNOWN, number, percent

WORDS = {LOST: "lost", SMALL: f"<{SMALL_COUNT}", TELLING: "hidden"}
WIDEST_SHARE = 0.5  # a share whose interval the noise has made wider is not printed
Name = str | None


class Cell(NamedTuple):
    text: str = ""
    interval: str = ""


@dataclass(frozen=True, eq=False)
class Cells:
    """`content` has an answer's "people", "rows" and "details"."""

    content: Mapping[str, Any]
    noisy: bool

    @property
    def details(self) -> Mapping[str, Any]:
        details: Mapping[str, Any] = self.content["details"]
        return details

    @cached_property
    def _rows(self) -> dict[tuple[Name, Name, Name, str], Row]:
        rows = self.content["rows"]
        return {(r["column"], r["level"], r.get("group"), r["measure"]): r for r in rows}

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for column, level, group, measure in self._rows:
            if column is not None and level is not None and group is None and measure == "count":
                found.setdefault(column, []).append(level)
        return found

    def row(self, column: Name, level: Name, group: Name, measure: str) -> Row:
        """A figure that is not given is NaN."""
        row = self._rows.get((column, level, group, measure), {})
        ends = {end: row.get(end) for end in ("estimate", "low", "high")}
        return {"note": None} | row | {k: math.nan if x is None else x for k, x in ends.items()}

    def count(self, column: Name, level: Name, group: Name, measure: str = "count") -> Cell:
        row = self.row(column, level, group, measure)
        if math.isnan(row["estimate"]):
            return Cell(word(row))
        scale = 10 if measure != "total" else min(row["high"] / 100, 10)
        text = "≤" + number(row["high"], scale) if row["note"] == FAINT else None
        return Cell(text or number(row["estimate"], scale), between(row, scale) * self._varies(row))

    def share(self, column: str, level: str, group: Name) -> Cell:
        count, row = self.count(column, level, group), self.row(column, level, group, "share")
        width = row["high"] - row["low"]
        if self.noisy and not width < WIDEST_SHARE:
            return Cell("lost")
        if math.isnan(row["estimate"]):
            return Cell(self._roughly(column, level, group) or count.text)
        scale = 10 if width > 0.1 and self.noisy else 1
        if row["note"] == FAINT:
            count = Cell("≤" + number(self.row(column, level, group, "count")["high"], 10))
        shown = "≤" + percent(row["high"], scale) if row["note"] == FAINT else None
        interval = f"{percent(row['low'], scale)} to {percent(row['high'], scale)}"
        text = f"{count.text} ({shown or percent(row['estimate'], scale)})"
        return Cell(text, interval if math.isfinite(width) else "")

    def _roughly(self, column: str, level: str, group: Name) -> str:
        """Where a share is hidden: what a reader could work out from the figures that are shown."""
        size = self.row(None, None, group, "count")["estimate"]
        own = self.row(column, level, group, "count")
        line = [self.row(column, one, group, "count") for one in self.levels[column]]
        line.append(self.row(column, None, group, "missing"))
        notes, missing = [row["note"] for row in line], line[-1]["note"]
        if not size > 0 or missing != SMALL or "total" in self.measures or self.clustered:
            return ""
        if own["note"] is None:
            return f"{number(own['estimate'], 10)} (≈{percent(own['estimate'] / size, 10)})"
        if own["note"] != TELLING or notes.count(TELLING) > 1:
            return ""
        rest = size - sum(row["estimate"] for row in line if row["note"] is None)
        low, high = (rest - notes.count(SMALL) * each for each in (SMALL_COUNT - 1, 1))
        low = max(low, SMALL_COUNT)
        return f"{number(low, 10)}–{number(high, 10)} (≈{percent((low + high) / 2 / size, 10)})"

    def mean(self, column: str, group: Name) -> Cell:
        mean, sd = (self.row(column, None, group, measure) for measure in ("mean", "sd"))
        scale = self.scale(column)
        if math.isnan(mean["estimate"]):
            return Cell(word(mean))
        text = f"{_figure(mean, scale)} ({_figure(sd, scale)})"
        return Cell(text, self.interval(column, group, "mean"))

    def median(self, column: str, group: Name) -> Cell:
        rows = [self.row(column, None, group, measure) for measure in ("median", "q25", "q75")]
        if math.isnan(rows[0]["estimate"]):
            return Cell(word(rows[0]))
        scale = self._fitting(column, [row["estimate"] for row in rows])
        middle, low, high = (_figure(row, scale) for row in rows)
        return Cell(f"{middle} [{low}, {high}]", self.interval(column, group, "median"))

    def interval(self, column: str, group: Name, measure: str) -> str:
        row = self.row(column, None, group, measure)
        scale = self._fitting(column, [row["low"], row["high"]])
        return f"{_value(row['low'], scale)} to {_value(row['high'], scale)}" * self._varies(row)

    def _fitting(self, column: str, values: list[float]) -> float:
        """Whole numbers need no decimal places."""
        return 10 if all(float(value).is_integer() for value in values) else self.scale(column)

    def scale(self, column: str) -> float:
        """Gives the column's spread two or three digits."""
        q25, q75, sd, mean = (
            self.row(column, None, None, measure)["estimate"]
            for measure in ("q25", "q75", "sd", "mean")
        )
        return next((size for size in (q75 - q25, sd, abs(mean)) if size > 0), 30) / 3

    @cached_property
    def measures(self) -> set[str]:
        return {measure for *_, measure in self._rows}

    @property
    def clustered(self) -> bool:
        return "rows" in self.content.get("people", {})

    def _varies(self, row: Row) -> bool:
        exact = row.get("measure") in ("count", "missing") and not self.noisy
        return math.isfinite(row["low"]) and not exact


def _figure(row: Row, scale: float) -> str:
    if math.isnan(row["estimate"]):
        return word(row)
    return (
        "≤" + _value(row["high"], scale) if row["note"] == FAINT else _value(row["estimate"], scale)
    )


def _value(value: float, scale: float) -> str:
    """No comma in four digits, which may be a year."""
    return number(value, scale).replace(",", "," * (abs(value) >= 1e4))


def word(row: Row) -> str:
    """For a figure that is not given."""
    return WORDS.get(row["note"], UNKNOWN)


def between(row: Row, scale: float) -> str:
    if math.isnan(row["estimate"]):
        return word(row)
    return f"{number(row['low'], scale)} to {number(row['high'], scale)}"
