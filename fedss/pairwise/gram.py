"""One side's Gram matrix: its eigenpairs, and the checks on one that a user supplies."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fedss.arrays import Integers, Matrix, Vector
from fedss.errors import InputError

LEADING = 240  # eigenpairs that a preconditioner may draw on
ASYMMETRY = 1e-6  # of the largest entry: more than single precision explains
ROUNDING = 0.01  # of the diagonal: what writing similarities with two decimals may do
BAND = 128  # rows compared at a time, so that no second matrix is made


class Gram:
    """A positive semi-definite matrix. Each decomposition is made once, when it is first needed."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return len(self.matrix)

    def subset(self, kept: Integers) -> "Gram":
        """`kept` is increasing."""
        return self if len(kept) == len(self) else Gram(self.matrix[np.ix_(kept, kept)])

    @property
    def scale(self) -> float:
        return float(self.matrix.diagonal().mean()) or 1.0

    @cached_property
    def single(self) -> NDArray[np.float32]:
        """The matrix over its scale, in single precision, without values that would underflow."""
        out = np.empty(self.matrix.shape, np.float32)
        np.divide(self.matrix, self.scale, out=out, casting="same_kind")
        out[np.abs(out) < 1e-12] = 0
        return out

    @cached_property
    def spectrum(self) -> tuple[Vector, Matrix]:
        values, vectors = np.linalg.eigh(self.matrix)
        return values.clip(0), vectors

    @cached_property
    def eigenvalues(self) -> Vector:
        if "spectrum" in vars(self):
            return self.spectrum[0]
        values: Vector = np.linalg.eigvalsh(self.matrix).clip(0)
        return values

    @cached_property
    def leading(self) -> Matrix:
        """F with FFᵀ ≈ K and orthogonal columns, longest first: Nyström's method on a sketch."""
        if len(self) <= 2 * LEADING:
            values, vectors = self.spectrum
            return np.ascontiguousarray((vectors * np.sqrt(values))[:, ::-1])
        sketch = np.random.default_rng(0).standard_normal((len(self), LEADING))
        basis = np.linalg.qr(self.matrix @ sketch)[0]
        image = self.matrix @ basis
        values, vectors = np.linalg.eigh(basis.T @ image)
        floor = max(values[-1] * 1e-12, np.finfo(float).tiny)
        factor = image @ (vectors / np.sqrt(np.maximum(values, floor)))
        return np.asarray(factor @ np.linalg.eigh(factor.T @ factor)[1][:, ::-1])


class Identity(Gram):
    """That of objects with nothing but ids. The matrix is made only if it is needed."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __len__(self) -> int:
        return self._size

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        return np.eye(self._size)

    @cached_property
    def spectrum(self) -> tuple[Vector, Matrix]:
        return self.eigenvalues, self.matrix

    @cached_property
    def eigenvalues(self) -> Vector:
        return np.ones(self._size)


def checked_similarities(
    matrix: Matrix, name: str, ids: Sequence[str] | None = None
) -> tuple[Matrix, Matrix | None]:
    """The matrix as a kernel, and the slightly negative directions taken out of it, if any."""
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{name} is {matrix.shape[0]} × {matrix.shape[1]}. A similarity matrix is square, "
            "with a row and a column for each object."
        )
    matrix = _symmetric(matrix, name, ids)
    if _is_definite(matrix):
        return matrix, None
    values, vectors = np.linalg.eigh(matrix)
    allowed = ROUNDING * min(math.sqrt(len(matrix)) * matrix.diagonal().mean(), values[-1])
    if values[0] < -max(allowed, 0):
        raise InputError(
            f"{name} is indefinite: its eigenvalues run from {values[0]:.3g} to {values[-1]:.3g}, "
            "and a kernel has no negative ones. Give similarities, not distances, or use its "
            "rows as features."
        )
    negative = vectors[:, values < 0]
    return matrix - (negative * values[values < 0]) @ negative.T, negative


def _symmetric(matrix: Matrix, name: str, ids: Sequence[str] | None) -> Matrix:
    largest, worst = max(matrix.max(), -matrix.min()), 0.0
    for start in range(0, len(matrix), BAND):
        band = slice(start, start + BAND)
        gaps = np.abs(matrix[band, start:] - matrix[start:, band].T)
        worst = max(worst, gaps.max())
        if worst > ASYMMETRY * largest:
            i, j = np.add(np.unravel_index(gaps.argmax(), gaps.shape), start)
            one, other = (f'"{ids[i]}"', f'"{ids[j]}"') if ids else (i, j)
            raise InputError(
                f"{name} is not symmetric: row {one}, column {other} is {matrix[i, j]:.8g}, but "
                f"row {other}, column {one} is {matrix[j, i]:.8g}. Correct it, or average the "
                "matrix with its transpose."
            )
    return matrix if worst <= 1e-13 * largest else (matrix + matrix.T) / 2


def _is_definite(matrix: Matrix) -> bool:
    """Up to floating-point error. Cholesky's method tells at a fraction of eigh's cost."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += 1e-14 * abs(np.trace(matrix))
    try:
        np.linalg.cholesky(shifted.T)  # in LAPACK's own order, which saves a transposition
    except np.linalg.LinAlgError:
        return False
    return True
