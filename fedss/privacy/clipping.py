"""Integer sums that one person moves by at most UNIT, whatever the rows and the query hold.

A row's part is a product of two vectors. Both become integers before anything is added up, and all
sums stay below 2^53, so the doubles that carry them make no rounding error. That matters: the
rounding of a floating-point sum depends on a row's place, and so on who else is in the file.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.arrays import Integers, Matrix, Vector, run_sums

UNIT = 2**36  # a query's L2 bound, in integer units
MAX_BLOCK_PEOPLE = 2**53 // UNIT
DIRECTION_BITS = 14
COEFFICIENT_BITS = 26  # 14 + 26 bits, summed over at most 2^13 columns
PERSON_BITS = 32  # summed over fewer than 2^21 rows


@dataclass(frozen=True)
class Directions:
    """A vector for each row: `steps` × `step`. `length` is at least the L2 norm of `steps`.

    A row with a missing entry has a `step` of NaN. Only a study without noise is not `rounded`.
    """

    steps: Matrix
    step: Vector
    length: Vector
    rounded: bool

    @classmethod
    def of(cls, vectors: Matrix, rounded: bool) -> Self:
        if not rounded:
            length = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
            whole = vectors if np.isfinite(length).all() else np.nan_to_num(vectors)
            return cls(whole, 1 + 0 * length, length, rounded)
        largest = np.abs(vectors).max(axis=1)
        step = grid_step(largest, DIRECTION_BITS) + 0 * largest
        steps = vectors * (1 / step)[:, None]
        steps[...] = np.rint(steps, out=steps).astype(np.int16)  # NaN to a number, no matter which
        return cls(steps, step, np.ceil(np.sqrt(np.einsum("ij,ij->i", steps, steps))), rounded)

    def times(self, matrix: Matrix) -> Matrix:
        """Each row's vector times a public matrix."""
        step = grid_step(np.abs(matrix).max(axis=0), COEFFICIENT_BITS)
        matrix = np.rint(matrix / step) * step if self.rounded else matrix
        return np.asarray(np.dot(matrix.T, self.steps.T) * self.step).T


@dataclass(frozen=True)
class People:
    """Whose each row of a block is. A person's rows stand together, and all in one block."""

    starts: Integers | None  # each person's first row; None where each row is a person
    # 1; but a snapshot of format 1 knows only how many rows a person has, and they share a bound.
    sharing: Vector

    def sums(self, factor: Vector, vectors: Matrix, largest: Vector) -> Matrix:
        """Each person's Σ factor × vector. No entry passes `largest`, and a missing factor is 0."""
        assert self.starts is not None
        sizes = np.fmax(np.abs(factor) * largest, 0)
        step = grid_step(np.maximum.reduceat(sizes, self.starts), PERSON_BITS)
        scaled = vectors * np.nan_to_num(factor / self.spread(step))[:, None]
        return run_sums(np.rint(scaled, out=scaled), self.starts) * step[:, None]

    def spread(self, each: Matrix) -> Matrix:
        """From a row for each person, to that person's every row."""
        assert self.starts is not None
        return np.repeat(each, np.diff(self.starts, append=len(self.sharing)), axis=0)


def clipped(left: Directions, step: Vector, length: Vector, people: People, bound: float) -> Matrix:
    """Integers S for each row, which stand for its `left` times `step`, in units of bound / UNIT.

    Each is to multiply a direction no longer than `length`. Over one person's rows, the lengths of
    those products add up to less than UNIT, and so does the length of their sum.
    """
    room, size = (UNIT - 1) / people.sharing, left.length * length  # the 1 covers all rounding here
    wanted = left.step * step * (UNIT / bound) / people.sharing
    scale = np.fmin(np.fmax(wanted, 0), room / np.fmax(size, 2.0**-300))  # missing: 0
    if people.starts is not None:
        taken = np.add.reduceat(np.ceil(np.fmax(scale * size, 0)).astype(np.int64), people.starts)
        scale *= np.minimum(1, room / np.maximum(people.spread(taken), 1))
    scaled: Matrix = left.steps * scale[:, None]
    return np.trunc(scaled, out=scaled) if left.rounded else scaled


def grid_step(largest: Matrix | float, bits: int) -> Matrix:
    """The power of two of which `largest` is just under 2^bits multiples, far from underflow."""
    step: Matrix = np.ldexp(1.0, np.maximum(np.frexp(largest)[1], -300) - bits)
    return step
