"""A dictionary: a table with a row for each column of a study."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fedss.errors import InputError
from fedss.progress import say
from fedss.tables.cells import Flags, as_text, take
from fedss.tables.dates import DateReader
from fedss.tables.filemap import FileMap, MapNeeded
from fedss.tables.numbers import NumberReader
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import folded, name_key, quoted, trimmed
from fedss.tables.table import Block, Table

_FIELDS = ("name", "min", "max", "levels", "type")
_EMPTY = ("", "NA")  # as R writes an empty cell
_DATE_TYPES = ("date", "datetime", "date-time", "timestamp")


def read_dictionary(source: Any, wanted: Callable[[str], bool] = lambda _: True) -> list[Column]:
    """The rows whose names are `wanted`. The others need no range or levels."""
    table = open_table(source, _FIELDS, FileMap(totals=False))  # a column may be named "total"
    present = [field for field, at in zip(_FIELDS, table.matches(_FIELDS), strict=True) if at]
    if "name" not in present or len(present) < 2:
        raise InputError(
            f"{table.name} is not a dictionary. Give it the columns name, min, max and levels, "
            "and a row for each column."
        )
    places = dict(zip(present, table.find(present), strict=True))
    columns: dict[str, Column] = {}
    for block in table.blocks():
        texts = {f: as_text(block.columns[at]).to_pylist() for f, at in places.items()}
        rows = [dict(zip(texts, cells, strict=True)) for cells in zip(*texts.values(), strict=True)]
        chosen = np.flatnonzero([wanted(row["name"] or "") for row in rows])
        block, rows = block.only(chosen), [rows[at] for at in chosen]
        dated = np.array([folded(row.get("type") or "") in _DATE_TYPES for row in rows], np.bool_)
        low, high = (_bounds(table, block, places.get(f), f, dated) for f in ("min", "max"))
        for at, row in enumerate(block.rows):
            column = _column(table.place(row), rows[at], low[at], high[at], bool(dated[at]))
            if columns.setdefault(name_key(column.name), column) is not column:
                raise InputError(
                    f"{table.place(row)}: {quoted(column.name)} is there twice. Delete one row."
                )
    for note in table.notes:
        if note.startswith("Skipped"):
            say(f"{table.name}: {note}")
    return list(columns.values())


def _bounds(table: Table, block: Block, place: int | None, name: str, dated: Flags) -> list[float]:
    values = np.full(len(block.rows), np.nan)
    for reader, flags in ((NumberReader, ~dated), (DateReader, dated)):
        if place is not None and len(at := np.flatnonzero(flags)):
            try:
                values[at] = reader(table, place, name)(
                    take(block.columns[place], at), block.rows[at]
                )
            except MapNeeded as error:  # a dictionary has no map
                raise InputError(
                    f"{error.cause}\nWrite a plain number. For a date, write 2024-01-31, and put "
                    "date in the column type."
                ) from None
    return [float(value) for value in values]


def _column(place: str, row: dict[str, Any], low: float, high: float, date: bool) -> Column:
    name, listing = trimmed(row["name"] or ""), trimmed(row.get("levels") or "")
    if not name:
        raise InputError(f"{place} has no name. Fill it in, or delete the row.")
    if date:
        low, high = -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
        if listing not in _EMPTY or not low < high:
            raise InputError(
                f"{place}: give the date {quoted(name)} no levels, and min before max."
            )
        return Column(name, low=low, high=high, declared=True, date=True)
    if listing in _EMPTY:
        if not low < high:
            raise InputError(f"{place}: give {quoted(name)} a min below its max, or its levels.")
        return Column(name, low=low, high=high, declared=True)
    if not (math.isnan(low) and math.isnan(high)):
        raise InputError(f"{place}: {quoted(name)} has both a range and levels. Keep one.")
    separator = next((mark for mark in "|;\n" if mark in listing), ",")
    levels = tuple(filter(None, map(trimmed, listing.split(separator))))
    if len(levels) < 2 or len(set(levels)) < len(levels):
        raise InputError(
            f"{place}: {quoted(name)} needs two or more different levels. Write them as no|yes."
        )
    return Column(name, levels, 0.0, len(levels) - 1.0, declared=True)
