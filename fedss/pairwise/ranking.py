"""Ranking by scores, from differences between objects (Wang 2021, section 2.2.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.pairwise.labels import PairList, as_list
from fedss.pairwise.problem import KernelFit, Problem
from fedss.pairwise.products import blocks
from fedss.pairwise.sides import Side


@dataclass(frozen=True)
class ScoreFunction:
    """f(x) = offset + Σ a_s K(x, x_s)."""

    side: Side
    weights: Vector
    offset: float

    def __call__(self, objects: Matrix) -> Vector:
        parts = blocks(len(objects), 2**22 // len(self.weights))
        found = [self.side.compare(objects[part]) @ self.weights for part in parts]
        return np.concatenate(found) + self.offset


class ScoreFit(KernelFit):
    """Learns a score f from labels y ≈ f(x) − f(u).

    This is the skew Kronecker fit under the centred kernel plus a constant, kept to functions of
    the form (2.19). Their squared norm is 2‖f‖², and the penalty multiplies that.
    """

    function: ScoreFunction

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, problem.grams[0].scale)
        values, vectors = problem.grams[0].spectrum
        real = values > 1e-14 * values.max()
        self._values, self._features = values[real], vectors[:, real] * np.sqrt(values[real])
        self._whole = _Differences(self._features, as_list(problem.labels))

    @property
    def effective_dimension(self) -> float:
        return self._whole.dimension(self.ridge)

    def fitted(self, pairs: PairList) -> Vector:
        return self._whole.predict(pairs, self.ridge)

    def fold(self, train: PairList, test: PairList) -> Callable[[float], Vector]:
        return partial(_Differences(self._features, train).predict, test)

    def _solve(self, tolerance: float) -> None:
        weights = self._features @ (self._whole.solve(self.ridge) / self._values)
        offset = -float((self.problem.grams[0].matrix @ weights).mean())
        self.function = ScoreFunction(self.problem.sides[0], weights, offset)


class _Differences:
    """Ridge regression on Φ[i] − Φ[j], where ΦΦᵀ = K, through the comparisons' graph Laplacian."""

    def __init__(self, features: Matrix, pairs: PairList) -> None:
        size = len(features)
        met = np.bincount(pairs.rows * size + pairs.columns, minlength=size**2).reshape(size, size)
        met = met + met.T
        net = np.bincount(pairs.rows, pairs.values, size)
        net -= np.bincount(pairs.columns, pairs.values, size)
        laplacian = np.diag(met.sum(axis=1, dtype=float)) - met
        values, self._vectors = np.linalg.eigh(features.T @ laplacian @ features)
        self._features, self._values = features, values.clip(0)
        self._target = net @ features @ self._vectors

    def solve(self, ridge: float) -> Vector:
        return np.asarray(self._vectors @ (self._target / (self._values + 2 * ridge)))

    def predict(self, pairs: PairList, ridge: float) -> Vector:
        scores = self._features @ self.solve(ridge)
        return scores[pairs.rows] - scores[pairs.columns]

    def dimension(self, ridge: float) -> float:
        return float((self._values / (self._values + 2 * ridge)).sum())
