"""Open a path or a data frame as a table, whatever its format."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fedss.errors import InputError
from fedss.tables.filemap import FileMap, MappedPath
from fedss.tables.table import Block, Table, check_width
from fedss.threads import thread_count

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


def open_table(source: Any, expected: Sequence[str] = (), file_map: FileMap | None = None) -> Table:
    """`expected` are names that should be in the header, and help to find it."""
    file_map = source.file_map if isinstance(source, MappedPath) else file_map or FileMap()
    if isinstance(source, str | os.PathLike):
        own = [file_map.column(name).name or name for name in expected]
        table = _open_file(Path(source), own, file_map)
    else:
        from fedss.tables.formats.frames import open_frame

        table = open_frame(source)
    check_width(table.name, len(table.header))
    table.file_map = file_map
    if thread_count() > 1:
        table.read = partial(_one_ahead, table.read)
    return table


def _open_file(path: Path, expected: Sequence[str], file_map: FileMap) -> Table:
    kind = _format(path)
    if kind == "text":
        from fedss.tables.formats.delimited import open_delimited

        return open_delimited(path, expected, file_map)
    if kind == "workbook":
        from fedss.tables.formats.workbooks import open_workbook

        return open_workbook(path, expected, file_map)
    if kind == "parquet":
        from fedss.tables.formats.frames import open_parquet

        return open_parquet(path)
    from fedss.tables.formats.statfiles import open_statistics

    return open_statistics(path, kind)


def _format(path: Path) -> str:
    """By content: many a ".xls" from a database is text."""
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "a pipe or a device"
        raise InputError(f"{path} is {what}. Give the path of a saved table.")
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a table's path.") from None
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    # Before version 13, Stata wrote no signature.
    return {".dta": "dta", ".parquet": "parquet"}.get(path.suffix.lower(), "text")


def _one_ahead(read: Callable[[], Iterator[Block]]) -> Iterator[Block]:
    """Parse the next block on another core, while the caller works on this one."""
    from concurrent.futures import ThreadPoolExecutor

    blocks = read()
    with ThreadPoolExecutor(1) as pool:
        block = next(blocks, None)
        while block is not None:
            coming = pool.submit(next, blocks, None)
            yield block
            block = coming.result()
