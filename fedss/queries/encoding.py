"""From a table's numbers to points: levels become 0/1 columns, and gaps are filled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss import limits
from fedss.arrays import Matrix, Vector, unpack_vector
from fedss.errors import InputError
from fedss.formulas.expression import tamed
from fedss.queries.packing import VECTORS
from fedss.tables.schema import Column
from fedss.v1 import query_pb2


def widths(columns: Sequence[Column]) -> list[int]:
    return [len(column.levels) or 1 for column in columns]


def expand(columns: Sequence[Column], values: Matrix) -> Matrix:
    """A 0/1 column for each level. A missing cell is NaN in all of its columns."""
    if not any(column.levels for column in columns):
        return np.array(values)
    level = np.concatenate([np.arange(len(c.levels)) if c.levels else [-1] for c in columns])
    wide = np.repeat(values, widths(columns), axis=1)
    return np.where((level < 0) | np.isnan(wide), wide, wide == level)


@dataclass(frozen=True, eq=False)
class Encoding:
    """Each vector has an entry for each expanded column."""

    columns: tuple[Column, ...]
    fill: Vector
    low: Vector
    high: Vector
    centre: Vector
    weight: Vector

    def __call__(self, values: Matrix) -> Matrix:
        points = expand(self.columns, values)
        np.copyto(points, self.fill, where=np.isnan(points))
        points.clip(self.low, self.high, out=points)
        points -= self.centre
        points *= self.weight
        return points

    @classmethod
    def from_message(cls, message: query_pb2.Encoding, columns: tuple[Column, ...]) -> Self:
        if (size := sum(widths(columns))) > limits.MAX_ENCODED_COLUMNS:
            raise InputError(f"the features use {size} columns, counting each level")
        vectors = (unpack_vector(getattr(message, name), "the encoding", size) for name in VECTORS)
        return cls(columns, *map(tamed, vectors))
