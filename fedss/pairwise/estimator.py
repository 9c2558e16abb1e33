"""The kernel methods as scikit-learn estimators, on arrays. Objects here have no ids."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fedss.arrays import Matrix, Vector, dense
from fedss.errors import InputError
from fedss.options import whole_number
from fedss.pairwise import checks, measures
from fedss.pairwise.iterative import Listed
from fedss.pairwise.kronecker import KroneckerFit
from fedss.pairwise.problem import TOLERANCE, KernelFit, prepare
from fedss.pairwise.ranking import ScoreFit
from fedss.pairwise.sides import new_objects
from fedss.pairwise.validation import Validation


class _PairEstimator(BaseEstimator):  # type: ignore[misc]
    penalty: float | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "penalty_")

    def validate(self, case: str | None = None) -> Validation:
        """Held-out predictions with `.c_index` and `.mse`, by default for the case of `fit`."""
        check_is_fitted(self)
        return self._fit.validate(case or self._case)

    @property
    def effective_dimension_(self) -> float:
        return self._fit.effective_dimension

    def _solve(self, fit: KernelFit, case: str, tolerance: float = TOLERANCE) -> None:
        self.__dict__.pop("penalty_", None)  # a fit that fails leaves no model
        fit.fit(self.penalty, case, tolerance)
        self._fit, self._case, self.labelled_ = fit, case, fit.problem.labelled
        self.penalty_, self.search_ = fit.penalty, fit.search


class KroneckerRidge(RegressorMixin, _PairEstimator):  # type: ignore[misc]
    """Minimises mean((F(x, u) − y)²) + penalty · ‖F‖² under the kernel K(x, x′) G(u, u′).

    penalty: λ. None chooses it by held-out error.
    kernel: "rbf", "linear", "laplacian", "polynomial" or "precomputed"; or a (left, right) pair.
    gamma: the kernel's γ, or a (left, right) pair. None takes it from the features' spread.
    symmetry: None, "symmetric" or "skew". Both sides must then be the same objects.
    center: fit y less its mean, and add that back. A skew function has no mean to add.
    n_left: in an X with a row for each pair, how many columns are the left object's features. The
        others are the right object's. By default, half.
    objects: (left, right), as `fit` takes them. X then holds each pair's two row numbers instead.

    Fitted: `penalty_`, `dual_coef_`, `intercept_`, `n_iter_`, `effective_dimension_`, and
    `search_`, the held-out mean squared error of each penalty that was tried.

    >>> left, right = [[0.0], [1.0], [2.0]], [[0.0], [1.0]]
    >>> model = KroneckerRidge(penalty=1e-6).fit(left, right, [[1, 2], [3, 4], [5, 6]])
    >>> model.predict(left, right, pairs=[[2, 0]]).round(2)
    array([5.])
    >>> model.predict([[2.0, 0.0]]).round(2)
    array([5.])
    """

    def __init__(
        self,
        penalty: float | None = None,
        kernel: str | tuple[str, str] = "rbf",
        gamma: float | tuple[float | None, float | None] | None = None,
        symmetry: str | None = None,
        center: bool = True,
        n_left: int | None = None,
        objects: tuple[Any, Any] | None = None,
    ) -> None:
        self.penalty = penalty
        self.kernel = kernel
        self.gamma = gamma
        self.symmetry = symmetry
        self.center = center
        self.n_left = n_left
        self.objects = objects

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        left: Any,
        right: Any = None,
        y: Any = None,
        pairs: Any = None,
        *,
        case: str = "pair",
        tolerance: float = TOLERANCE,
    ) -> Self:
        """Either fit(X, y), with a row for each pair, or fit(left, right, y, pairs).

        `left` and `right` hold one object a row, or are Gram matrices.
        `y` is the left × right matrix, or a vector beside `pairs`, an n × 2 array of row numbers.
        `case` is what will be new in the pairs to predict: "pair", "left", "right" or "both".
        `tolerance` is the relative residual to which a pair list is solved.
        """
        for name in ("penalty_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if right is None or y is None:
            least = {"ensure_min_samples": 2, "ensure_min_features": 2}
            X, y = validate_data(
                self, dense(left), right if y is None else y, y_numeric=True, **least
            )
            self._split = self.n_left or X.shape[1] // 2
            left, right, pairs = self._sides(X)
        else:
            self._split = checks.object_rows(left, "left").shape[1]
        left, right = checks.object_rows(left, "left"), checks.object_rows(right, "right")
        problem = prepare(left, right, y, pairs, self.kernel, self.gamma, self.symmetry)
        self._solve(fit := KroneckerFit(problem, bool(self.center)), case, tolerance)
        self.function_, solver = fit.function, fit.system.solver
        self.dual_coef_, self.intercept_ = fit.function.coefficients, fit.function.mean
        self.n_iter_ = solver.iterations if isinstance(solver, Listed) else 0
        return self

    def predict(self, left: Any, right: Any = None, pairs: Any = None) -> Matrix:
        """A vector for predict(X) or for `pairs`; otherwise the left × right matrix.

        A precomputed side holds each new object's similarities to the objects given to `fit`.
        """
        check_is_fitted(self)
        if right is None:
            left, right, pairs = self._sides(validate_data(self, dense(left), reset=False))
        left = new_objects(self.function_.left, left, "left")
        right = new_objects(self.function_.right, right, "right")
        if pairs is None:
            return self.function_.matrix(left, right)
        return self.function_.at(left, right, *checks.pair_indices(pairs, (len(left), len(right))))

    def score(self, left: Any, right: Any = None, y: Any = None, pairs: Any = None) -> float:
        """The concordance index of the predictions. The arguments are as for `fit`."""
        if y is None:
            right, y = None, right
        return measures.concordance_index(y, self.predict(left, right, pairs))

    def _sides(self, X: Matrix) -> tuple[Any, Any, Any]:
        """Rows of pairs, as the two sides' distinct objects and each pair's two row numbers."""
        if self.objects is not None:
            return *checks.each_side(self.objects, "objects"), X
        if "precomputed" in checks.each_side(self.kernel, "kernel"):
            raise InputError("Give Gram matrices as `objects`, and row numbers in them as X.")
        split = whole_number(self._split, "n_left", 1, X.shape[1] - 1)
        halves = X[:, :split], X[:, split:]
        if self.symmetry and 2 * split == X.shape[1]:
            objects, places = np.unique(np.vstack(halves), axis=0, return_inverse=True)
            return objects, objects, places.reshape(2, -1).T
        (left, rows), (right, columns) = (np.unique(h, axis=0, return_inverse=True) for h in halves)
        return left, right, np.column_stack([rows, columns])


class ScoreRanker(_PairEstimator):
    """Learns a score f from labels y ≈ f(x) − f(u). The parameters are KroneckerRidge's.

    >>> items = [[0.0], [1.0], [2.0]]
    >>> ranker = ScoreRanker(penalty=1e-6).fit(items, [1, 1], pairs=[[1, 0], [2, 1]])
    >>> ranker.predict(items).round(2) + 0
    array([-1.,  0.,  1.])
    """

    def __init__(
        self, penalty: float | None = None, kernel: str = "rbf", gamma: float | None = None
    ) -> None:
        self.penalty = penalty
        self.kernel = kernel
        self.gamma = gamma

    def fit(self, objects: Any, y: Any, pairs: Any = None, *, case: str = "pair") -> Self:
        """`y` and `pairs` are as for KroneckerRidge, with `objects` on both sides."""
        objects = checks.object_rows(objects, "objects")
        fit = ScoreFit(prepare(objects, objects, y, pairs, self.kernel, self.gamma, "skew"))
        self._solve(fit, case)
        self.function_ = fit.function
        return self

    def predict(self, objects: Any) -> Vector:
        """One score for each object. Those of the labelled objects average zero."""
        check_is_fitted(self)
        return self.function_(new_objects(self.function_.side, objects, "objects"))


class BilinearSimilarity(_PairEstimator):
    """Learns F(x, u) = xᵀMu (2.20): the symmetric Kronecker fit with a linear kernel.

    `matrix_` is M. It is symmetric, and positive semi-definite as far as the labels make it so.

    >>> BilinearSimilarity(1e-9).fit([[1, 0], [0, 2]], [[3, 2], [2, 4]]).matrix_.round(2)
    array([[3., 1.],
           [1., 1.]])
    """

    def __init__(self, penalty: float | None = None) -> None:
        self.penalty = penalty

    def fit(self, objects: Any, y: Any, pairs: Any = None, **settings: Any) -> Self:
        """As KroneckerRidge.fit, with `objects` on both sides. `model_` is that fit."""
        objects = checks.object_rows(objects, "objects")
        model = KroneckerRidge(self.penalty, "linear", symmetry="symmetric", center=False)
        self.model_ = model.fit(objects, objects, y, pairs, **settings)
        assert isinstance(model._fit, KroneckerFit)
        self._fit, self._case, self.penalty_ = model._fit, model._case, model.penalty_
        self.matrix_ = model._fit.bilinear_matrix(objects)
        return self

    def predict(self, left: Any, right: Any, pairs: Any = None) -> Matrix:
        check_is_fitted(self)
        return self.model_.predict(left, right, pairs)
