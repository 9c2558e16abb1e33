"""The files of SPSS, Stata and SAS. Declared missing values are missing, and labels are kept."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyreadstat

from fedss.errors import InputError
from fedss.tables.cells import from_objects, spelled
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
    # Most of these formats are read from the top for each part, so parts are large.
    size = 4 * block_rows(len(names))

    def read() -> Iterator[Block]:
        done = 0
        while about.number_rows is None or about.number_rows < 0 or done < about.number_rows:
            found, _ = _read(part, kind, encoding=encoding, row_offset=done, row_limit=size)
            columns = [from_objects(found.pop(name)) for name in names]
            count = len(columns[0]) if columns else 0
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
    return Table(str(part), names, read, aliases, labels)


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
