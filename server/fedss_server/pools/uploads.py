"""An upload, as a worker reads it.

Each is kept as a file of its own, and read by the same reader as any file. So a pool reads as its
files do when they are stacked locally, each with its own separator, decimal mark and labels.
"""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fedss.errors import InputError
from fedss.tables import cells as arrow
from fedss.tables.table import Table, check_width
from fedss.v1 import analyst_pb2 as wire

CATEGORIES = b"fedss.categories"  # in a Parquet file's metadata: see docs/pools.md
ROW_GROUP_BYTES = 2**23


def as_file(start: wire.UploadStart) -> Path:
    """From what receiving.py wrote in this folder."""
    if Path("rows").exists():
        return _rows_as_parquet(start.columns)
    if not (received := Path("file")).exists():
        raise InputError("The upload has no rows. Send at least one.")
    with received.open("rb") as file:
        parquet = file.read(5) == b"PAR1\x15"
    stata = start.label.lower().endswith(".dta")  # whose old versions have no signature
    return received.rename("table.parquet" if parquet else "table.dta" if stata else "table.data")


def as_source(path: Path) -> Any:
    """What to give the reader: the path, unless some numbers must be read as categories."""
    if path.suffix != ".parquet":
        return str(path)
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            if not (places := json.loads((file.schema_arrow.metadata or {}).get(CATEGORIES, "[]"))):
                return str(path)
            table = file.read()
        columns = [
            column.dictionary_encode() if place in places else column
            for place, column in enumerate(table.columns)
        ]
    except (pa.ArrowException, OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Export it again.") from None
    return pa.Table.from_arrays(columns, table.column_names)


def as_batch(columns: Sequence[str], rows: Sequence[wire.Row], before: int = 0) -> Any:
    if not columns:
        raise InputError("The rows have no column names. Give them in `columns`.")
    check_width("The table", len(columns))
    grid = [row.cells[:] for row in rows]
    for number, cells in enumerate(grid, before + 1):
        if len(cells) != len(columns):
            raise InputError(
                f"Row {number} has {len(cells)} cells, and there are {len(columns)} columns. "
                'Give a cell for each, with "" for a missing one.'
            )
    transposed = zip(*grid, strict=True) if grid else [()] * len(columns)
    return pa.RecordBatch.from_arrays(list(map(arrow.from_texts, transposed)), list(columns))


def count_and_digest(table: Table) -> tuple[int, str]:
    """The digest is of the cells, so it does not depend on how they were cut into messages."""
    rows, hashes = 0, [(sha256(), sha256()) for _ in table.header]
    for block in table.blocks():
        rows += len(block.rows)
        for cells, (sizes, contents) in zip(block.columns, hashes, strict=True):
            text = arrow.as_text(cells)
            sizes.update(np.diff(arrow.offsets(text)).astype("<i4").tobytes())
            contents.update(arrow.joined(text))
    columns = sorted(
        (name, sizes.hexdigest(), contents.hexdigest())
        for name, (sizes, contents) in zip(table.header, hashes, strict=True)
    )
    return rows, sha256(json.dumps(columns).encode()).hexdigest()


def _rows_as_parquet(columns: Sequence[str]) -> Path:
    from pyarrow.parquet import ParquetWriter

    path, count, held, held_bytes = Path("table.parquet"), 0, [], 0
    with Path("rows").open("rb") as file, ParquetWriter(path, as_batch(columns, []).schema) as out:
        while size := file.read(4):
            rows = wire.Rows.FromString(file.read(int.from_bytes(size, "little"))).rows
            held.append(as_batch(columns, rows, count))
            count, held_bytes = count + len(rows), held_bytes + held[-1].nbytes
            # A caller may send a row a message, and each group costs space and time.
            if not file.peek(1) or len(held) > 1000 or held_bytes > ROW_GROUP_BYTES:
                out.write_table(pa.Table.from_batches(held))
                held, held_bytes = [], 0
    return path
