"""Labels for some of the pairs (2.10): preconditioned conjugate gradients."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.pairwise.gram import Gram
from fedss.pairwise.labels import PairList
from fedss.pairwise.preconditioner import LeadingProducts
from fedss.pairwise.products import Cells, KroneckerProduct

Operator = Callable[[Vector], Vector]

MAX_ITERATIONS = 10_000
MOSTLY_LABELLED = 0.6


class ConvergenceError(InputError):
    """The iteration did not reach its tolerance, so there is no model."""


class Listed:
    """Solves (K ⊗ G + α / counts) c = y on the labelled cells, from the last solution onwards."""

    def __init__(
        self, left: Gram, right: Gram, pairs: PairList, counts: Vector, mean: float
    ) -> None:
        self.mean, self.iterations = mean, 0
        self._y, self._counts = pairs.values - mean, counts
        self._cells = cells = Cells(pairs.rows, pairs.columns, (len(left), len(right)))
        self._product = KroneckerProduct(left.matrix, right.matrix, cells)
        self._solution = np.zeros(len(pairs))
        self._helper: Gaps | LeadingProducts
        if has_few_gaps(counts, cells.shape):
            self._helper = Gaps(left, right, cells)
        else:
            self._helper = LeadingProducts(left, right, cells, counts)

    def solve(self, ridge: float, tolerance: float) -> Any:
        """The running residual drifts from the true one, so restart until the true one is small."""
        diagonal, size = ridge / self._counts, _norm(self._y)

        def system(c: Vector) -> Vector:
            return self._product(c) + diagonal * c

        self.iterations, before = 0, math.inf
        residual = self._y - system(self._solution) if self._solution.any() else self._y
        while not (now := _norm(residual)) <= tolerance * size:
            if not now < before / 2 or self.iterations >= MAX_ITERATIONS:
                self._solution = np.zeros(len(self._y))
                raise ConvergenceError(
                    f"The fit did not converge: after {self.iterations:,} iterations the relative "
                    f"residual is {now / size:.2g}, above {tolerance:g}. Give a larger penalty, "
                    "or a larger tolerance."
                )
            shrink, limit = 0.9 * tolerance * size / now, MAX_ITERATIONS - self.iterations
            if isinstance(self._helper, Gaps):
                step, count = self._helper.solve(diagonal[0], residual, shrink, limit)
            else:
                inverse = self._helper.inverse(ridge)
                step, count = conjugate_gradients(system, inverse, residual, shrink, limit)
            self._solution = self._solution + step
            self.iterations += count
            residual, before = self._y - system(self._solution), now
        return self._cells.matrix(self._solution)


def has_few_gaps(counts: Vector, shape: tuple[int, int]) -> bool:
    return len(counts) > MOSTLY_LABELLED * shape[0] * shape[1] and counts.min() == counts.max()


class Gaps:
    """Where most cells are labelled, iterate on the others.

    The closed form is the answer once the gaps are filled with labels that make their own
    coefficients zero. That system is smaller, and far better conditioned.
    """

    def __init__(self, left: Gram, right: Gram, cells: Cells) -> None:
        (s, self._u), (t, self._v) = left.spectrum, right.spectrum
        self._products = np.outer(s, t)
        self._labelled = cells.rows * len(t) + cells.columns
        self._gaps = np.flatnonzero(cells.matrix(np.ones(len(cells))) == 0)

    def solve(self, ridge: float, y: Vector, shrink: float, limit: int) -> tuple[Vector, int]:
        u, v, gaps, inverse = self._u, self._v, self._gaps, 1 / (self._products + ridge)

        def closed_form(labels: Vector, places: Any) -> Matrix:
            whole = np.zeros(inverse.shape)
            whole.ravel()[places] = labels
            return u @ (u.T @ whole @ v * inverse) @ v.T

        unfilled = closed_form(y, self._labelled)
        diagonal = (u**2 @ inverse @ v.T**2).take(gaps)
        target = -unfilled.take(gaps)
        # A coefficient left in a gap shows in the labelled cells' residual times the kernel.
        reach = math.sqrt(np.square(self._products).mean()) + ridge
        filling, count = conjugate_gradients(
            lambda labels: closed_form(labels, gaps).take(gaps),
            lambda residual: residual / diagonal,
            target,
            min(shrink, 0.1) * _norm(y) / (4 * reach * (_norm(target) or 1.0)),
            limit,
        )
        return (unfilled + closed_form(filling, gaps)).take(self._labelled), count


def conjugate_gradients(
    system: Operator, inverse: Operator, target: Vector, shrink: float, limit: int
) -> tuple[Vector, int]:
    """Iterate until the residual is `shrink` times the target. Also returns the count."""
    solution, direction, residual = np.zeros_like(target), np.zeros_like(target), target.copy()
    goal, before = shrink * _norm(target), 1.0
    for count in range(limit):
        if _norm(residual) <= goal:
            return solution, count
        guess = inverse(residual)
        now = float(residual @ guess)
        direction = guess + now / before * direction
        image = system(direction)
        curvature = float(direction @ image)
        if not (curvature > 0 and now > 0):  # rounding has swamped the ridge
            return solution, count
        solution += now / curvature * direction
        residual -= now / curvature * image
        before = now
    return solution, limit


def _norm(vector: Vector) -> float:
    return math.sqrt(vector @ vector)
