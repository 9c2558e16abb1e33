"""Distribution regression as a scikit-learn estimator."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fedss.arrays import Vector
from fedss.distributions.bags import MAX_MAGNITUDE, ArrayShard, array_shards, checked_bags
from fedss.distributions.penalties import Operator
from fedss.distributions.settings import DistributionSettings
from fedss.distributions.training import Trained, train
from fedss.distributions.workers import connected
from fedss.errors import InputError


class DistributionRidge(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel ridge regression on the mean embeddings of bags of points (Yu 2021).

    It minimises mean (f − y)² + lambda1·‖f‖² + lambda2·‖Vf‖² on each part, and averages the parts.
    A bandwidth or penalty left as None is chosen by leave-one-bag-out.

    outer: "gaussian" or "linear", the kernel between embeddings.
    inner_gamma, outer_gamma: γ in exp(−γ·distance²), between points and between embeddings.
    laplacian: whether V is that of the graph of nearest bags.
    schedule: (r, beta), to take lambda1, lambda2 and the parts from the theory.
    parts: bag k goes to part k mod parts. By default there is one for each 2,000 bags.
    embedding: "exact", "nystrom" with this many `landmarks`, "means", or "auto".
    standardize: whether columns are first scaled by the training points' mean and SD.

    >>> random = np.random.default_rng(0)
    >>> spreads = random.uniform(1, 3, 60)
    >>> bags = [random.normal(0, spread, (50, 2)) for spread in spreads]
    >>> model = DistributionRidge().fit(bags[:40], spreads[:40])
    >>> model.score(bags[40:], spreads[40:]) > 0.8
    True
    """

    bag_: str | None

    def __init__(
        self,
        *,
        outer: str = "gaussian",
        inner_gamma: float | None = None,
        outer_gamma: float | None = None,
        lambda1: float | None = None,
        lambda2: float | None = None,
        laplacian: bool = False,
        schedule: tuple[float, float] | None = None,
        parts: int | None = None,
        embedding: str = "auto",
        landmarks: int = DistributionSettings.landmarks,
        standardize: bool = True,
    ) -> None:
        self.outer = outer
        self.inner_gamma = inner_gamma
        self.outer_gamma = outer_gamma
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.laplacian = laplacian
        self.schedule = schedule
        self.parts = parts
        self.embedding = embedding
        self.landmarks = landmarks
        self.standardize = standardize

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def fit(
        self,
        bags: Iterable[Any],
        y: Any,
        *,
        unlabeled: Iterable[Any] = (),
        operator: Any = None,
        client: Any = None,
    ) -> Self:
        """Fit on arrays of shape (points, columns), with one label each in `y`.

        unlabeled: more bags, for the second penalty alone.
        operator: V, a dense or sparse matrix with a column for each bag, then each unlabeled one.
        client: a Dask client or a scheduler's address, to run the tasks there.
        """
        settings = DistributionSettings(**self.get_params())
        bags, unlabeled = list(bags), list(unlabeled)
        if unlabeled and not self.laplacian and operator is None:
            raise InputError("Unlabeled bags need a second penalty. Give laplacian or an operator.")
        names = _column_names(bags[0]) if bags else []
        every = checked_bags(_same_columns(bags + unlabeled, names))
        labels = np.r_[_checked_labels(y, len(bags)), np.full(len(unlabeled), np.nan)]
        given = None if operator is None else _checked_operator(operator, len(every))
        shards, width = array_shards(every, labels), every[0].shape[1]
        with connected(client) as workers:
            self._keep(train(shards, width, settings, given, workers, lambda _: None))
        self._names = names
        return self

    def predict(self, bags: Iterable[Any]) -> Vector:
        """One prediction for each bag."""
        check_is_fitted(self)
        found = checked_bags(_same_columns(bags, self._names), self.n_features_in_)
        return self.predictor_.predict(ArrayShard(found, np.full(len(found), np.nan)))[1]

    def fit_tables(
        self,
        tables: Sequence[Any],
        bag: str,
        outcome: str,
        columns: Sequence[str] = (),
        *,
        client: Any = None,
    ) -> Self:
        """Fit on files or data frames with a row per point, as the command does.

        With a client, each file is read by a worker that has it.
        """
        from fedss.distributions.adapter import train_on_tables

        data = {"data": tables if isinstance(tables, list | tuple) else [tables]}
        settings = DistributionSettings(**self.get_params())
        names = [columns] if isinstance(columns, str) else list(columns)
        trained, found, notes = train_on_tables(
            data, bag, outcome, names, settings, client, lambda _: None
        )
        self._keep(trained)
        self.bag_, self.columns_, self.notes_ = bag, found, notes
        return self

    def predict_table(self, table: Any) -> dict[str, float]:
        """After `fit_tables`: the prediction for each bag of a file or a data frame, by name."""
        from fedss.distributions.tables import TableShard

        check_is_fitted(self)
        if self.bag_ is None:
            raise InputError("A fit on arrays knows no column names. Use predict, or fit_tables.")
        names, values = self.predictor_.predict(TableShard(table, self.bag_, self.columns_))
        return dict(zip(names, values.tolist(), strict=True))

    def _keep(self, trained: Trained) -> Self:
        self.predictor_ = predictor = trained.predictor
        self.bag_, self.columns_, self.notes_, self._names = None, [], [], []
        self.n_features_in_ = len(predictor.scaling.centre)
        self.embedding_ = type(predictor.support).__name__.lower()
        self.inner_gamma_ = predictor.inner_gamma or None
        self.outer_gamma_ = predictor.outer.gamma if predictor.outer.bounded else None
        self.lambda1_, self.lambda2_, self.parts_ = trained.lambda1, trained.lambda2, trained.parts
        self.dual_coef_, self.intercept_ = predictor.coefficients, predictor.intercept
        self.loo_rmse_, self.baseline_loo_rmse_ = trained.error, trained.baseline_error
        return self


def _column_names(bag: Any) -> list[Any]:
    return list(getattr(bag, "column_names", getattr(bag, "columns", ())))


def _same_columns(bags: Iterable[Any], names: list[Any]) -> Iterator[Any]:
    """Columns are taken by position, so data frames must not disagree about it."""
    for place, bag in enumerate(bags):
        if names and (own := _column_names(bag)) and own != names:
            raise InputError(
                f"Bag {place} has the columns {own}, and the fit's first bag has {names}. "
                "Give every bag the same columns, in the same order."
            )
        yield bag


def _checked_labels(y: Any, count: int) -> Vector:
    try:
        labels = np.asarray(y, dtype=float)
    except (TypeError, ValueError):
        raise InputError("y holds something that is not a number. Give a number a bag.") from None
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(f"y has shape {labels.shape} for {count} bags. Give one label a bag.")
    if not (np.abs(labels) < MAX_MAGNITUDE).all():
        raise InputError("y holds NaN or infinity. Give bags without a label as `unlabeled`.")
    return labels.ravel()


def _checked_operator(operator: Any, count: int) -> Operator:
    shape = np.shape(operator)
    if len(shape) != 2 or shape[1] != count:
        raise InputError(
            f"The operator has shape {shape}. Give a matrix with {count} columns: "
            "one for each bag, then one for each unlabeled bag."
        )
    entries = sparse.coo_array(operator, dtype=float)
    return Operator(entries.row.astype(np.int64), [str(bag) for bag in entries.col], entries.data)
