"""A preconditioner for pair lists, from the largest eigenvalues of K ⊗ G."""

import math
from collections.abc import Callable

import numpy as np

from fedss.arrays import Vector
from fedss.pairwise.gram import Gram
from fedss.pairwise.products import Cells, blocks

MAX_RANK = 2000
RANK_PER_ROOT = 22
BLOCK_DOUBLES = 2**21


class LeadingProducts:
    """K ⊗ G ≈ ZZᵀ + τ on the cells, where each column of Z is a product of two eigenvectors.

    Z is never held whole. Woodbury's identity inverts the approximation through ZᵀZ.
    """

    def __init__(self, left: Gram, right: Gram, cells: Cells, counts: Vector) -> None:
        u, v = left.leading, right.leading
        sizes = np.outer(np.square(u).sum(axis=0), np.square(v).sum(axis=0))
        largest = np.argsort(-sizes, axis=None, kind="stable")[: _rank(cells)]
        self._chosen = a, b = np.unravel_index(np.sort(largest), sizes.shape)
        self._u, self._v = u[:, : a.max() + 1].copy(), v[:, : b.max() + 1].copy()
        self._cells, self._counts = cells, counts
        self._inner = np.zeros((len(a), len(a)))
        u, v = u.take(a, axis=1), v.take(b, axis=1)
        for part in blocks(len(cells), BLOCK_DOUBLES // len(a)):
            z = u[cells.rows[part]]
            z *= v[cells.columns[part]]
            z *= np.sqrt(counts[part, None])
            self._inner += z.T @ z
        diagonal = left.matrix.diagonal()[cells.rows] * right.matrix.diagonal()[cells.columns]
        total = float(diagonal @ counts)
        # The floor keeps Woodbury's subtraction from cancelling to nothing.
        self._rest = max((total - np.trace(self._inner)) / len(cells), 1e-12 * total)

    def inverse(self, ridge: float) -> Callable[[Vector], Vector]:
        """The approximation's inverse, up to a constant factor."""
        from scipy.linalg import solve_triangular

        inner = self._inner.copy()
        inner.flat[:: len(inner) + 1] += ridge + self._rest
        lower = np.linalg.cholesky(inner)
        u, v, cells = self._u, self._v, self._cells

        def apply(residual: Vector) -> Vector:
            weighted = residual * self._counts
            along = (u.T @ (cells.matrix(weighted) @ v))[self._chosen]
            along = solve_triangular(lower, along, lower=True, check_finite=False)
            along = solve_triangular(lower, along, lower=True, trans="T", check_finite=False)
            core = np.zeros((u.shape[1], v.shape[1]))
            core[self._chosen] = along
            return weighted - self._counts * cells.of_product(u @ core, v)

        return apply


def _rank(cells: Cells) -> int:
    """ZᵀZ costs cells × rank², which should match a few products with K ⊗ G."""
    height, width = cells.shape
    cost = (height + width) * min(1.0, 0.05 * height * width / len(cells))
    return max(1, min(int(RANK_PER_ROOT * math.sqrt(cost)), MAX_RANK, len(cells) // 4))
