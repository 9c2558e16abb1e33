"""Tables whose columns have types already: Parquet files, and pandas, Polars and Arrow tables."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.errors import InputError
from fedss.tables.cells import Cells, distinct, from_objects, from_texts, spelled
from fedss.tables.parts import Part
from fedss.tables.spelling import level_key, trimmed
from fedss.tables.table import Block, Table, block_rows


def open_frame(frame: Any) -> Table:
    table = _as_arrow(frame)
    # Categories that are numbers must stay categories.
    labels = {
        place: {level_key(code): code for code in distinct(_plain(column.combine_chunks()))[0]}
        for place, column in enumerate(table.columns)
        if pa.types.is_dictionary(column.type) and _is_number(column.type.value_type)
    }
    return Table(
        "The data frame",
        [trimmed(name) for name in table.column_names],
        lambda: _blocks(table.to_batches(block_rows(table.num_columns))),
        value_labels=labels,
    )


def open_parquet(part: Part) -> Table:
    from pyarrow.parquet import ParquetFile

    @contextmanager
    def opened() -> Iterator[Any]:
        try:
            with part.seekable() as file:
                yield ParquetFile(
                    file if part.member else part.path,
                    buffer_size=2**16,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"{part} cannot be read as Parquet ({error}). Export it again."
            ) from None

    def read() -> Iterator[Block]:
        wanted = [name for at, name in enumerate(stored) if table.needs(at)]
        if not wanted or len(set(stored)) < len(stored) or any("." in name for name in wanted):
            wanted = stored  # the library takes a name with a point for a path
        with opened() as file:
            chosen = None if wanted == stored else wanted
            batches = file.iter_batches(block_rows(len(wanted)), columns=chosen, use_threads=False)
            for block in _blocks(batches):
                for cells in block.columns:
                    cells.validate(full=True)  # the text may not be UTF-8
                yield _widened(block, wanted, stored) if chosen else block

    with opened() as file:
        stored = file.schema_arrow.names
    names = ["" if name.startswith("__index_level_") else trimmed(name) for name in stored]
    table = Table(str(part), names, read)
    return table


def _widened(block: Block, read: list[str], names: list[str]) -> Block:
    found, unread = (
        dict(zip(read, block.columns, strict=True)),
        pa.nulls(len(block.rows), pa.string()),
    )
    return Block([found.get(name, unread) for name in names], block.rows)


def _as_arrow(frame: Any) -> Any:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        index = [name for name in frame.index.names if name is not None and name not in frame]
        frame = frame.reset_index(index) if index else frame
        columns = [_from_series(series) for _, series in frame.items()]
        return pa.table(columns, names=[str(name) for name in frame.columns])
    if isinstance(frame, pa.Table):
        return frame
    try:
        return pa.table(frame)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read a {type(frame).__name__} as a table. "
            "Give a file's path, or a pandas, Polars or Arrow table."
        ) from error


def _from_series(series: Any) -> Any:
    # Intervals, as pandas.cut gives them, are text; so are numbers and text in one column.
    if getattr(series.dtype, "categories", series).dtype.name.partition("[")[0] != "interval":
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(series, from_pandas=True)
    pairs = zip(series, series.isna(), strict=True)
    return from_texts(None if absent else spelled(value) for value, absent in pairs)


def _blocks(batches: Iterable[Any]) -> Iterator[Block]:
    done = 0
    for batch in batches:
        yield Block([_plain(cells) for cells in batch.columns], done + 1 + np.arange(len(batch)))
        done += len(batch)


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _plain(cells: Cells) -> Cells:
    if pa.types.is_dictionary(cells.type):
        return _plain(cells.dictionary).take(cells.indices)
    if _is_number(cells.type):
        return cells
    try:
        text = cells.cast(pa.string())
    except pa.ArrowException:  # lists, records and bytes
        return from_objects(cells.to_pylist())
    if pa.types.is_decimal(cells.type) and cells.type.scale > 0:
        return text.cast(pa.float64())  # as text, its point could pass for a thousands separator
    return pc.utf8_upper(text) if pa.types.is_boolean(cells.type) else text
