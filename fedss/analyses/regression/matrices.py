"""Functions of symmetric matrices."""

from collections.abc import Callable

import numpy as np

from fedss.arrays import Matrix, Vector

ROUNDING = 1e-14  # of the largest eigenvalue: no smaller one can be told from zero


def spectral(matrix: Matrix, function: Callable[[Vector], Vector]) -> Matrix:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * function(values)) @ vectors.T)


def power(matrix: Matrix, exponent: float) -> Matrix:
    """Of a matrix that is positive definite but for rounding."""
    return spectral(matrix, lambda values: values.clip(ROUNDING * values[-1] + 1e-150) ** exponent)


def symmetric(matrix: Matrix) -> Matrix:
    return (matrix + matrix.T) / 2


def squares(rows: Matrix, matrix: Matrix) -> Vector:
    """rowᵀ matrix row, for each row."""
    return np.asarray(((rows @ matrix) * rows).sum(axis=1))
