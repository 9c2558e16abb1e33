"""The files of SPSS, Stata and SAS. Declared missing values are missing, and labels are kept."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from fedss.errors import InputError
from fedss.tables.cells import from_objects, spelled
from fedss.tables.spelling import level_key, trimmed
from fedss.tables.table import Block, Table, block_rows

_READERS = {
    "sav": pyreadstat.read_sav,
    "dta": pyreadstat.read_dta,
    "sas7bdat": pyreadstat.read_sas7bdat,
    "xpt": pyreadstat.read_xport,
}


def open_statistics(path: Path, kind: str) -> Table:
    if kind == "xpt" and path.stat().st_size % 80:  # it holds no count of its rows
        raise InputError(f"{path} is cut short. Copy or export it again.")
    _, about = _read(path, kind, metadataonly=True)
    names = list(about.column_names)
    # Most of these formats are read from the top for each part, so parts are large.
    size = 4 * block_rows(len(names))

    def read() -> Iterator[Block]:
        done = 0
        while about.number_rows is None or about.number_rows < 0 or done < about.number_rows:
            part, _ = _read(path, kind, row_offset=done, row_limit=size)
            columns = [from_objects(part.pop(name)) for name in names]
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
    return Table(str(path), names, read, aliases, labels)


def _read(path: Path, kind: str, **options: Any) -> Any:
    read = partial(_READERS[kind], str(path), output_format="dict", **options)
    try:
        with suppress(OverflowError):
            return read()
        return read(disable_datetime_conversion=True)  # a code such as 9999999 among dates
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise InputError(
            f"{path} cannot be read as a .{kind} file ({error}). Export it again, or as CSV."
        ) from None
