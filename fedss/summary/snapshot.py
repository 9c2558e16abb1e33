"""A site's rows as numbers in a private file, and their clipped sums, in flat memory."""

import os
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fedss import limits
from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.privacy.clipping import Directions, clipped_sum
from fedss.summary.encoding import widths
from fedss.summary.features import Features
from fedss.summary.query import Query
from fedss.summary.statistics import Block
from fedss.tables.schema import Schema
from fedss.threads import threaded

if TYPE_CHECKING:
    from fedss.tables.rows import Rows

HEADER = b"fedss snapshot 1"  # the format's version; records follow
BLOCK_NUMBERS = 2**20
MAX_ROWS_IN_BLOCK = 2**14
IN_MEMORY_BYTES = 2**24

Records = NDArray[np.void]


def write_snapshot(file: IO[bytes], schema: Schema, blocks: "Iterable[Rows]") -> None:
    """Identifiers are not kept: a record says only how many rows its person has."""
    file.write(HEADER)
    persons, count = [], 0
    for rows in blocks:
        records = np.ones(len(rows.outcome), _row_type(schema))
        records["values"], records["outcome"] = rows.values, rows.outcome
        file.write(records.data)
        persons += [rows.persons] if schema.person else []
        if (count := count + len(records)) > limits.MAX_PEOPLE:
            raise InputError(f"The file has over {limits.MAX_PEOPLE:,} rows. Use a sample of it.")
    if persons:
        shares, done = _shares(persons), 0
        for records in _read(file, len(HEADER), _row_type(schema), MAX_ROWS_IN_BLOCK):
            records["shares"] = shares[done : done + len(records)]
            file.seek(len(HEADER) + done * records.itemsize)
            file.write(records.data)
            done += len(records)


class Snapshot:
    """Answers queries from a written snapshot. It keeps the latest features, as integers."""

    def __init__(self, file: IO[bytes], schema: Schema, scratch: str | None = None) -> None:
        size = file.seek(0, os.SEEK_END) - len(HEADER)
        file.seek(0)
        if file.read(len(HEADER)) != HEADER or size % _row_type(schema).itemsize:
            raise InputError(
                f"The snapshot {file.name} is damaged, or is from a newer fedss. "
                "Delete it, and the table will be read again."
            )
        self._file, self._schema = file, schema
        self._cache = SpooledTemporaryFile(IN_MEMORY_BYTES, dir=scratch)  # noqa: SIM115
        self._cached: Features | None = None

    def close(self) -> None:
        self._cache.close()
        self._file.close()

    def sums(self, query: Query) -> Integers:
        """The exact sums that the query asks for. These must be noised before they leave."""
        features = query.features
        fresh = features is not None and features is not self._cached
        if fresh:
            self._cached = None
            self._cache.seek(0)
            self._cache.truncate()

        def work(stored: tuple[Records, Records | None]) -> tuple[Integers, Records | None]:
            rows, known = stored
            with np.errstate(all="ignore"):  # a hostile query may overflow, and is clipped anyway
                directions = _directions(rows, features, known)
                block = Block(rows["values"], rows["outcome"], rows["shares"], directions)
                sums = [
                    clipped_sum(*p.statistic(block), block.shares, p.bound) for p in query.parts
                ]
            keep = _as_records(directions, features) if fresh and features is not None else None
            return np.concatenate(sums), keep

        total = np.zeros(query.size, np.int64)
        for sums, keep in threaded(work, self._blocks(query)):
            total += sums
            if keep is not None:
                self._cache.write(keep.data)
        if fresh:
            self._cached = features
        return total

    def _blocks(self, query: Query) -> Iterator[tuple[Records, Records | None]]:
        features = query.features
        sizes = [max(part.statistic.size) for part in query.parts]
        widest = max(sum(widths(self._schema.predictors)), len(features or ()), *sizes)
        height = min(MAX_ROWS_IN_BLOCK, 1 + BLOCK_NUMBERS // widest)
        rows = _read(self._file, len(HEADER), _row_type(self._schema), height)
        if features is None or features is not self._cached:
            return ((block, None) for block in rows)
        return zip(rows, _read(self._cache, 0, _feature_type(features), height), strict=True)


def _directions(rows: Records, features: Features | None, known: Records | None) -> Directions:
    if known is not None:
        return Directions(known["steps"].astype(float), known["step"], known["length"])
    if features is None:
        return Directions(np.empty((len(rows), 0)), np.ones(len(rows)), np.zeros(len(rows)))
    form = Directions.unrounded if features.unrounded else Directions.rounded
    return form(features(rows["values"]))


def _as_records(directions: Directions, features: Features) -> Records:
    records = np.empty(len(directions.step), _feature_type(features))
    for name, values in vars(directions).items():
        records[name] = values
    return records


def _row_type(schema: Schema) -> np.dtype[np.void]:
    values = ("values", "<f8", (len(schema.predictors),))
    return np.dtype([values, ("outcome", "<f8"), ("shares", "<f8")])


def _feature_type(features: Features) -> np.dtype[np.void]:
    steps = ("steps", "f8" if features.unrounded else "i2", (len(features),))
    return np.dtype([("step", "f8"), ("length", "f8"), steps], align=True)


def _read(file: Any, start: int, record: np.dtype[np.void], height: int) -> Iterator[Records]:
    file.seek(start)
    while size := file.readinto(buffer := np.empty(height * record.itemsize, np.uint8)):
        yield buffer[:size].view(record)


def _shares(persons: list[Any]) -> Integers:
    import pyarrow as pa

    chunks = pa.chunked_array(persons).dictionary_encode().chunks
    codes: Integers = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks])
    shares: Integers = np.bincount(codes)[codes]
    return shares
