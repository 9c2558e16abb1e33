"""A preconditioner for pair lists, from the largest eigenvalues of K ⊗ G."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.pairwise.gram import Gram
from fedss.pairwise.products import DENSE_ABOVE, Cells

MAX_RANK = 3000


class LeadingProducts:
    """K ⊗ G ≈ ZZᵀ + τ on the cells, where each column of Z is a product of two eigenvectors.

    Z is never formed. Woodbury's identity inverts the approximation through ZᵀZ.
    """

    def __init__(self, left: Gram, right: Gram, cells: Cells, counts: Vector) -> None:
        u, v = left.leading, right.leading
        sizes = np.outer(np.square(v).sum(axis=0), np.square(u).sum(axis=0))
        largest = np.argsort(-sizes, axis=None, kind="stable")[: _rank(cells)]
        b, a = np.divmod(np.sort(largest), u.shape[1])
        self._u, self._v = u[:, : a.max() + 1].copy(), v[:, : b.max() + 1].copy()
        self._chosen, self._cells, self._counts = (a, b), cells, counts
        self._inner = _inner_products(self._u, self._v, a, b, cells.matrix(counts))
        diagonal = left.matrix.diagonal()[cells.rows] * right.matrix.diagonal()[cells.columns]
        total = float(diagonal @ counts)
        # The floor keeps Woodbury's subtraction from cancelling to nothing.
        self._rest = max((total - np.trace(self._inner)) / len(cells), 1e-12 * total)

    def inverse(self, ridge: float) -> Callable[[Vector], Vector]:
        """The approximation's inverse, up to a constant factor."""
        from scipy.linalg import solve_triangular

        inner = self._inner.copy()
        inner.flat[:: len(inner) + 1] += ridge + self._rest
        lower = np.linalg.cholesky(inner.T)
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


def _inner_products(u: Matrix, v: Matrix, a: Integers, b: Integers, counts: Any) -> Matrix:
    """The upper triangle of Zᵀ diag(counts) Z, where column r of Z is u[:, a[r]] ⊗ v[:, b[r]].

    Summing over each left object's partners first makes the cost follow objects, not pairs.
    """
    inner, left = np.zeros((len(a), len(a))), u.T[a]
    for first, start, size in zip(
        *np.unique(b, return_index=True, return_counts=True), strict=True
    ):
        partners = (counts @ (v[:, first:] * v[:, first, None])).T.copy()
        terms = partners[b[start:] - first]
        terms *= left[start:]
        inner[start : start + size, start:] = left[start : start + size] @ terms.T
    return inner


def _rank(cells: Cells) -> int:
    """As large as leaves Woodbury's step cheaper than a product with K ⊗ G."""
    height, width = cells.shape
    product = (height + width) * min(len(cells), DENSE_ABOVE * height * width)
    return max(1, min(int(3 * product ** (1 / 3)), MAX_RANK, len(cells) // 2))
