"""A query's clipped sums over a snapshot, in flat memory."""

import os
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.formulas.expression import Block
from fedss.privacy.clipping import Directions, People
from fedss.queries.features import Features
from fedss.queries.query import Query
from fedss.queries.records import HEADER, START, Records, read_records, record_type
from fedss.queries.writing import query_nodes
from fedss.threads import threaded

BLOCK_NUMBERS = 2**22  # with fewer, threads wait on each other; features fit caches at half
MAX_ROWS_IN_BLOCK = 2**16  # below clipping.MAX_BLOCK_PEOPLE
PERSON_NUMBERS = 2**25  # 256 MiB
IN_MEMORY_BYTES = 2**24


class Snapshot:
    """Answers queries from a written snapshot. It keeps the latest features, as integers."""

    def __init__(
        self, file: IO[bytes], columns: int, *, noisy: bool, scratch: str | None = None
    ) -> None:
        self._file, self._record, self._rounded = file, record_type(columns), noisy
        self._rows, rest = divmod(file.seek(0, os.SEEK_END) - START, self._record.itemsize)
        file.seek(0)
        if file.read(len(HEADER)) != HEADER or rest or self._rows < 0:
            raise self._damaged()
        self._grouped = any(file.read(START - len(HEADER)))
        self._cache = SpooledTemporaryFile(IN_MEMORY_BYTES, dir=scratch)  # noqa: SIM115
        self._cached: Features | None = None

    def close(self) -> None:
        self._cache.close()
        self._file.close()

    def sums(self, query: Query) -> Integers:
        """The exact sums that the query asks for. These must be noised before they leave."""
        features = query.features
        if fresh := features is not None and features is not self._cached:
            self._cached = None
            self._cache.truncate(self._cache.seek(0))

        def work(stored: tuple[Records, Records | None]) -> tuple[Integers, Records | None]:
            rows, known = stored
            with np.errstate(all="ignore"):  # a bad operation gives a missing value
                block, known = self._block(rows, features, known)
                block.narrow(query.where)
                sums = [part.statistic.total(block, part.bound).ravel() for part in query.parts]
            return np.rint(np.concatenate(sums)).astype(np.int64), known

        total = np.zeros(query.size, np.int64)
        for sums, known in threaded(work, self._stored(query, fresh)):
            total += sums
            if fresh and known is not None:
                self._cache.write(known.data)
        self._cached = features if fresh else self._cached
        return total

    def _block(
        self, rows: Records, features: Features | None, known: Records | None
    ) -> tuple[Block, Records | None]:
        firsts = np.diff(rows["person"], prepend=-1) if self._grouped else None
        people = People(None if firsts is None else firsts.nonzero()[0], 1.0 * rows["sharing"])
        found = None
        if known is None and features is not None:
            values = features(rows["values"][:, features.places])
            found = Directions.of(values, not features.unrounded)
            known = np.empty(len(rows), _feature_type(features))
            known["steps"], known["step"], known["length"] = found.steps, found.step, found.length
        if known is not None:
            found = Directions(1.0 * known["steps"], known["step"], known["length"], self._rounded)
        return Block(rows["values"], rows["kept"], people, self._rounded, found), known

    def _stored(self, query: Query, fresh: bool) -> Iterator[tuple[Records, Records | None]]:
        features, done = query.features, 0
        width = self._record.itemsize // 8 + sum(node.width for node in query_nodes(query))
        width += 0 if features is None else len(features) + len(features.encoding.fill)
        for rows in self._whole_people(width, BLOCK_NUMBERS // (1 if features is None else 2)):
            known = None
            if features is not None and not fresh:
                record = _feature_type(features)
                known = next(read_records(self._cache, done * record.itemsize, record, len(rows)))
            done += len(rows)
            yield rows, known
        if done != self._rows:
            raise self._damaged()

    def _whole_people(self, width: int, numbers: int) -> Iterator[Records]:
        """Clipping a person block by block would let them count once in each.

        Running out of memory would tell of a person with very many rows. So, with noise, those
        past PERSON_NUMBERS are left out, and each stands alone.
        """
        height = min(MAX_ROWS_IN_BLOCK, 1 + numbers // width)
        waiting = np.empty(0, self._record)
        for number, rows in enumerate(read_records(self._file, START, self._record, height)):
            if self._grouped and len(rows):
                places = number * height + np.arange(len(rows))
                late = (places - rows["person"] >= PERSON_NUMBERS // width) & self._rounded
                rows["kept"][late], rows["person"][late] = 0, places[late]
                rows = np.concatenate([waiting, rows])
                rows, waiting = np.split(rows, [np.argmax(rows["person"] == rows["person"][-1])])
            if len(rows):
                yield rows
        if len(waiting):
            yield waiting

    def _damaged(self) -> InputError:
        return InputError(
            f"The snapshot {self._file.name} is damaged, or is from a newer fedss. "
            "Delete it, and the table will be read again."
        )


def _feature_type(features: Features) -> np.dtype[np.void]:
    steps = ("steps", "f8" if features.unrounded else "i2", (len(features),))
    return np.dtype([("step", "f8"), ("length", "f8"), steps], align=True)
