"""Bags as a stream of blocks, so that arrays and files go through the same code."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fedss.arrays import Integers, Matrix, Vector, dense
from fedss.errors import InputError

MAX_BAGS = 200_000
MAX_COLUMNS = 1_000
MAX_MAGNITUDE = 1e100  # squares and their sums stay finite
BLOCK_POINTS = 2**16
SHARD_POINTS = 2**19
NEVER_LABELED = np.nan, np.inf  # as a bag's labels: any label from elsewhere then clashes


@dataclass(frozen=True)
class PointBlock:
    """Some points of some bags. A bag may go on in other blocks, and may have no point here."""

    names: Sequence[str]
    points: Matrix
    owners: Integers  # for each point, its bag's place in `names`; ascending
    labels: Matrix  # for each bag, the least and the greatest label seen; NaN for none
    skipped: int = 0  # rows that were left out for an empty cell

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.owners, minlength=len(self.names))


class Shard(Protocol):
    """What one task reads. It is sent to a worker, and may be read more than once."""

    @property
    def path(self) -> str | None:
        """The file that the worker must have, if any."""

    def blocks(self) -> Iterator[PointBlock]: ...


@dataclass(frozen=True)
class ArrayShard:
    """Bags in memory, named by their place in the caller's list."""

    bags: Sequence[Matrix]
    labels: Vector
    first: int = 0
    path: None = None

    def blocks(self) -> Iterator[PointBlock]:
        for run in _runs(self.bags, BLOCK_POINTS):
            names = [str(self.first + place) for place in range(run.start, run.stop)]
            points, owners = stacked(self.bags[run])
            labels = np.column_stack([self.labels[run]] * 2)
            for start in range(0, len(points), BLOCK_POINTS):
                at = slice(start, start + BLOCK_POINTS)
                yield PointBlock(names, points[at].astype(float, copy=False), owners[at], labels)


class BagIndex:
    """Numbers the bags in their order of first appearance."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.places = {name: place for place, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.places)

    @property
    def names(self) -> list[str]:
        return list(self.places)

    def add(self, names: Iterable[str]) -> Integers:
        places = [self.places.setdefault(name, len(self.places)) for name in names]
        if len(self) > MAX_BAGS:
            raise InputError(
                f"There are more than {MAX_BAGS:,} bags, which is the limit. "
                "Check that the bag column names groups of rows, or take fewer bags at once."
            )
        return np.array(places, dtype=np.int64)


def grown(array: Any, rows: int, fill: float = 0) -> Any:
    """The array with at least this many rows. It doubles, so that growing stays linear."""
    if rows <= len(array):
        return array
    larger = np.full(
        (max(rows, min(2 * len(array), MAX_BAGS)), *array.shape[1:]), fill, array.dtype
    )
    larger[: len(array)] = array
    return larger


def stacked(bags: Sequence[Matrix]) -> tuple[Matrix, Integers]:
    """All points, and the place of each one's bag."""
    points = bags[0] if len(bags) == 1 else np.concatenate(bags)
    return points, np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])


def array_shards(bags: Sequence[Matrix], labels: Vector) -> list[Shard]:
    return [ArrayShard(bags[run], labels[run], run.start) for run in _runs(bags, SHARD_POINTS)]


def checked_bags(bags: Iterable[Any], columns: int | None = None) -> list[Matrix]:
    """The caller's bags as matrices of equal width. A vector is a bag with one column."""
    found = []
    for place, given in enumerate(bags):
        bag = _as_matrix(given, place)
        columns = columns or bag.shape[1]
        if bag.shape[1] != columns:
            raise InputError(
                f"Bag {place} has {bag.shape[1]} columns where {columns} are expected. "
                "Give every bag the same columns, with a row per point."
            )
        if not -MAX_MAGNITUDE < float(bag.min()) <= float(bag.max()) < MAX_MAGNITUDE:
            raise InputError(
                f"Bag {place} holds NaN or a value beyond ±{MAX_MAGNITUDE:g}. Drop those points."
            )
        found.append(bag)
    if not found:
        raise InputError("There are no bags. Give a list of arrays, each with a row per point.")
    return found


def _as_matrix(given: Any, place: int) -> Matrix:
    try:
        bag = np.asarray(dense(given))
        bag = bag if bag.dtype.kind in "fiu" else bag.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"Bag {place} is not an array of numbers. Convert it first.") from None
    if bag.ndim not in (1, 2) or not bag.size or bag.size // len(bag) > MAX_COLUMNS:
        raise InputError(
            f"Bag {place} has shape {bag.shape}. "
            f"Give a row per point, at least one, and 1 to {MAX_COLUMNS:,} columns."
        )
    return bag.reshape(len(bag), -1)


def _runs(bags: Sequence[Matrix], points: int) -> Iterator[slice]:
    """Runs of whole bags with at most this many points, or of one larger bag."""
    start = held = 0
    for place, bag in enumerate(bags):
        if held and held + len(bag) > points:
            yield slice(start, place)
            start, held = place, 0
        held += len(bag)
    yield slice(start, len(bags))
