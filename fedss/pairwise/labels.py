"""The labelled pairs, as a whole matrix or as a list."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedss.arrays import Integers, Matrix, Vector
from fedss.errors import InputError
from fedss.pairwise import checks


@dataclass(frozen=True)
class PairList:
    rows: Integers
    columns: Integers
    values: Vector

    def __len__(self) -> int:
        return len(self.values)

    def where(self, kept: NDArray[np.bool_]) -> "PairList":
        return PairList(self.rows[kept], self.columns[kept], self.values[kept])

    def less(self, values: Vector) -> "PairList":
        return PairList(self.rows, self.columns, self.values - values)

    def joined(self, other: "PairList") -> "PairList":
        return PairList(*map(np.append, vars(self).values(), vars(other).values()))

    def mirrored(self, sign: int) -> "PairList":
        """Kernels (2.11) and (2.12) give the plain kernel's fit to each pair in both orders."""
        return self.joined(PairList(self.columns, self.rows, sign * self.values))

    def merged(self) -> tuple["PairList", Vector]:
        """Each distinct pair with its mean label, in row order, and how often it came."""
        width = self.columns.max() + 1
        cells, which = np.unique(self.rows * width + self.columns, return_inverse=True)
        counts = np.bincount(which).astype(float)
        means = np.bincount(which, self.values) / counts
        return PairList(cells // width, cells % width, means), counts

    def compacted(self, one_set: bool = False) -> tuple["PairList", Integers, Integers]:
        """The list renumbered over the objects that it names, and those objects."""
        left, right = (np.flatnonzero(np.bincount(side)) for side in (self.rows, self.columns))
        if one_set:
            left = right = np.union1d(left, right)
        rows, columns = _places(left)[self.rows], _places(right)[self.columns]
        return PairList(rows, columns, self.values), left, right


Labels = Matrix | PairList


def as_list(labels: Labels) -> PairList:
    if isinstance(labels, PairList):
        return labels
    rows, columns = np.indices(labels.shape).reshape(2, -1)
    return PairList(rows, columns, labels.ravel())


def read_labels(
    y: Any, pairs: Any, shape: tuple[int, int], one_set: bool
) -> tuple[Labels, Integers, Integers]:
    """The labels over the objects that have any, and those objects on each side."""
    hint = f"Give the whole {shape[0]} × {shape[1]} matrix, or a vector together with pairs."
    values = checks.numbers(y, "y", 2 if pairs is None else 1, hint)
    if pairs is None:
        if values.shape != shape:
            raise InputError(f"y has shape {values.shape}. {hint}")
        return values, np.arange(shape[0]), np.arange(shape[1])
    rows, columns = checks.pair_indices(pairs, shape)
    if len(rows) != len(values) or not len(rows):
        raise InputError(
            f"y has {len(values)} labels for {len(rows)} pairs. Give some pairs, and a label each."
        )
    listed, left, right = PairList(rows, columns, values).compacted(one_set)
    if len(listed) == len(left) * len(right):
        matrix = np.full((len(left), len(right)), np.nan)
        matrix[listed.rows, listed.columns] = values
        if not np.isnan(matrix).any():
            return matrix, left, right
    return listed, left, right


def _places(kept: Integers) -> Integers:
    places = np.zeros(kept[-1] + 1, np.int64)
    places[kept] = np.arange(len(kept))
    return places
