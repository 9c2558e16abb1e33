"""Kronecker kernel ridge regression (Wang 2021, chapter 2)."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.options import one_of
from fedss.pairwise import checks, measures
from fedss.pairwise.checks import ConvergenceError
from fedss.pairwise.complete import Complete
from fedss.pairwise.iterative import Listed
from fedss.pairwise.labels import PairList, as_list, read_labels
from fedss.pairwise.sides import SimilaritySide, fit_side, new_objects
from fedss.pairwise.systems import PairFunction, System
from fedss.pairwise.validation import RIDGES, CrossValidation, Shortcuts, Validation

TOLERANCE = 1e-10
FOLD_TOLERANCE = 1e-4  # enough to compare penalties


@dataclass(eq=False)
class Estimator:
    """scikit-learn's conventions, without the second that importing it takes."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            one_of(name, "parameter", self.get_params())
            setattr(self, name, value)
        return self

    def _require_fit(self) -> None:
        if not hasattr(self, "penalty_"):
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


@dataclass(eq=False)
class KroneckerRidge(Estimator):
    """Minimises mean((F(x, u) − y)²) + penalty · ‖F‖² under the kernel K(x, x′) G(u, u′).

    penalty: λ. None chooses it by held-out error.
    kernel: "rbf", "linear", "laplacian", "polynomial" or "precomputed"; or a (left, right) pair.
    gamma: the kernel's γ, or a (left, right) pair. None takes it from the features' spread.
    symmetry: None, "symmetric" or "skew". Both sides must then be the same objects.
    center: fit y less its mean, and add that back. A skew function has no mean to add.

    Fitted: `penalty_`, `dual_coef_`, `intercept_`, `n_iter_`, `effective_dimension_`, and
    `search_`, the held-out mean squared error of each penalty that was tried.

    >>> left, right = [[0.0], [1.0], [2.0]], [[0.0], [1.0]]
    >>> model = KroneckerRidge(penalty=1e-6).fit(left, right, [[1, 2], [3, 4], [5, 6]])
    >>> model.predict(left, right, pairs=[[2, 0]]).round(2)
    array([5.])
    """

    penalty: float | None = None
    kernel: str | tuple[str, str] = "rbf"
    gamma: float | tuple[float | None, float | None] | None = None
    symmetry: str | None = None
    center: bool = True

    def fit(
        self,
        left: Any,
        right: Any,
        y: Any,
        pairs: Any = None,
        *,
        case: str = "pair",
        tolerance: float = TOLERANCE,
    ) -> Self:
        """`left` and `right` hold one object a row, or are Gram matrices.

        `y` is the left × right matrix, or a vector beside `pairs`, an n × 2 array of row numbers.
        `case` is what will be new in the pairs to predict: "pair", "left", "right" or "both".
        `tolerance` is the relative residual to which a pair list is solved.
        """
        vars(self).pop("penalty_", None)  # a fit that fails leaves no model
        one_of(case, "case", checks.CASES)
        tolerance = checks.tolerance(tolerance)
        given = None if self.penalty is None else checks.positive(self.penalty, "penalty")
        self._case = case
        self._prepare(left, right, y, pairs)
        self.search_ = self._search() if given is None else {}
        self._solve(given or min(self.search_, key=self.search_.__getitem__), tolerance)
        return self

    def predict(self, left: Any, right: Any, pairs: Any = None) -> Matrix:
        """The left × right matrix, or a vector for `pairs`.

        A precomputed side holds each new object's similarities to the objects given to `fit`.
        """
        self._require_fit()
        left = new_objects(self.function_.left, left, "left")
        right = new_objects(self.function_.right, right, "right")
        if pairs is None:
            return self.function_.matrix(left, right)
        return self.function_.at(left, right, *checks.pair_indices(pairs, (len(left), len(right))))

    def score(self, left: Any, right: Any, y: Any, pairs: Any = None) -> float:
        """The concordance index of the predictions."""
        return measures.concordance_index(y, self.predict(left, right, pairs))

    def validate(self, case: str | None = None) -> Validation:
        """Held-out predictions with `.c_index` and `.mse`, by default for the case of `fit`."""
        self._require_fit()
        return self._validator(case or self._case).at(self.penalty_ * self._count)

    @property
    def effective_dimension_(self) -> float:
        left, right = (gram.eigenvalues / len(gram) for gram in self._grams)
        return measures.effective_dimension(left, right, self.penalty_, self._sign)

    def _prepare(self, left: Any, right: Any, y: Any, pairs: Any) -> None:
        one_of(self.symmetry, "symmetry", checks.SIGNS)
        self._sign = sign = checks.SIGNS[self.symmetry]
        self._center = bool(self.center) and sign >= 0
        kernels = checks.each_side(self.kernel, "kernel")
        gammas = checks.each_side(self.gamma, "gamma")
        left, right = checks.object_rows(left, "left"), checks.object_rows(right, "right")
        same = kernels[0] == kernels[1] and gammas[0] == gammas[1] and np.array_equal(left, right)
        if sign and not same:
            raise InputError(
                f'The symmetry "{self.symmetry}" swaps the two objects of a pair. Give the same '
                "objects, in the same order and with the same kernel, as left and as right."
            )
        self._labels, rows, columns = read_labels(y, pairs, (len(left), len(right)), bool(sign))
        self._count = int(np.size(y))
        first = second = fit_side(left, rows, kernels[0], gammas[0], "left")
        if not (same and np.array_equal(rows, columns)):
            second = fit_side(right, columns, kernels[1], gammas[1], "right")
        self.labelled_ = rows, columns
        self._sides, self._grams = (first[0], second[0]), (first[1], second[1])
        self._system = System(first[1], second[1], self._labels, sign, self._center)
        self._validators: dict[str, Shortcuts | CrossValidation] = {}

    def _search(self) -> dict[float, float]:
        penalties = RIDGES * self._grams[0].scale * self._grams[1].scale / self._count
        errors = self._validator(self._case).errors(penalties * self._count)
        return dict(zip(penalties.tolist(), errors.tolist(), strict=False))

    def _solve(self, penalty: float, tolerance: float) -> None:
        try:
            coefficients = self._system.solve(penalty * self._count, tolerance)
        except ConvergenceError:
            # The folds were solved loosely, so they may favour more than rounding allows.
            larger = [tried for tried in self.search_ if tried > penalty]
            if not larger:
                raise
            return self._solve(min(larger), tolerance)
        solver = self._system.solver
        self.function_ = PairFunction(self._sides[0], self._sides[1], coefficients, solver.mean)
        self.penalty_, self.dual_coef_, self.intercept_ = penalty, coefficients, solver.mean
        self.n_iter_ = solver.iterations if isinstance(solver, Listed) else 0
        return None

    def _validator(self, case: str) -> Shortcuts | CrossValidation:
        one_of(case, "case", checks.CASES)
        if case not in self._validators:
            solver, labels = self._system.solver, self._labels
            whole = not isinstance(labels, PairList) and (case == "pair" or not self._sign)
            if whole and isinstance(solver, Complete):
                self._validators[case] = Shortcuts(solver, np.asarray(labels), case, self._sign)
            else:
                pairs = as_list(labels)
                self._validators[case] = CrossValidation(self._fold, pairs, case, self._sign)
        return self._validators[case]

    def _fold(self, train: PairList, test: PairList) -> Callable[[float], Vector]:
        left, right = self._grams
        system = System(left, right, train, self._sign, self._center)
        return partial(_predict_fold, system, left.matrix, right.matrix, test)


def _predict_fold(
    system: System, left: Matrix, right: Matrix, test: PairList, ridge: float
) -> Vector:
    side, other = (SimilaritySide(len(gram), np.arange(len(gram))) for gram in (left, right))
    function = PairFunction(side, other, system.solve(ridge, FOLD_TOLERANCE), system.mean)
    return function.at(left, right, test.rows, test.columns)
