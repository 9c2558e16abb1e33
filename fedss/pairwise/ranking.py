"""Ranking by scores, from differences between objects (Wang 2021, section 2.2.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.options import one_of
from fedss.pairwise import checks
from fedss.pairwise.estimator import Estimator
from fedss.pairwise.labels import PairList, as_list, read_labels
from fedss.pairwise.products import blocks
from fedss.pairwise.sides import Side, fit_side, new_objects
from fedss.pairwise.validation import RIDGES, CrossValidation, Validation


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


@dataclass(eq=False)
class ScoreRanker(Estimator):
    """Learns a score f from labels y ≈ f(x) − f(u).

    This is the skew Kronecker fit under the centred kernel plus a constant, kept to functions of
    the form (2.19). Their squared norm is 2‖f‖², and `penalty` multiplies that.

    >>> items = [[0.0], [1.0], [2.0]]
    >>> ranker = ScoreRanker(penalty=1e-6).fit(items, [1, 1], pairs=[[1, 0], [2, 1]])
    >>> ranker.predict(items).round(2) + 0
    array([-1.,  0.,  1.])
    """

    penalty: float | None = None
    kernel: str = "rbf"
    gamma: float | None = None

    def fit(self, objects: Any, y: Any, pairs: Any = None, *, case: str = "pair") -> Self:
        """`y` and `pairs` are as for KroneckerRidge, with `objects` on both sides."""
        vars(self).pop("penalty_", None)
        one_of(case, "case", checks.CASES)
        given = None if self.penalty is None else checks.positive(self.penalty, "penalty")
        objects = checks.object_rows(objects, "objects")
        labels, kept, _ = read_labels(y, pairs, (len(objects), len(objects)), one_set=True)
        side, gram = fit_side(objects, kept, self.kernel, self.gamma, "objects")
        values, vectors = gram.spectrum
        real = values > 1e-14 * values.max()
        self._features = vectors[:, real] * np.sqrt(values[real])
        self._pairs, self._case, self.labelled_ = as_list(labels), case, (kept, kept)
        self._validators: dict[str, CrossValidation] = {}
        count = len(self._pairs)
        self.search_: dict[float, float] = {}
        if given is None:
            penalties = RIDGES * gram.scale / count
            errors = self._validator(case).errors(penalties * count)
            self.search_ = dict(zip(penalties.tolist(), errors.tolist(), strict=False))
        penalty = given or min(self.search_, key=self.search_.__getitem__)
        fit = _Differences(self._features, self._pairs)
        weights = self._features @ (fit.solve(penalty * count) / values[real])
        self.function_ = ScoreFunction(side, weights, -float((gram.matrix @ weights).mean()))
        self.effective_dimension_, self.penalty_ = fit.dimension(penalty * count), penalty
        return self

    def predict(self, objects: Any) -> Vector:
        """One score for each object. Those of the labelled objects average zero."""
        self._require_fit()
        return self.function_(new_objects(self.function_.side, objects, "objects"))

    def validate(self, case: str | None = None) -> Validation:
        """Cross-validated predictions of the differences, with `.c_index` and `.mse`."""
        self._require_fit()
        return self._validator(case or self._case).at(self.penalty_ * len(self._pairs))

    def _validator(self, case: str) -> CrossValidation:
        one_of(case, "case", checks.CASES)
        if case not in self._validators:
            self._validators[case] = CrossValidation(self._fold, self._pairs, case, sign=-1)
        return self._validators[case]

    def _fold(self, train: PairList, test: PairList) -> Callable[[float], Vector]:
        return partial(_Differences(self._features, train).predict, test)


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
