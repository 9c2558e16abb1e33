"""A file or a data frame, as the messages of an upload."""

import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from fedss.errors import InputError
from fedss.progress import say
from fedss.tables.cells import as_text, is_text
from fedss.tables.filemap import MapNeeded
from fedss.tables.parts import file_of, parts
from fedss.tables.source import open_table
from fedss.tables.table import Table, block_rows
from fedss.v1 import analyst_pb2 as wire

PIECE_BYTES = 2**20
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Upload:
    def __init__(self, pool: str, data: Any, key: str, column: str | None) -> None:
        table = _table(data, column)  # what is not a table never leaves
        self._path = Path(data) if isinstance(data, str | os.PathLike) else None
        label = os.fsencode(Path(str(data)).name if file_of(data) else "a data frame")
        self._start = wire.UploadStart(
            pool=pool,
            not_private=True,
            columns=table.header,
            label=label.decode(errors="replace")[-200:],
            key=key,
        )
        self._converted = None
        # Of a workbook or an archive, the one table goes. All else in the file stays here.
        if self._path is None or _is_workbook(self._path):
            self._converted = _as_parquet(table)
            for note in table.notes:
                say(note)

    def messages(self) -> Iterator[wire.AddRowsRequest]:
        yield wire.AddRowsRequest(start=self._start)
        with self._opened() as file:
            while piece := file.read(PIECE_BYTES):
                yield wire.AddRowsRequest(file=piece)
        yield wire.AddRowsRequest(end=wire.UploadEnd())

    def _opened(self) -> BinaryIO:
        if self._path and self._converted is None:
            return self._path.open("rb")
        return io.BytesIO(self._converted or b"")


def upload_parts(data: Any, key: str) -> list[Any]:
    tables = parts(data)
    if key and len(tables) > 1:
        raise InputError("A key belongs to one upload. Give one table with --key.")
    return tables


def _table(data: Any, column: str | None) -> Table:
    try:
        return open_table(data, [column] if column else [])
    except MapNeeded as error:
        raise InputError(
            f"{error.cause}\nSave the table alone, under a row of names. If it has one, as a "
            "matrix with numbers for ids does, give one of them with --column NAME."
        ) from None


def _is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _WORKBOOKS


def _as_parquet(table: Table) -> bytes:
    from pyarrow.parquet import write_table

    blocks = [block.columns for block in table.blocks()]
    columns = [
        pa.chunked_array(list(map(as_text, parts)) if any(map(is_text, parts)) else parts)
        for parts in zip(*blocks, strict=True)
    ]
    metadata = {"fedss.categories": json.dumps(list(table.value_labels))}
    file = io.BytesIO()
    whole = pa.Table.from_arrays(columns, table.header, metadata=metadata)
    write_table(whole, file, row_group_size=block_rows(len(columns)), use_dictionary=False)
    return file.getvalue()
