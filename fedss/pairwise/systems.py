"""Choose how a set of labels is solved, and predict from the solution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.pairwise.complete import Complete
from fedss.pairwise.gram import Gram
from fedss.pairwise.iterative import Listed, has_few_gaps
from fedss.pairwise.labels import Labels, PairList
from fedss.pairwise.products import blocks, row_products
from fedss.pairwise.sides import Side

BLOCK_DOUBLES = 2**23


class System:
    """The linear system of one set of labels, ready to be solved for any ridge."""

    def __init__(self, left: Gram, right: Gram, labels: Labels, sign: int, center: bool) -> None:
        self._shape, self._sign = (len(left), len(right)), sign
        self._kept: tuple[Integers, Integers] | None = None
        self._copies = 1.0  # how much more the solver's loss weighs than the labels' own
        self.solver: Complete | Listed
        if isinstance(labels, PairList):
            self.solver = self._for_list(left, right, labels, center)
        else:
            self.solver = Complete(left, right, labels, sign, center)
        self.mean = self.solver.mean

    def solve(self, ridge: float, tolerance: float) -> Any:
        """The left × right coefficients, as an array or a sparse array."""
        coefficients = self.solver.solve(ridge * self._copies, tolerance)
        if self._sign:  # exactly so, whatever the rounding
            coefficients = (coefficients + self._sign * coefficients.T) / 2
        if self._kept is None:
            return coefficients
        whole = np.zeros(self._shape)
        whole[np.ix_(*self._kept)] = coefficients
        return whole

    def _for_list(
        self, left: Gram, right: Gram, pairs: PairList, center: bool
    ) -> Complete | Listed:
        mean = float(pairs.values.mean()) if center else 0.0
        if self._sign:
            pairs, self._copies = pairs.mirrored(self._sign), 2.0
        pairs, counts = pairs.merged()
        compact, rows, columns = pairs.compacted()
        shape = len(rows), len(columns)
        if not has_few_gaps(counts, shape):
            return Listed(left, right, pairs, counts, mean)
        # A fold that holds out objects leaves a smaller matrix, with few gaps or none.
        self._kept = rows, columns
        left, right = left.subset(rows), right.subset(columns)
        right = left if self._sign else right
        if len(pairs) < shape[0] * shape[1]:
            return Listed(left, right, compact, counts, mean)
        self._copies /= counts[0]
        return Complete(left, right, compact.values.reshape(shape), 0, center)


@dataclass(frozen=True)
class PairFunction:
    """F(x, u) = mean + Σ c_st K(x, x_s) G(u, u_t), equation (2.5)."""

    left: Side
    right: Side
    coefficients: Any
    mean: float

    def matrix(self, left: Matrix, right: Matrix) -> Matrix:
        k, g, c = self.left.compare(left), self.right.compare(right), self.coefficients
        out: Matrix = (k @ c) @ g.T if len(k) <= len(g) else k @ (c @ g.T)
        out += self.mean
        return out

    def at(self, left: Matrix, right: Matrix, rows: Integers, columns: Integers) -> Vector:
        """Listed pairs, a block of objects at a time so that memory stays bounded."""
        out, size = np.empty(len(rows)), BLOCK_DOUBLES // max(self.coefficients.shape)
        for named, places, within in _groups(rows, size):
            half = self.left.compare(left[named]) @ self.coefficients
            for partners, inner, which in _groups(columns[places], size):
                g = self.right.compare(right[partners])
                out[places[inner]] = row_products(half, g, within[inner], which)
        return out + self.mean


def _groups(indices: Integers, size: int) -> list[tuple[Integers, Integers, Integers]]:
    """For each `size` distinct objects: those, their places in `indices`, and which is where."""
    present = np.bincount(indices) > 0
    named, which = np.flatnonzero(present), (np.cumsum(present) - 1)[indices]
    found = []
    for part in blocks(len(named), size):
        places = np.flatnonzero((which >= part.start) & (which < part.stop))
        found.append((named[part], places, which[places] - part.start))
    return found
