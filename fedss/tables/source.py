"""Open a path or a data frame as a table, whatever its format."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fedss.errors import InputError
from fedss.tables.cells import from_texts, take
from fedss.tables.filemap import FileMap
from fedss.tables.parts import Part, parts
from fedss.tables.table import Block, Table, check_width
from fedss.threads import one_ahead

_SIGNATURES = {
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "parquet",
    b"$FL2": "sav",
    b"$FL3": "sav",
    b"<stata_dta>": "dta",
    b"HEADER RECORD*******LIB": "xpt",
    bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat",
}


def open_tables(
    sources: Any, expected: Sequence[str] = (), file_map: FileMap | None = None
) -> Iterator[Table]:
    """Each table of the sources in turn, by its own header and dialect."""
    return (open_table(part, expected, file_map) for part in parts(sources))


def open_table(source: Any, expected: Sequence[str] = (), file_map: FileMap | None = None) -> Table:
    """`expected` are names that should be in the header, and help to find it."""
    file_map = file_map or FileMap()
    part, *others = parts(source)
    if others:
        raise InputError(f"{source} holds {len(others) + 1:,} tables. Give one of them here.")
    part = Part(Path(part)) if isinstance(part, str | os.PathLike) else part
    if isinstance(part, Part):
        own = [file_map.column(name).name or name for name in expected]
        table = _open_file(part, own, file_map)
        _add_partition(table, part)
    else:
        from fedss.tables.formats.frames import open_frame

        table = open_frame(part)
    check_width(table.name, len(table.header))
    table.file_map = file_map
    read = table.read
    table.read = lambda: one_ahead(read())
    return table


def _open_file(part: Part, expected: Sequence[str], file_map: FileMap) -> Table:
    kind = _format(part)
    if kind == "text":
        from fedss.tables.formats.delimited import open_delimited

        return open_delimited(part, expected, file_map)
    if kind == "workbook":
        from fedss.tables.formats.workbooks import open_workbook

        return open_workbook(part, expected, file_map)
    if kind == "parquet":
        from fedss.tables.formats.frames import open_parquet

        return open_parquet(part)
    from fedss.tables.formats.statfiles import open_statistics

    return open_statistics(part, kind, file_map.encoding)


def _format(part: Part) -> str:
    """By content: many a ".xls" from a database is text."""
    if part.path.exists() and not part.path.is_file():
        raise InputError(f"{part} is a pipe or a device. Give the path of a saved table.")
    try:
        with part.open() as file:
            start = file.read(32)
    except OSError as error:
        raise InputError(f"Cannot read {part}: {error.strerror}. Give a table's path.") from None
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    # Before version 13, Stata wrote no signature.
    return {".dta": "dta", ".parquet": "parquet"}.get(Path(str(part)).suffix.lower(), "text")


def _add_partition(table: Table, part: Part) -> None:
    added = {name: from_texts([text]) for name, text in part.partition if name not in table.header}
    own = table.read

    def read() -> Iterator[Block]:
        for block in own():
            each = np.zeros(len(block.rows), np.int64)
            yield replace(block, columns=block.columns + [take(c, each) for c in added.values()])

    if added:
        table.header, table.read = [*table.header, *added], read
