"""Cumulative counts over ordered cells, with little noise.

The matrix of prefix sums is A = C C, where C is lower triangular and Toeplitz, with the
coefficients of (1 − x)^(−1/2) (Henzinger, Upadhyay and Upadhyay, 2023). A person sends one column
of C. The noise on a cumulative count then grows with the logarithm of the number of cells, where
that of a plain histogram grows with its root.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.privacy.clipping import DIRECTION_BITS


@dataclass(frozen=True, eq=False)
class Factorisation:
    """Ask for `Cells(index, cells, groups, value, matrix)`, and decode the reading's sums here.

    No row of `matrix` is longer than 1, so the bound is that of `value`. Variances are for noise
    of sd 1: multiply them by the square of the reading's noise. Groups are independent.
    """

    matrix: Matrix

    @classmethod
    def of(cls, rows: Matrix) -> Self:
        """Scaled, and cut to a site's own grid, so that a site neither rounds nor clips a row."""
        steps = 2.0**DIRECTION_BITS
        longest = np.linalg.norm(rows, axis=1).max()
        return cls(np.trunc(rows * ((steps - 1) / longest)) / steps)

    @cached_property
    def decoder(self) -> Matrix:
        return np.linalg.inv(self.matrix).astype(float)

    def counts(self, sums: Matrix) -> Matrix:
        """Of each cell, with a row for each group. They are unbiased, and so may be negative."""
        return sums @ self.decoder

    def cumulative(self, sums: Matrix) -> Matrix:
        """Of each cell and all before it."""
        return self.counts(sums).cumsum(axis=-1)

    @cached_property
    def covariance(self) -> Matrix:
        """Of one group's `counts`."""
        return self.decoder.T @ self.decoder

    @cached_property
    def cumulative_covariance(self) -> Matrix:
        return self.covariance.cumsum(axis=0).cumsum(axis=1)


@cache
def square_root(cells: int) -> Factorisation:
    places = np.arange(cells)
    coefficients = np.cumprod([1, *(1 - 1 / (2 * places[1:]))])
    return Factorisation.of(np.triu(coefficients[places - places[:, None]]))


def rising(values: Vector, weights: Vector | None = None) -> Vector:
    """The nearest values in least squares that never fall, by pooling adjacent violators."""
    means, masses, sizes = list[float](), list[float](), list[int]()
    for at, value in enumerate(values.tolist()):
        mean, mass, size = value, 1.0 if weights is None else float(weights[at]), 1
        while means and means[-1] > mean:
            mean = (mean * mass + means.pop() * masses[-1]) / (mass + masses[-1])
            mass, size = mass + masses.pop(), size + sizes.pop()
        means.append(mean)
        masses.append(mass)
        sizes.append(size)
    return np.repeat(np.array(means, float), sizes)
