"""The two statistics that a site computes. Each is a sum over people of a clipped matrix.

A row adds nothing where any of its numbers is missing, or where it is left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.formulas.building import ONE
from fedss.formulas.expression import Block, Node, row_numbers, tamed
from fedss.limits import MAX_WORDS
from fedss.privacy.clipping import Directions, People, clipped


@dataclass(frozen=True, eq=False)
class Products:
    """Σ left ⊗ right. A residual and a design row give a score; two design rows, a curvature.

    Where `left` is one number, the length of a person's sum is clipped; otherwise, the sum of the
    lengths of that person's rows. A row's length is |left| × |right|.
    """

    left: Node
    right: Node = ONE

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.width, self.right.width

    def total(self, block: Block, bound: float) -> Matrix:
        people, kept = block.people, block.kept
        left, right = block.directions(self.left), block.directions(self.right)
        if people.starts is not None and self.left.width == 1:
            factor = tamed(block[self.left][:, 0] * right.step * kept)
            sums = people.sums(factor, right.steps, right.length)
            people = People(None, kept := np.ones(len(sums)))
            left, right = (Directions.of(x, block.rounded) for x in (kept[:, None], sums))
        block.used(self.left, self.right)
        integers = clipped(left, right.step * kept, right.length, people, bound)
        steps = np.broadcast_to(right.steps, (len(kept), self.right.width))
        return np.asarray(np.dot(integers.T, steps))  # unlike @, it lets other threads run


@dataclass(frozen=True, eq=False)
class Cells:
    """For each of `groups`: Σ value × the row of `matrix` that belongs to a row's cell.

    `index` is group × cells + cell. With no matrix, it is a histogram of `value` over the cells.
    What is clipped is the sum of the lengths of a person's rows.
    """

    index: Node
    cells: int
    groups: int = 1
    value: Node = ONE
    matrix: Matrix | None = None

    def __post_init__(self) -> None:
        rows = self.cells if self.matrix is None else len(self.matrix)
        size = self.groups * self.cells * self.index.width * self.value.width
        if rows != self.cells or not 0 < size == self.groups * self.cells <= MAX_WORDS:
            raise InputError("its cells do not fit their index, value or matrix, or are too many")

    @property
    def shape(self) -> tuple[int, int]:
        return self.groups, self.cells if self.matrix is None else self.matrix.shape[1]

    def total(self, block: Block, bound: float) -> Matrix:
        places, outside = row_numbers(block.whole(self.index)[:, 0], self.groups * self.cells)
        step, length = block.kept + outside, np.ones(1)
        if rows := None if self.matrix is None else self._directions[block.rounded]:
            step *= np.tile(rows.step, self.groups)[places]
            length = np.tile(rows.length, self.groups)[places]
        integers = clipped(block.directions(self.value), step, length, block.people, bound)
        block.used(self.index, self.value)
        sums = np.bincount(places, integers[:, 0], self.groups * self.cells)
        total = sums.reshape(self.groups, self.cells).astype(float)
        return np.dot(total, rows.steps) if rows else total

    @cached_property
    def _directions(self) -> dict[bool, Directions]:
        return {grid: Directions.of(np.asarray(self.matrix), grid) for grid in (False, True)}


Statistic = Products | Cells
