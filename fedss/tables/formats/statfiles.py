"""The files of SPSS, Stata and SAS. Declared missing values are missing, and labels are kept."""

import itertools
from collections import defaultdict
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
_CACHED_CELLS = 2**16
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
            columns, unread = _drained(found, count), pa.nulls(count, pa.string())
            yield Block([columns.get(name, unread) for name in names], done + 1 + np.arange(count))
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


def _drained(found: dict[str, list[Any]], count: int) -> dict[str, Cells]:
    """The values were made row by row, so they are taken and freed by rows, while in the cache."""
    numbers = {name: np.empty(count) for name in found}
    texts: dict[str, dict[Any, int]] = {
        name: defaultdict(itertools.count().__next__)  # each new one gets the next place
        for name, values in found.items()
        if not isinstance(next((v for v in values if v is not None), 0), int | float)
    }
    step = 1 + _CACHED_CELLS // max(len(found), 1)
    for start in reversed(range(0, count, step)):
        for name, values in found.items():
            last = map(texts[name].__getitem__, values[start:]) if name in texts else values[start:]
            numbers[name][start : start + step] = np.fromiter(last, np.float64, len(values) - start)
            del values[start:]
    return {
        name: take(from_texts(map(spelled, texts[name])), values.astype(np.int64))
        if name in texts
        else from_numbers(values)
        for name, values in numbers.items()
    }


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
