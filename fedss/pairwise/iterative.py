"""Labels for some of the pairs (2.10): preconditioned conjugate gradients."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.pairwise.checks import ConvergenceError
from fedss.pairwise.gram import Gram
from fedss.pairwise.labels import PairList
from fedss.pairwise.preconditioner import LeadingProducts
from fedss.pairwise.products import Cells, KroneckerProduct

Operator = Callable[[Vector], Vector]

MAX_ITERATIONS = 10_000
MOSTLY_LABELLED = 0.6
SINGLE_ABOVE = 0.01
SINGLE_SHRINK = 1e-4


class Listed:
    """Solves (K ⊗ G + α / counts) c = y on the labelled cells, from the last solution onwards."""

    def __init__(
        self, left: Gram, right: Gram, pairs: PairList, counts: Vector, mean: float
    ) -> None:
        self.mean, self.iterations = mean, 0
        self._y, self._counts = pairs.values - mean, counts
        self._cells = cells = Cells(pairs.rows, pairs.columns, (len(left), len(right)))
        self._grams, self._product = (
            (left, right),
            KroneckerProduct(left.matrix, right.matrix, cells),
        )
        self._solution = np.zeros(len(pairs))
        self._helper: Gaps | LeadingProducts
        if has_few_gaps(counts, cells.shape):
            self._helper = Gaps(left, right, cells)
        else:
            self._helper = LeadingProducts(left, right, cells, counts)

    def solve(self, ridge: float, tolerance: float) -> Any:
        """Correct the solution until its true residual, in double precision, is small enough."""
        size, before = _norm(self._y), math.inf
        self.iterations, correct = 0, self._corrector(ridge)
        while not (now := _norm(residual := self._residual(ridge))) <= tolerance * size:
            if not now < before / 2 or self.iterations >= MAX_ITERATIONS:
                self._solution = np.zeros(len(self._y))
                raise ConvergenceError(
                    f"The fit did not converge: after {self.iterations:,} iterations the relative "
                    f"residual is {now / size:.2g}, above {tolerance:g}. Give a larger penalty, "
                    "or a larger tolerance."
                )
            shrink = 0.9 * tolerance * size / now
            step, count = correct(residual / now, shrink, MAX_ITERATIONS - self.iterations)
            self._solution = self._solution + now * step
            self.iterations, before = self.iterations + count, now
        return self._cells.matrix(self._solution)

    def _residual(self, ridge: float) -> Vector:
        c = self._solution
        return self._y - self._product(c) - ridge / self._counts * c if c.any() else self._y

    def _corrector(self, ridge: float) -> Callable[[Vector, float, int], tuple[Vector, int]]:
        diagonal, (left, right) = ridge / self._counts, self._grams
        if isinstance(self._helper, Gaps):
            return partial(self._helper.solve, diagonal[0])
        inverse, scale = self._helper.inverse(ridge), left.scale * right.scale
        # Single precision halves a product's time, and is good for a few digits a round as long
        # as the ridge stands well above its rounding error.
        largest = left.matrix.diagonal().max() * right.matrix.diagonal().max()
        if diagonal.min() < SINGLE_ABOVE * largest:
            return partial(conjugate_gradients, lambda c: self._product(c) + diagonal * c, inverse)
        single = KroneckerProduct(left.single, right.single, self._cells)
        return lambda target, shrink, limit: conjugate_gradients(
            lambda c: single(c) * np.float64(scale) + diagonal * c,
            inverse,
            target,
            max(shrink, SINGLE_SHRINK),
            limit,
        )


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
