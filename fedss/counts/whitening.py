"""Turn a part's terms into orthonormal columns, so that their origins and units cost no digits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.errors import InputError
from fedss.formulas.terms import INTERCEPT

BLOCK = 8192


@dataclass(frozen=True)
class Predictors:
    """The columns of one part of the model. The intercept is not among them."""

    names: Sequence[str]
    columns: Sequence[Vector]
    intercept: bool = True

    @property
    def terms(self) -> list[str]:
        return [INTERCEPT] * self.intercept + list(self.names)

    def combine(self, coefficients: Vector, rows: int) -> Vector:
        total = np.full(rows, coefficients[0] if self.intercept else 0.0)
        for coefficient, column in zip(coefficients[self.intercept :], self.columns, strict=True):
            total += coefficient * column
        return total


@dataclass(frozen=True)
class Basis:
    terms: list[str]
    values: Matrix  # a row for each term, uncorrelated and with mean square 1
    to_terms: Matrix  # coefficients of `values` -> coefficients of the terms
    to_standard: Matrix  # the same, for the terms once centred and scaled


def constant_basis(rows: int, term: str = INTERCEPT) -> Basis:
    return Basis([term], np.ones((1, rows)), np.eye(1), np.eye(1))


def whiten(predictors: Predictors, order: Integers) -> Basis:
    """The basis of the rows in `order`. Refuses terms that cannot be told apart."""
    terms, rows = predictors.terms, len(order)
    values, unscale = np.ones((len(terms), rows)), np.eye(len(terms))
    rounding = np.zeros(len(terms))
    for j, column in enumerate(predictors.columns, predictors.intercept):
        row = values[j]
        row[:] = column[order]
        low, high = row.min(), row.max()
        size = max(-low, high)
        if not size < 1e100:
            raise InputError(f'"{terms[j]}" has a missing or infinite value. Drop such rows.')
        if size < 1e-100 or (low == high and predictors.intercept):
            raise InputError(
                f'"{terms[j]}" is {low:g} in every row, so it is collinear with the intercept and '
                "has no effect to estimate. Drop that term."
            )
        centre = row.mean() if predictors.intercept else 0.0
        row -= centre
        scale = np.sqrt(np.einsum("i,i", row, row) / rows)
        row /= scale
        unscale[0, j], unscale[j, j] = -centre / scale, 1 / scale
        rounding[j] = 1e-14 * size / scale
    triangle = _triangle(values)
    _refuse_collinear(terms, triangle, rounding)
    to_standard = np.linalg.inv(triangle).astype(float)
    for start in range(0, rows, BLOCK):
        block = values[:, start : start + BLOCK]
        block[:] = to_standard.T @ block
    return Basis(terms, values, unscale @ to_standard, to_standard)


def _triangle(values: Matrix) -> Matrix:
    """R of the QR decomposition, for a mean square of 1."""
    count, rows = values.shape
    gram = values @ values.T / rows
    if np.linalg.eigvalsh(gram)[0] > 1e-6:  # the quick route has digits to spare
        return np.linalg.cholesky(gram).T
    triangle: Any = np.zeros((count, count))
    for start in range(0, rows, BLOCK):
        triangle = np.linalg.qr(np.vstack([triangle, values[:, start : start + BLOCK].T]), mode="r")
    return np.asarray(triangle / math.sqrt(rows))


def _refuse_collinear(terms: list[str], triangle: Matrix, rounding: Vector) -> None:
    """A term is collinear if the earlier ones leave no more of it than the values' own rounding."""
    for j in np.flatnonzero(np.abs(np.diag(triangle)) < 1e-3):
        share = np.abs(np.linalg.solve(triangle[:j, :j], triangle[:j, j]))
        if abs(triangle[j, j]) > 1e-11 + rounding[j] + share @ rounding[:j]:
            continue
        others = ", ".join(f'"{terms[i]}"' for i in np.flatnonzero(share > 1e-6))
        raise InputError(
            f'The terms are collinear: "{terms[j]}" follows exactly from {others or "the others"}, '
            "so their effects cannot be told apart. Drop one of them."
        )
