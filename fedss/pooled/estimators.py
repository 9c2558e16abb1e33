"""The baselines in scikit-learn's manner, on a matrix of numbers that is used as it is."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fedss.arrays import Vector, dense
from fedss.pooled.rows import Pooled
from fedss.pooled.training import Fit, PooledSettings, fit_kernel, fit_linear
from fedss.queries.encoding import Encoding
from fedss.tables.schema import Column


class _Baseline(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def predict(self, X: Any) -> Vector:
        check_is_fitted(self)
        return self._function(validate_data(self, dense(X), reset=False, dtype=np.float64))

    def _read(self, X: Any, y: Any) -> tuple[Pooled, Encoding]:
        X, y = validate_data(
            self, dense(X), y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        rows = np.column_stack([X, y, np.arange(len(y))])
        zero = np.zeros(X.shape[1])
        as_it_is = Encoding(
            (Column(""),) * len(zero), zero, zero - np.inf, zero + np.inf, zero, zero + 1
        )
        return Pooled.read(lambda: [rows]), as_it_is

    def _keep(self, fit: Fit) -> Self:
        self._function, self.intercept_, self.cv_error_ = (
            fit.function,
            fit.function.intercept,
            fit.error,
        )
        return self


class _KernelBaseline(_Baseline):
    _method: str

    def __init__(
        self,
        *,
        penalty: float | None = None,
        bandwidth: float | None = None,
        landmarks: int | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.penalty = penalty
        self.bandwidth = bandwidth
        self.landmarks = landmarks
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any) -> Self:
        """X has shape (rows, columns), and y has shape (rows,)."""
        given = PooledSettings(
            self._method, self.penalty, self.bandwidth, self.landmarks, self.fit_intercept
        )
        fit = fit_kernel(*self._read(X, y), given, lambda _: None)
        self.penalty_, self.bandwidth_ = fit.settings.penalty, fit.settings.bandwidth
        self.exact_ = fit.settings.landmarks is None
        self.centres_, self.dual_coef_ = fit.function.centres, fit.function.weights
        return self._keep(fit)


class PooledRidge(_KernelBaseline):
    """Kernel ridge regression: the least mean squared error + penalty · ‖f‖² (Wang 2021, 1.4).

    The kernel is exp(−‖x − u‖² / 2 bandwidth²). A penalty or bandwidth of None is cross-validated.
    The fit is exact up to 2,000 distinct rows, and uses 1,000 Nyström landmarks past that;
    `landmarks` sets both numbers. With `fit_intercept`, the outcome's mean is taken out first.

    Fitted: `penalty_`, `bandwidth_`, `exact_`, `centres_`, `dual_coef_`, `intercept_`, and
    `cv_error_`, the cross-validated mean squared error.

    >>> x = np.linspace(0, 6, 50)[:, None]
    >>> PooledRidge().fit(x, np.sin(x[:, 0])).predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    _method = "ridge"


class EmpiricalFeatureLasso(_KernelBaseline):
    """The least mean squared error + penalty · ‖c‖₁ over the rows' own empirical features.

    See Wang (2021), section 3.2. Parameters and fitted attributes are those of `PooledRidge`.
    """

    _method = "l1"


class SummaryLinear(_Baseline):
    """β = (X̃ᵀX̃/n)⁻¹ XᵀY/m, where X̃ is n unlabeled public rows (Wang 2021, section 3.1).

    With `fit_intercept`, each table is first centred on its own means.
    Fitted: `coef_`, `intercept_`, and `cv_error_`, the cross-validated mean squared error.
    """

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, public: Any = None) -> Self:
        """`public` has X's columns. Without it, this is ordinary least squares."""
        rows, encoding = self._read(X, y)
        if public is not None:
            public = validate_data(
                self, dense(public), reset=False, dtype=np.float64, ensure_min_samples=2
            )
        fit = fit_linear(
            rows, encoding, PooledSettings("linear", intercept=self.fit_intercept), public
        )
        self.coef_ = fit.function.centres[0]
        return self._keep(fit)
