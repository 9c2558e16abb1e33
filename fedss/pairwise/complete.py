"""A label for every pair: the closed form (2.7), and leave-out predictions without refitting.

With K = U diag(s) Uᵀ and G = V diag(t) Vᵀ, the inverse of K ⊗ G + α maps Y to
U [(UᵀYV) / (stᵀ + α)] Vᵀ. The ridge α is the penalty λ times the number of pairs.
"""

import numpy as np

from fedss.arrays import Integers, Matrix
from fedss.pairwise.checks import ConvergenceError
from fedss.pairwise.gram import Gram
from fedss.pairwise.separable import RELATIVE_ERROR, separated

MIN_RIDGE = 1e-14  # of the largest eigenvalue


class Complete:
    """Each shortcut equals a refit with the same ridge, and with the mean taken anew."""

    def __init__(self, left: Gram, right: Gram, y: Matrix, sign: int, center: bool) -> None:
        (self._s, self._u), (self._t, self._v) = left.spectrum, right.spectrum
        self._sign, self._center = sign, center
        self.mean = float(y.mean()) if center else 0.0
        self._y = ((y + sign * y.T) / 2 if sign else y) - self.mean
        self._rotated = self._u.T @ self._y @ self._v
        self._ones = self._u.sum(axis=0), self._v.sum(axis=0)  # a matrix of ones, rotated

    def solve(self, ridge: float, tolerance: float = 0.0) -> Matrix:
        s, t = self._s, self._t
        if s.min() * t.min() + ridge < MIN_RIDGE * s.max() * t.max():
            raise ConvergenceError(
                "The penalty is so small beside the kernel's values that rounding would decide "
                "the fit. Give a larger penalty, or rescale the features."
            )
        return self._u @ (self._rotated / self._shifted(ridge)) @ self._v.T

    def leave_out(
        self, case: str, ridge: float, rows: Integers, columns: Integers, rough: bool = False
    ) -> Matrix:
        """Predict each of rows × columns from a fit without that pair, or its object or objects."""
        error = 1e-6 if rough else RELATIVE_ERROR
        if case == "both":
            of_labels, of_ones = self._without_objects(ridge, rows, columns, error)
        else:
            if case == "pair":
                missed, missed_ones = self._pair_residuals(ridge, rows, columns, error)
            else:
                missed, missed_ones = self._object_residuals(case, ridge, rows, columns)
            of_labels, of_ones = self._y[np.ix_(rows, columns)] - missed, 1 - missed_ones
        # A fit is linear in the labels, so moving their mean moves it by the fit to all ones.
        return self.mean + of_labels + self._mean_shift(case, rows, columns) * (1 - of_ones)

    def _shifted(self, ridge: float) -> Matrix:
        products = np.multiply.outer(self._s, self._t)
        products += ridge
        return products

    def _pair_residuals(
        self, ridge: float, rows: Integers, columns: Integers, error: float
    ) -> tuple[Matrix, Matrix]:
        """A pair's coefficient over its diagonal entry in the inverse."""
        u, v = self._u[rows], self._v[columns]
        terms = separated(self._s, self._t, ridge, error=error)
        f, g = (np.column_stack(side) for side in zip(*terms, strict=True))
        diagonal = (u**2 @ f) @ (v**2 @ g).T
        if self._sign:  # the mirrored pair leaves too
            mirror = sum(((u * a) @ v.T) * ((u * b) @ v.T) for a, b in zip(f.T, g.T, strict=True))
            diagonal += self._sign * mirror * (rows[:, None] != columns)
        shifted = self._shifted(ridge)
        coefficients = np.linalg.multi_dot([u, np.divide(self._rotated, shifted, out=shifted), v.T])
        ones = (u @ (f * self._ones[0][:, None])) @ (v @ (g * self._ones[1][:, None])).T
        return coefficients / diagonal, ones / diagonal

    def _object_residuals(
        self, case: str, ridge: float, rows: Integers, columns: Integers
    ) -> tuple[Matrix, Matrix]:
        """In the other side's eigenbasis, each column is an ordinary kernel ridge regression."""
        u, v, (u_ones, v_ones) = self._u[rows], self._v[columns], self._ones
        inverse, rotated = 1 / self._shifted(ridge), self._rotated
        if case == "right":
            u, v, u_ones, v_ones, inverse, rotated = v, u, v_ones, u_ones, inverse.T, rotated.T
        diagonal = u**2 @ inverse
        missed = (u @ (rotated * inverse) / diagonal) @ v.T
        ones = ((u * u_ones) @ inverse * v_ones / diagonal) @ v.T
        return (missed.T, ones.T) if case == "right" else (missed, ones)

    def _without_objects(
        self, ridge: float, rows: Integers, columns: Integers, error: float
    ) -> tuple[Matrix, Matrix]:
        """Once the inverse is a sum of products, each side can leave out its own object."""
        of_labels, of_ones = np.zeros((2, len(rows), len(columns)))
        without = self._u[rows], self._v[columns]
        for left, right in separated(self._s, self._t, ridge, without, error):
            of_labels += np.linalg.multi_dot([left, self._rotated, right.T])
            of_ones += np.outer(left @ self._ones[0], right @ self._ones[1])
        return of_labels, of_ones

    def _mean_shift(self, case: str, rows: Integers, columns: Integers) -> Matrix | float:
        """The mean of the centred labels that stay."""
        if not self._center:
            return 0.0
        y, (height, width) = self._y, self._y.shape
        own = y[np.ix_(rows, columns)]
        if case == "pair":
            gone = 1 + (rows[:, None] != columns) if self._sign else 1
            return -own * gone / (y.size - gone)
        row, column = y[rows].sum(axis=1, keepdims=True), y.sum(axis=0)[columns]
        if case == "both":
            return np.asarray((own - row - column) / ((height - 1) * (width - 1)))
        return np.asarray(
            -row / (y.size - width) if case == "left" else -column / (y.size - height)
        )
