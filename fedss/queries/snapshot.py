"""A query's clipped sums over a snapshot, in flat memory."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.formulas.expression import Block
from fedss.privacy.clipping import Directions, People
from fedss.queries import footprint
from fedss.queries.features import Features
from fedss.queries.query import Query
from fedss.queries.records import HEADER, START, Records, read_records, record_type
from fedss.threads import threaded

MAX_ROWS_IN_BLOCK = 2**16  # below clipping.MAX_BLOCK_PEOPLE
PERSON_NUMBERS = 2**25  # 256 MiB
IN_MEMORY_BYTES = 2**24
DAMAGED = "The snapshot {} is damaged, or from a newer fedss. Delete it, to read the table again."


@dataclass
class Snapshot:
    """Answers queries from a written snapshot. It keeps the latest features, as integers."""

    file: IO[bytes]
    columns: int
    noisy: bool
    scratch: str | None = None
    stretch: int = 0  # it answers for the people in this one
    stretches: int = 1  # of so many about equal parts, one for each process

    def __post_init__(self) -> None:
        file, self._record, self._cached = self.file, record_type(self.columns), b""
        self._stop, rest = divmod(file.seek(0, os.SEEK_END) - START, self._record.itemsize)
        file.seek(0)
        if file.read(len(HEADER)) != HEADER or rest or (rows := self._stop) < 0:
            raise InputError(DAMAGED.format(file.name))
        self._grouped = any(file.read(START - len(HEADER)))
        ends = [rows * at // self.stretches for at in (self.stretch, self.stretch + 1)]
        if self._grouped:  # each moves back to its person's first row
            ends = [int(self._read(at, 1)["person"][0]) if at < rows else at for at in ends]
        self._start, self._stop = ends
        self._cache = SpooledTemporaryFile(IN_MEMORY_BYTES, dir=self.scratch)  # noqa: SIM115

    def close(self) -> None:
        self._cache.close()
        self.file.close()

    def sums(self, query: Query) -> Integers:
        """The exact sums that the query asks for. These must be noised before they leave."""
        if query.features is not None and query.features.hash != self._cached:
            self._store(query.features)

        @np.errstate(all="ignore")  # a bad operation gives a missing value
        def work(stored: tuple[Records, Records | None]) -> Integers:
            (rows, known), features = stored, None
            if known is not None:
                steps = known["steps"].astype(float)
                features = Directions(steps, known["step"], known["length"], self.noisy)
            starts = np.diff(rows["person"], prepend=-1).nonzero()[0] if self._grouped else None
            people, uses = People(starts, 1.0 * rows["sharing"]), footprint.node_uses(query).copy()
            block = Block(rows["values"], rows["kept"], people, self.noisy, features, uses)
            block.narrow(query.where)
            sums = [part.statistic.total(block, part.bound).ravel() for part in query.parts]
            return np.rint(np.concatenate(sums)).astype(np.int64)

        sums = threaded(work, self._whole_people(query), alone=self.stretches > 1)
        return sum(sums, np.zeros(query.size, np.int64))

    def _store(self, features: Features) -> None:
        @np.errstate(all="ignore")
        def work(rows: Records) -> Records:
            values = features(rows["values"][:, features.places])
            found = Directions.of(values, not features.unrounded)
            known = np.empty(len(rows), _feature_type(features))
            known["steps"], known["step"], known["length"] = found.steps, found.step, found.length
            return known

        self._cached, height = b"", footprint.feature_height(features, self.columns)
        self._cache.truncate(self._cache.seek(0))
        blocks = (self._read(at, height) for at in range(self._start, self._stop, height))
        for known in threaded(work, blocks, alone=self.stretches > 1):
            self._cache.write(known.data)
        self._cached = features.hash

    def _whole_people(self, query: Query) -> Iterator[tuple[Records, Records | None]]:
        """With their features. Clipping a person block by block would let them count in each.

        Running out of memory would tell of a person with very many rows. So, with noise, those
        past PERSON_NUMBERS are left out, and each stands alone.
        """
        most = PERSON_NUMBERS // (self._record.itemsize // 8 + footprint.all_numbers(query))
        height = min(MAX_ROWS_IN_BLOCK, footprint.block_height(query, self.columns))
        start, waiting, known = self._start, 0, None
        while start < self._stop:
            rows, waiting = self._read(start, waiting + height), 0
            if self._grouped:
                places, person = start + np.arange(len(rows)), rows["person"]
                late = (places - person >= most) & self.noisy
                rows["kept"][late], person[late] = 0, places[late]
                waiting = int((person == person[-1]).sum()) * (start + len(rows) < self._stop)
            if whole := len(rows) - waiting:
                if query.features:
                    kind, before = _feature_type(query.features), start - self._start
                    known = next(read_records(self._cache, before * kind.itemsize, kind, whole))
                yield rows[:whole], known
            start += whole

    def _read(self, start: int, most: int) -> Records:
        count, place = min(most, self._stop - start), START + start * self._record.itemsize
        rows = next(read_records(self.file, place, self._record, count), None)
        if rows is None or len(rows) < count:
            raise InputError(DAMAGED.format(self.file.name))
        return rows


def _feature_type(features: Features) -> np.dtype[np.void]:
    steps = ("steps", "f8" if features.unrounded else "i2", (len(features),))
    return np.dtype([("step", "f8"), ("length", "f8"), steps], align=True)
