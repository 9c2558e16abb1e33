"""A file or a data frame, as the messages of an upload."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from fedss.errors import InputError
from fedss.files import PathLike, read_file
from fedss.progress import say
from fedss.tables.cells import Cells, as_text, from_numbers, from_texts, is_text
from fedss.tables.columns import Labels, WholeColumn, mapped_names
from fedss.tables.filemap import MAX_MAP_BYTES, ColumnMap, FileMap, NoHeader, load_map
from fedss.tables.formats.decoding import decoded
from fedss.tables.parts import Part, file_of, parts
from fedss.tables.source import open_table
from fedss.tables.table import Table, block_rows
from fedss.v1 import analyst_pb2 as wire

PIECE_BYTES = 2**20
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ID_DIGITS = re.compile(r"0\d+|\d{16,}")  # as numbers, these would lose some


class Upload:
    def __init__(
        self, pool: str, data: Any, key: str, column: str | None, file_map: PathLike | None
    ) -> None:
        table = _table(data, column, load_map(file_map))  # what is not a table never leaves
        self._source = Part(Path(data)) if isinstance(data, str | os.PathLike) else data
        part = self._source if isinstance(self._source, Part) else None
        names, self._converted = table.header, None
        if file_map is not None or (part and part.partition):
            names, self._converted = _as_read(table)
        elif part is None or _is_workbook(part):  # its other sheets stay here
            self._converted = _as_stored(table)
        for note in table.notes if self._converted else ():
            say(note)
        label = os.fsencode(Path(str(data)).name if file_of(data) else "a data frame")
        self._start = wire.UploadStart(
            pool=pool,
            not_private=True,
            columns=names,
            label=label.decode(errors="replace")[-200:],
            key=key,
        )

    def messages(self) -> Iterator[wire.AddRowsRequest]:
        yield wire.AddRowsRequest(start=self._start)
        with io.BytesIO(self._converted) if self._converted else self._source.open() as file:
            while piece := file.read(PIECE_BYTES):
                yield wire.AddRowsRequest(file=piece)
        yield wire.AddRowsRequest(end=wire.UploadEnd())


def upload_parts(data: Any, key: str) -> list[Any]:
    tables = parts(data)
    if key and len(tables) > 1:
        raise InputError("A key belongs to one upload. Give one table with --key.")
    return tables


def map_text(path: PathLike) -> str:
    load_map(path)  # its faults are named here, by its own path
    return decoded(read_file(path, "a map", MAX_MAP_BYTES), str(path))


def _table(data: Any, column: str | None, file_map: FileMap) -> Table:
    renamed = [name for name, own in file_map.columns.items() if own.name]
    try:
        return open_table(data, [column] if column else renamed, file_map)
    except NoHeader as error:
        raise InputError(
            f"{error}\nIf it has a header, as a matrix with numbers for ids does, give one of its "
            "names with --column NAME."
        ) from None


def _is_workbook(part: Part) -> bool:
    with part.open() as file:
        return file.read(4) in _WORKBOOKS


def _as_stored(table: Table) -> bytes:
    """The cells of a table whose numbers have types, and so need no decimal mark."""
    blocks = [block.columns for block in table.blocks()]
    columns = [
        pa.chunked_array(list(map(as_text, parts)) if any(map(is_text, parts)) else parts)
        for parts in zip(*blocks, strict=True)
    ]
    return _parquet(table.header, columns, table.value_labels)


def _as_read(table: Table) -> tuple[list[str], bytes]:
    """The names and values that a fit here would read, by the file's dialect, labels and map."""
    names, columns = mapped_names(table), []
    table.used.update(range(len(names)))
    blocks = list(table.blocks())
    for place, name in enumerate(names):  # by place, since a matrix's ids may have no name
        column = WholeColumn(name)
        column.parts.append((table, place, [(own.columns[place], own.rows) for own in blocks]))
        columns.append(_values(column, table.file_map.column(name)))
    coded = [place for place, cells in enumerate(columns) if pa.types.is_dictionary(cells.type)]
    return names, _parquet(names, columns, coded)


def _values(column: WholeColumn, own: ColumnMap) -> Cells:
    if own.unit or own.decimal or (own.factor, own.offset) != (1, 0):
        return from_numbers(column.numbers())
    labels = column.labels()
    text = from_texts([None, *labels.levels]).take(from_numbers(labels.codes + 1))
    if any(map(_ID_DIGITS.fullmatch, labels.levels)) and all(map(str.isdecimal, labels.levels)):
        return text
    try:
        values = column.read()
    except InputError:  # stray text stops only a fit that uses the column
        return text
    if not isinstance(values, Labels):
        return from_numbers(values)
    coded = all(level.isascii() and level.isdecimal() for level in labels.levels)
    return text.cast(pa.int64()).dictionary_encode() if coded else text


def _parquet(names: list[str], columns: list[Any], categories: Iterable[int]) -> bytes:
    from pyarrow.parquet import write_table

    metadata = {"fedss.categories": json.dumps(list(categories))}
    file = io.BytesIO()
    whole = pa.Table.from_arrays(columns, names, metadata=metadata)
    write_table(whole, file, row_group_size=block_rows(len(columns)), use_dictionary=False)
    return file.getvalue()
