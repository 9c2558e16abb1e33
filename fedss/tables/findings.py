"""What was read at a site, beside what the study expects. It is shown at the site only."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fedss.errors import InputError
from fedss.phrases import counted
from fedss.tables.filemap import MapNeeded
from fedss.tables.spelling import listed, name_key, quoted
from fedss.tables.tally import MAX_ODD_SHARE, Tally
from fedss.text import aligned


@dataclass
class Findings:
    rows: int  # usable ones
    left_out: int  # for want of an outcome
    predictors: list[Tally]  # of the usable rows
    outcome: Tally | None
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        columns = {tally.column.name: _summary(tally) for tally in self.predictors}
        if self.outcome:
            columns[self.outcome.column.name] = _summary(self.outcome) | {"missing": 0}
        return {
            "rows": self.rows,
            "left_out": self.left_out,
            "columns": columns,
            "notes": self.notes,
        }

    def as_text(self) -> str:
        lines = [("column", "missing", "as read", "the study expects")]
        for tally in filter(None, [*self.predictors, self.outcome]):
            name = tally.column.name + (" (outcome)" if tally is self.outcome else "")
            lines.append((name, f"{tally.missing:,}", _as_read(tally), _expected(tally)))
        table = aligned(lines, "<><", indent="")
        parts = [[f"{counted(self.rows, 'usable row')}."], table, self.notes]
        return "\n\n".join("\n".join(part) for part in parts if part)


def review(name: str, predictors: list[Tally], outcome: Tally | None, notes: list[str]) -> Findings:
    """Raise what must stop the site, all at once, and note the rest."""
    faults = [fault for tally in filter(None, [outcome, *predictors]) if (fault := tally.fault())]
    if faults:
        raise MapNeeded("\n".join(faults[:10]))
    if outcome is None:
        remarks = [note for tally in predictors for note in _remarks(name, tally, False)]
        rows = predictors[0].missing + predictors[0].filled
        return Findings(rows, 0, predictors, None, [*notes, *remarks])
    if not outcome.known:
        raise InputError(
            f"{name} has no usable row: the outcome {quoted(outcome.header)} has no value in "
            "any. Export the rows with their outcomes."
        )
    left_out = outcome.missing + outcome.filled - outcome.known
    notes = list(notes)
    if left_out:
        notes.append(f"Left out {counted(left_out, 'row')} with no outcome.")
    if outcome.outside:
        notes.append(
            f"Clipped {counted(outcome.outside, 'outcome')} to the range "
            f"{outcome.column.low:g} to {outcome.column.high:g}."
        )
    for tally in [*predictors, outcome]:
        notes += _remarks(name, tally, tally is outcome)
    return Findings(outcome.known, left_out, predictors, outcome, notes)


def _remarks(table: str, tally: Tally, is_outcome: bool) -> Iterator[str]:
    column, name = tally.column, quoted(tally.column.name)
    if name_key(tally.header) != name_key(column.name):
        yield f"Read {name} from the column {quoted(tally.header)}."
    if tally.odd:
        fate = " They count as missing." if column.levels else ""
        yield f"From {tally.first_odd_place.removeprefix(f'{table}, ')}, {tally.oddity()}{fate}"
    if not tally.filled:
        yield f"{name} is empty here."
    elif tally.absent:
        yield f"{name} is never {listed(tally.absent)} here."
    elif column.date and tally.outside:
        yield f"{name} has {counted(tally.outside, 'date')} outside {tally.expected_range()}."
    elif not (column.levels or column.date or is_outcome) and (drift := _drift(tally)):
        yield f"Check the unit of {name}: {drift}. {tally.unit_advice()}"


def _drift(tally: Tally) -> str | None:
    column, mean = tally.column, tally.total / tally.known
    if math.isnan(column.mean):
        if tally.outside <= MAX_ODD_SHARE * tally.known:
            return None
        return f"{tally.outside:,} of its values are outside {column.low:g} to {column.high:g}"
    # Sites do differ. A standard deviation is far, with more allowed to a few rows.
    if abs(mean - column.mean) <= column.sd * (1 + 2 / math.sqrt(tally.known)) + 1e-9 * abs(mean):
        return None
    return f"its mean is {mean:.5g} here, far from the public mean of {column.mean:.5g}"


def _summary(tally: Tally) -> dict[str, Any]:
    if not tally.column.levels:
        found = {"missing": tally.missing, "mean": tally.mean, "outside": tally.outside}
        dated = tally.column.date and tally.known
        return (
            found | {"first": tally.shown(tally.low), "last": tally.shown(tally.high)}
            if dated
            else found
        )
    levels = {level: tally.levels[index] for index, level in enumerate(tally.column.levels)}
    return {"missing": tally.missing, "levels": levels, "unknown": tally.odd}


def _as_read(tally: Tally) -> str:
    if not tally.filled:
        return "empty"
    if tally.column.date:
        return f"from {tally.shown(tally.low)} to {tally.shown(tally.high)}"
    if not tally.column.levels:
        return f"mean {tally.mean:.5g}, from {tally.low:g} to {tally.high:g}"
    counts = [f"{level} {tally.levels[i]:,}" for i, level in enumerate(tally.column.levels)]
    return _some(counts) + (f"; {tally.odd:,} unknown" if tally.odd else "")


def _expected(tally: Tally) -> str:
    column = tally.column
    if column.levels:
        return _some(list(column.levels))
    if column.date:
        return "dates" + f", from {tally.expected_range()}" * (column.high - column.low < math.inf)
    mean = "" if math.isnan(column.mean) else f"mean {column.mean:.5g}, "
    return f"{mean}from {column.low:g} to {column.high:g}"


def _some(texts: list[str]) -> str:
    return ", ".join(texts[:12]) + (f" and {len(texts) - 12} more" if len(texts) > 12 else "")
