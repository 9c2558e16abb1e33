"""Products with K ⊗ G at listed pairs, by the identity (K ⊗ G) vec(C) = vec(K C G)."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.threads import threaded

DENSE_ABOVE = 0.05  # the share of listed cells at which whole matrix products win
CACHE_DOUBLES = 2**15
BAND = 64  # columns of a Gram matrix that stay in cache while all pairs pass over them
THREADS_ABOVE = 2**25  # multiplications


class Cells:
    """Distinct cells of a matrix, in row order, with dense or sparse products by their density."""

    def __init__(self, rows: Integers, columns: Integers, shape: tuple[int, int]) -> None:
        self.rows, self.columns, self.shape = rows, columns, shape
        self.dense = len(rows) > DENSE_ABOVE * shape[0] * shape[1]
        self._flat = rows * shape[1] + columns
        self._starts = np.searchsorted(rows, np.arange(shape[0] + 1))

    def __len__(self) -> int:
        return len(self.rows)

    def matrix(self, values: Vector) -> Any:
        """The values in their cells and zero elsewhere: an array, or a sparse array."""
        if self.dense:
            out = np.zeros(self.shape, values.dtype)
            out.ravel()[self._flat] = values
            return out
        from scipy.sparse import csr_array

        return csr_array((values, self.columns, self._starts), self.shape)

    def of_product(self, left: Matrix, right: Matrix) -> Vector:
        """These cells of left @ right.T."""
        return row_products(left, right, self.rows, self.columns)


class KroneckerProduct:
    """Multiplies by the rows and columns of K ⊗ G that belong to the cells, in their precision."""

    def __init__(self, left: Any, right: Any, cells: Cells) -> None:
        self._left, self._right, self._cells = left, right, cells

    def __call__(self, values: Vector) -> Vector:
        matrix = self._cells.matrix(values.astype(self._left.dtype, copy=False))
        if self._cells.dense:
            return self._cells.of_product(self._left @ matrix, self._right)
        out = np.empty(len(values))

        def band(start: int) -> None:
            """The cells in a band of columns: rows of K times those columns of C G."""
            half = (matrix @ self._right[start : start + BAND].T).T.copy()
            for column, (places, rows) in zip(half, self._by_column[start:], strict=False):
                out[places] = self._left.take(rows, axis=0) @ column

        spread: Any = threaded if len(values) * sum(matrix.shape) > THREADS_ABOVE else map
        list(spread(band, range(0, len(self._right), BAND)))
        return out

    @cached_property
    def _by_column(self) -> list[tuple[Integers, Integers]]:
        order = np.argsort(self._cells.columns, kind="stable")
        ends = np.searchsorted(self._cells.columns[order], np.arange(1, len(self._right)))
        return [(places, self._cells.rows[places]) for places in np.split(order, ends)]


def row_products(left: Matrix, right: Matrix, rows: Integers, columns: Integers) -> Vector:
    """left[i] · right[j] for each listed (i, j)."""
    if len(rows) > DENSE_ABOVE * len(left) * len(right):
        return np.asarray((left @ right.T).take(rows * len(right) + columns))
    out = np.empty(len(rows))
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    for part in blocks(len(rows), CACHE_DOUBLES // left.shape[1]):
        np.vecdot(left.take(rows[part], axis=0), right.take(columns[part], axis=0), out=out[part])
    return out


def blocks(count: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))
