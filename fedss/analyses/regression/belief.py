"""A symmetric matrix that is known with noise, and how a new measurement changes it."""

import math
from dataclasses import dataclass

import numpy as np

from fedss.analyses.regression.matrices import power, spectral, symmetric
from fedss.arrays import Matrix

FALSE_ALARM = 2.5  # so far past the spectrum's edge, errors alone come once in a thousand times


@dataclass(frozen=True, eq=False)
class Belief:
    """With K the `error`, aᵀ mean b has the variance (aᵀKa)(bᵀKb) + (aᵀKb)²."""

    mean: Matrix
    error: Matrix

    def updated(self, measured: "Belief", floor: float) -> "Belief":
        """Weigh the two by their precision. No eigenvalue is left below `floor` errors."""
        inward, outward = power(measured.error, -0.5), power(measured.error, 0.5)
        seen = inward @ measured.mean @ inward
        mean, error = _rescaled(inward @ self.mean @ inward, inward @ self.error @ inward, seen)
        sizes, basis = np.linalg.eigh(error + _surprise(seen - mean, error))
        sizes = sizes.clip(1e-12)
        prior = np.outer(sizes, sizes)
        mean, seen = basis.T @ mean @ basis, basis.T @ seen @ basis
        mean += prior / (1 + prior) * (seen - mean)
        roots = np.sqrt(sizes / np.hypot(1, sizes))
        mean = spectral(mean / np.outer(roots, roots), lambda values: values.clip(floor))
        back = outward @ basis * roots
        return Belief(symmetric(back @ mean @ back.T), symmetric(back @ back.T))

    def moved(self, transport: Matrix, doubt: float) -> "Belief":
        """T mean Tᵀ. The share `doubt` of the change is added to the error."""
        mean = transport @ self.mean @ transport.T
        inward, outward = power(mean, -0.5), power(mean, 0.5)
        change = outward @ spectral(inward @ (mean - self.mean) @ inward, np.abs) @ outward
        return Belief(mean, transport @ self.error @ transport.T + doubt * change)


def _rescaled(mean: Matrix, error: Matrix, seen: Matrix) -> tuple[Matrix, Matrix]:
    """One common factor is measured far better than any entry, as where people have many rows."""
    weight = np.linalg.inv(error + np.eye(len(mean)))
    size = np.sum(weight @ mean @ weight * mean)
    gap, variance = np.sum(weight @ mean @ weight * seen) / size - 1, 2 / size
    prior = max(gap**2 - 4 * variance, 0)
    factor = max(1 + gap * prior / (prior + variance), 0.1)
    return factor * mean, factor * error


def _surprise(gap: Matrix, error: Matrix) -> Matrix:
    """The part of the gap that lies past the edge of the spectrum that errors alone would give."""
    both = spectral(error, lambda values: np.hypot(1, values))
    inward, outward, edge = (
        power(both, -0.5),
        power(both, 0.5),
        2 * math.sqrt(len(gap)) + FALSE_ALARM,
    )
    beyond = spectral(inward @ gap @ inward, lambda x: np.sqrt((x * x - edge**2).clip(0)))
    return np.asarray(outward @ beyond @ outward)
