"""A dictionary: a table with a row for each column of a study that has no public rows."""

import math
from collections.abc import Callable
from typing import Any

from fedss.errors import InputError
from fedss.progress import say
from fedss.tables.cells import as_text
from fedss.tables.filemap import FileMap
from fedss.tables.numbers import NumberReader
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import name_key, quoted, trimmed

_FIELDS = ("name", "min", "max", "levels")


def read_dictionary(source: Any, wanted: Callable[[str], bool] = lambda _: True) -> list[Column]:
    """The rows whose names are `wanted`. The others need no range or levels."""
    table = open_table(source, _FIELDS, FileMap(totals=False))  # a column may be named "total"
    present = [field for field, at in zip(_FIELDS, table.matches(_FIELDS), strict=True) if at]
    if "name" not in present or len(present) < 2:
        raise InputError(
            f"{table.name} is not a dictionary. Give it the columns name, min, max and levels, "
            "and a row for each predictor."
        )
    places = dict(zip(present, table.find(present), strict=True))
    numbers = {f: NumberReader(table, at, f) for f, at in places.items() if f in ("min", "max")}
    columns: dict[str, Column] = {}
    for block in table.blocks():
        fields = {
            field: numbers[field](block.columns[at], block.rows).tolist()
            if field in numbers
            else as_text(block.columns[at]).to_pylist()
            for field, at in places.items()
        }
        for index, row in enumerate(block.rows):
            if not wanted(fields["name"][index] or ""):
                continue
            column = _column(table.place(row), {f: cells[index] for f, cells in fields.items()})
            if columns.setdefault(name_key(column.name), column) is not column:
                raise InputError(
                    f"{table.place(row)}: {quoted(column.name)} is there twice. Delete one row."
                )
    for note in table.notes:
        if note.startswith("Skipped"):
            say(f"{table.name}: {note}")
    return list(columns.values())


def _column(place: str, row: dict[str, Any]) -> Column:
    name, listing = trimmed(row["name"] or ""), trimmed(row.get("levels") or "")
    low, high = row.get("min", math.nan), row.get("max", math.nan)
    if not name:
        raise InputError(f"{place} has no name. Fill it in, or delete the row.")
    if listing in ("", "NA"):  # as R writes an empty cell
        if not low < high:
            raise InputError(f"{place}: give {quoted(name)} a min below its max, or its levels.")
        return Column(name, low=low, high=high)
    if not (math.isnan(low) and math.isnan(high)):
        raise InputError(f"{place}: {quoted(name)} has both a range and levels. Keep one.")
    separator = next((mark for mark in "|;\n" if mark in listing), ",")
    levels = tuple(filter(None, map(trimmed, listing.split(separator))))
    if len(levels) < 2 or len(set(levels)) < len(levels):
        raise InputError(
            f"{place}: {quoted(name)} needs two or more different levels. Write them as no|yes."
        )
    return Column(name, levels, 0.0, len(levels) - 1.0)
