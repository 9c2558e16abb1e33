"""Integer sums that one person moves by at most UNIT, whatever the rows and the query hold.

A row's vector is a scalar times a direction. Both become integers before anything is added up,
and all sums stay below 2^53, so the doubles that carry them make no rounding error.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.summary.features import grid_step

UNIT = 2**36  # a query's L2 bound, in integer units
MAX_BLOCK_ROWS = 2**53 // UNIT
DIRECTION_BITS = 14
COEFFICIENT_BITS = 26  # 14 + 26 bits, summed over at most 2^13 features


@dataclass(frozen=True)
class Directions:
    """A vector for each row: `steps` × `step`. `length` is at least the L2 norm of `steps`."""

    steps: Matrix
    step: Vector
    length: Vector

    @classmethod
    def rounded(cls, vectors: Matrix) -> Self:
        largest = np.abs(vectors).max(axis=1)
        step = grid_step(largest, DIRECTION_BITS)
        steps = vectors * (1 / step)[:, None]
        np.rint(steps, out=steps)
        steps[~np.isfinite(largest)] = 0
        return cls(steps, step, np.ceil(np.sqrt(np.einsum("ij,ij->i", steps, steps))))

    @classmethod
    def unrounded(cls, vectors: Matrix) -> Self:
        """For studies without noise. Short directions leave the scalars 46 bits."""
        norms = np.linalg.norm(vectors, axis=1)
        step = grid_step(norms, -10)
        return cls(np.nan_to_num(vectors / step[:, None]), step, np.nan_to_num(norms / step))

    def times(self, coefficients: Matrix) -> Matrix:
        """Each row's vector times each row of `coefficients`, with no rounding inside the sums."""
        step = grid_step(np.abs(coefficients).max(axis=1), COEFFICIENT_BITS)
        products: Matrix = np.dot(self.steps, np.rint(coefficients.T / step))
        return products * step * self.step[:, None]


def clipped_sum(scalars: Matrix, directions: Directions, shares: Vector, bound: float) -> Integers:
    """Σ scalar × direction over a block's rows, for each column of `scalars`, in integer units.

    `shares` counts the rows of each row's person. A row gets that share of the bound, so a
    person's vector is the mean of their clipped rows, and its norm is at most UNIT.
    """
    if len(scalars) > MAX_BLOCK_ROWS:
        raise ValueError("the block is too long for its sum to be exact")
    room = np.where(directions.length > 0, directions.length * shares, np.inf)
    most = np.floor(UNIT / room)[:, None]
    wanted = scalars * (directions.step * (UNIT / bound) / shares)[:, None]
    wanted[np.isnan(wanted)] = 0
    # np.dot lets other threads run, which @ does not when its result is small.
    total: Matrix = np.dot(np.rint(wanted).clip(-most, most).T, directions.steps)
    return np.rint(total).astype(np.int64).ravel()
