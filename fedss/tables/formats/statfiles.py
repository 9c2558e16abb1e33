"""The files of SPSS, Stata and SAS. Declared missing values are missing, and labels are kept."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from fedss.errors import InputError
from fedss.tables.cells import Cells, from_numbers, from_texts, spelled, take
from fedss.tables.parts import Part
from fedss.tables.spelling import level_key, trimmed
from fedss.tables.table import Block, Table, block_rows

_READERS = {
    "sav": pyreadstat.read_sav,
    "dta": pyreadstat.read_dta,
    "sas7bdat": pyreadstat.read_sas7bdat,
    "xpt": pyreadstat.read_xport,
}
_RECORD_BYTES = 80
_MEMBER = b"HEADER RECORD*******MEMB"


def open_statistics(part: Part, kind: str, encoding: str | None) -> Table:
    if kind == "xpt":
        _check_transport(part)
    _, about = _read(part, kind, encoding=encoding, metadataonly=True)
    names = list(about.column_names)

    def read() -> Iterator[Block]:
        wanted = [name for at, name in enumerate(names) if table.needs(at)] or names
        # Most of these formats are read from the top for each part, so parts are large.
        size, done = 8 * block_rows(len(wanted)), 0
        options = {"encoding": encoding, "usecols": wanted, "row_limit": size}
        while about.number_rows is None or about.number_rows < 0 or done < about.number_rows:
            found, _ = _read(part, kind, row_offset=done, **options)
            count = len(found[wanted[0]]) if wanted else 0
            unread = pa.nulls(count, pa.string())
            columns = [_cells(found.pop(name)) if name in found else unread for name in names]
            yield Block(columns, done + 1 + np.arange(count))
            done += count
            if count < size:
                return

    labels = {
        place: {level_key(spelled(code)): trimmed(text) for code, text in codes.items()}
        for place, name in enumerate(names)
        if (codes := about.variable_value_labels.get(name))
    }
    aliases = {place: [text] for place, text in enumerate(about.column_labels) if text}
    table = Table(str(part), names, read, aliases, labels)
    return table


def _cells(values: list[Any]) -> Cells:
    """All of a column's values are of one kind."""
    first = next((value for value in values if value is not None), 0.0)
    if isinstance(first, int | float):
        return from_numbers(np.fromiter(values, np.float64, len(values)))
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    return take(from_texts(map(spelled, places)), codes)


def _check_transport(part: Part) -> None:
    """Such a file holds no count of its rows, so all that follows them would pass for more."""
    size = members = 0
    with part.open() as file:
        while records := file.read(_RECORD_BYTES * 2**14):
            size, members = size + len(records), members + records.count(_MEMBER)
    if size % _RECORD_BYTES:
        raise InputError(f"{part} is cut short. Copy or export it again.")
    if members > 1:
        raise InputError(f"{part} holds {members} data sets. Export each as a file of its own.")


def _read(part: Part, kind: str, **options: Any) -> Any:
    def read(**more: Any) -> Any:
        with part.seekable() as file:
            source = file if part.member else str(part.path)
            return _READERS[kind](source, output_format="dict", **options, **more)

    try:
        with suppress(OverflowError):
            return read()
        return read(disable_datetime_conversion=True)  # a code such as 9999999 among dates
    except InputError:
        raise
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise InputError(
            f"{part} cannot be read as a .{kind} file ({error}). Export it again, or as CSV."
        ) from None
