"""The three estimators of Wang (2021), from moments, and their cross-validation.

`moments` is the mean of zzᵀ over some rows, with z = (the features, 1, the outcome). A solver
returns a column for each penalty: the features' coefficients, then the intercept.
"""

from collections.abc import Callable

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.study.spectrum import ZERO_EIGENVALUE, sparse_coefficients

Solver = Callable[[Matrix], Matrix]


def ridge(moments: Matrix, penalties: Vector, intercept: bool) -> Matrix:
    """Equation (1.4): c_i = d_i / (λ_i + λ) in the rows' own empirical features."""
    values, vectors, d, mean = _empirical(moments, intercept)
    path = d[:, None] / (values[:, None] + penalties)
    return np.vstack([vectors @ path, np.full(len(penalties), mean)])


def l1(moments: Matrix, penalties: Vector, intercept: bool) -> Matrix:
    """Section 3.2: c_i = soft(d_i, γ/2) / λ_i in the same features."""
    values, vectors, d, mean = _empirical(moments, intercept)
    path = np.column_stack([sparse_coefficients(d, values, gamma) for gamma in penalties])
    return np.vstack([vectors @ path, np.full(len(penalties), mean)])


def linear(moments: Matrix, public: Matrix | None, intercept: bool) -> Matrix:
    """Section 3.1: β = (X̃ᵀX̃/n)⁻¹ XᵀY/m. `public` is X̃'s moments; without it, X̃ is X."""
    own = _centred(moments) if intercept else moments
    other = own if public is None else _centred(public) if intercept else public
    covariance = other[:-2, :-2]
    # The columns' units must not decide which directions count as absent.
    squares = (moments if public is None else public).diagonal()[:-2]
    varies = covariance.diagonal() > ZERO_EIGENVALUE * squares
    scale = varies / np.sqrt(np.where(varies, covariance.diagonal(), 1))
    inverse = np.linalg.pinv(covariance * np.outer(scale, scale), ZERO_EIGENVALUE, hermitian=True)
    beta = scale * (inverse @ (scale * own[:-2, -1]))
    constant = moments[-2, -1] - moments[-2, :-2] @ beta if intercept else 0
    return np.append(beta, constant)[:, None]


def cross_validated(sums: Matrix, solve: Solver) -> tuple[int, float, Matrix]:
    """The best column of `solve`, its held-out mean squared error, and each fold's fit."""
    total = sums.sum(axis=0)
    paths = np.array([solve(mean_of(total - held)) for held in sums])
    errors = np.zeros(paths.shape[-1])
    for held, path in zip(sums, paths, strict=True):
        residual = np.vstack([path, -np.ones_like(errors)])  # its product with z is the error
        errors += (residual * (held @ residual)).sum(axis=0)
    best = int(errors.argmin())
    return best, max(float(errors[best] / total[-2, -2]), 0), paths[:, :, best]


def mean_of(sums: Matrix) -> Matrix:
    moments: Matrix = sums / sums[-2, -2]
    return moments


def _centred(moments: Matrix) -> Matrix:
    centred: Matrix = moments - np.outer(moments[-2], moments[-2])
    return centred


def _empirical(moments: Matrix, intercept: bool) -> tuple[Vector, Matrix, Vector, float]:
    """The eigenpairs of the empirical operator (1.7), the statistic d, and the outcome's centre."""
    values, vectors = np.linalg.eigh(moments[:-2, :-2])
    kept = values > ZERO_EIGENVALUE * values[-1]
    mean = float(moments[-2, -1]) if intercept else 0.0
    d = (moments[:-2, -1] - mean * moments[:-2, -2]) @ vectors[:, kept]
    return values[kept], vectors[:, kept], d, mean
