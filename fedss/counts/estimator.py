"""The regression as a scikit-learn estimator, on a matrix of numbers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fedss.arrays import Matrix, Vector, dense
from fedss.counts import families
from fedss.counts.groups import Answers, group_answers, shown_groups
from fedss.counts.regression import check_family, criteria, estimate
from fedss.counts.sampling import Sampling
from fedss.counts.tallies import check_amounts
from fedss.counts.whitening import Predictors
from fedss.counts.wording import MAX_COUNT
from fedss.errors import InputError
from fedss.options import whole_number

_X: dict[str, Any] = {"dtype": np.float64, "ensure_min_features": 0}  # none: intercepts alone
_Y = {"dtype": None, "ensure_2d": False}


class GroupedCountRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Maximum likelihood for counts that are exact, or known only by their group.

    `family` is "poisson", "zip" or "negbin". `groups` are each group's lowest count, by default
    read from the answers. `zero` lists the columns of X, by position or name, in ZIP's logit of
    P(structural zero), by default all. Both parts get an intercept. `lowest` is the least count
    that the sample could hold, where the likelihood is truncated; by default it is judged.

    Fitted: `intercept_`, `coef_`; `zero_intercept_`, `zero_coef_` for "zip"; `alpha_` for "negbin";
    `covariance_` and `standard_errors_`, in that order and with log(alpha) for alpha;
    `groups_`, `lowest_`, `log_likelihood_`, `aic_`, `bic_` and `mcfadden_adj_r2_`.

    >>> X, y = [[0], [0], [0], [1], [1], [1]], ["never", "1-2", "never", "1-2", "3+", "1-2"]
    >>> GroupedCountRegressor().fit(X, y).predict_proba([[1]]).shape
    (1, 3)
    """

    def __init__(
        self,
        family: str = "poisson",
        groups: Sequence[int] | None = None,
        zero: Sequence[int | str] | None = None,
        lowest: int | None = None,
    ) -> None:
        self.family = family
        self.groups = groups
        self.zero = zero
        self.lowest = lowest

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.positive_only = True
        tags.regressor_tags.poor_score = True  # the score is a log-likelihood, and never above 0
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        exposure: Any = None,
        frequencies: Any = None,
        clusters: Any = None,
    ) -> Self:
        """X is (rows, columns). y holds counts, or answers such as "1-2" and "40+".

        `sample_weight` holds sampling weights, and `frequencies` how many people gave each row.
        With `sample_weight` or `clusters`, the standard errors are sandwich errors.
        """
        check_family(self.family)
        if self.lowest is not None:
            whole_number(self.lowest, "lowest", 0, MAX_COUNT)
        X, y = validate_data(
            self, dense(X), y, validate_separately=(_X | {"ensure_min_samples": 2}, _Y)
        )
        y = _vector(column_or_1d(y, warn=True), len(X), "y")
        sampling, used = _sampling(len(X), sample_weight, frequencies, clusters)
        offset = _offset(exposure, len(X))
        X, y, offset = X[used], y[used], None if offset is None else offset[used]
        names = list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])]))
        self.zero_columns_ = self._zero_columns(names)
        count, zero = Predictors(names, list(X.T)), None
        if self.zero is not None:
            zero = Predictors([names[j] for j in self.zero_columns_], list(X.T[self.zero_columns_]))
        answers = _answers(y, self.groups, self.lowest)
        found = estimate(self.family, answers, count, zero, sampling, offset, self.lowest is None)
        answers, self.lowest_ = found.answers, found.answers.lowest
        self.intercept_, self.coef_ = found.count[0], found.count[1:]
        if self.family == "zip":
            self.zero_intercept_, self.zero_coef_ = found.second[0], found.second[1:]
        if self.family == "negbin":
            self.alpha_ = np.exp(found.second[0])
        self.covariance_ = found.covariance
        self.standard_errors_ = np.sqrt(np.diag(found.covariance))
        self.groups_ = shown_groups(answers, sampling.frequencies)
        self.log_likelihood_ = found.log_likelihood
        self.aic_, self.bic_, self.mcfadden_adj_r2_ = criteria(
            found.log_likelihood,
            found.null_log_likelihood,
            len(found.covariance),
            sampling.people(len(X)),
        ).values()
        self._exposed, self._scheme = exposure is not None, answers.groups
        return self

    def predict(self, X: Any, exposure: Any = None) -> Vector:
        """The mean count, structural zeros included, given that it reaches `lowest_`."""
        eta, second = self._predictors(X, exposure)
        mean: Vector = families.mean_count(self.family, eta, second, self.lowest_)
        return mean

    def predict_proba(self, X: Any, exposure: Any = None) -> Matrix:
        """(rows, groups): the probability of each of `groups_`."""
        eta, second = self._predictors(X, exposure)
        return families.probabilities(self.family, eta, second, self.groups_).T

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """The mean log-likelihood of the answers y: higher is better."""
        eta, second = self._predictors(X, exposure)
        answers = _answers(_vector(y, len(eta), "y"), self._scheme, self.lowest_)
        logs = np.empty(len(eta))
        order = np.argsort(answers.codes)
        for rows in np.split(order, np.flatnonzero(np.diff(answers.codes[order])) + 1):
            code = answers.codes[rows[0]]
            answer = families.Range(answers.low[code], answers.high[code])
            other = second[rows] if self.family == "zip" else second
            logs[rows] = families.derivatives(
                self.family, eta[rows], other, answer, self.lowest_
            ).log
        return float(np.average(logs, weights=_weights(sample_weight, len(eta))))

    def _predictors(self, X: Any, exposure: Any) -> tuple[Vector, Any]:
        check_is_fitted(self, "coef_")
        X = validate_data(self, dense(X), reset=False, **_X)
        if self._exposed != (exposure is not None):
            raise InputError("Give `exposure` here exactly when it was given to `fit`.")
        eta, offset = self.intercept_ + X @ self.coef_, _offset(exposure, len(X))
        eta = eta if offset is None else eta + offset
        if self.family == "zip":
            return eta, self.zero_intercept_ + X[:, self.zero_columns_] @ self.zero_coef_
        return eta, np.log(self.alpha_) if self.family == "negbin" else None

    def _zero_columns(self, names: list[str]) -> list[int]:
        if self.zero is None:
            return list(range(len(names)))
        if self.family != "zip":
            raise InputError('Only family="zip" has a zero part. Choose it, or leave `zero` out.')
        places: dict[Any, int] = {key: j for j, name in enumerate(names) for key in (j, name)}
        if unknown := [column for column in self.zero if column not in places]:
            raise InputError(f"X has no column {unknown[0]!r}. List `zero` by position or name.")
        return [places[column] for column in self.zero]


def _answers(y: Any, groups: Sequence[int] | None, lowest: int | None) -> Answers:
    if y.dtype.kind in "iuf":
        levels, codes = np.unique(y, return_inverse=True)
        return group_answers([str(level) for level in levels.tolist()], codes, groups, lowest)
    seen: dict[Any, int] = {}  # several times as quick as sorting text
    codes = np.array([seen.setdefault(answer, len(seen)) for answer in y.tolist()])
    return group_answers([str(level) for level in seen], codes, groups, lowest)


def _vector(values: Any, rows: int, name: str, dtype: Any = None) -> Any:
    vector = np.asarray(values, dtype)
    if vector.shape != (rows,):
        raise InputError(
            f"`{name}` has the shape {vector.shape}. Give one value for each row of X."
        )
    return vector


def _sampling(rows: int, weights: Any, frequencies: Any, clusters: Any) -> tuple[Sampling, Any]:
    """Also the rows to use: those of a weight and a frequency above zero."""
    weights, frequencies = _weights(weights, rows), _weights(frequencies, rows, "frequencies")
    if frequencies is not None:
        check_amounts(frequencies, "frequencies", whole=True)
    above = [each > 0 for each in (weights, frequencies) if each is not None]
    used = np.all(above, axis=0) if above else slice(None)
    sampling = Sampling(weights, frequencies).take(used)
    if clusters is not None:
        names = _vector(clusters, rows, "clusters")[used].astype(str)
        sampling = replace(sampling, clusters=np.unique(names, return_inverse=True)[1])
    return sampling, used


def _weights(values: Any, rows: int, name: str = "sample_weight") -> Any:
    if values is None:
        return None
    weights = _vector(values, rows, name, float)
    if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise InputError(f"`{name}` must be finite and from 0 up, and not all of its weights zero.")
    return weights


def _offset(exposure: Any, rows: int) -> Any:
    if exposure is None:
        return None
    exposure = _vector(exposure, rows, "exposure", float)
    if not ((exposure > 0) & (exposure < np.inf)).all():
        raise InputError("`exposure` must be finite and above 0. Drop the other rows.")
    return np.log(exposure)
