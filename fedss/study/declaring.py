"""Which of the file's own columns a new study has, from a dictionary or the public rows."""

import csv
import io
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.progress import say
from fedss.tables.columns import column_names
from fedss.tables.filemap import FileMap
from fedss.tables.public import infer_columns, read_dictionary
from fedss.tables.schema import Column
from fedss.tables.spelling import listed, name_key


def from_dictionary(
    dictionary: Any, chosen: Sequence[str], used: Collection[str], others: Collection[str]
) -> list[Column]:
    """The `chosen` rows, or all; and those whose keys are `used`; but none of the `others`."""
    keys, barred = list(map(name_key, chosen)), set(map(name_key, others))

    def wanted(name: str) -> bool:
        return (key := name_key(name)) not in barred and (not keys or key in keys or key in used)

    rows = {name_key(column.name): column for column in read_dictionary(dictionary, wanted)}
    for name, key in zip(chosen, keys, strict=True):
        if key not in rows:
            raise InputError(f'The dictionary has no row for "{name}". Add one, or mend --columns.')
    return [replace(rows[key], declared=True) for key in dict.fromkeys([*keys, *rows])]


def from_public(
    public: Any,
    chosen: Sequence[str],
    used: Collection[str],
    others: Sequence[str],
    file_map: FileMap,
) -> list[Column]:
    """Likewise. Unless it is chosen or used, a column that looks like an identifier stays out."""
    columns, notes = infer_columns(public, chosen or None, others, file_map)
    taken = {name_key(name) for name in (*others, *(column.name for column in columns))}
    header = column_names(public, chosen, file_map)
    if more := [name for name in header if name_key(name) in set(used) - taken]:
        columns += infer_columns(public, more, others, file_map)[0]
    for note in notes:
        if not any(listed([name]) in note for name in more):
            say(note)
    return columns


def public_copy(columns: Sequence[Column], values: Matrix) -> bytes:
    """The declared columns alone, so that the folder holds exactly what may be broadcast."""

    def cell(column: Column, value: float) -> str:
        if math.isnan(value):
            return "NA"  # with empty cells, a row could pass for spacing or for a note
        if column.date:
            return (datetime(1970, 1, 1) + timedelta(value)).isoformat(timespec="seconds")
        return column.levels[int(value)] if column.levels else repr(value)

    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(column.name for column in columns)
    writer.writerows(map(cell, columns, row) for row in values.tolist())
    return text.getvalue().encode()
