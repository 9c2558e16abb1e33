"""From pooled rows to a fitted function, with its bandwidth and penalty cross-validated."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.kernels import Kernel, kernel_product
from fedss.limits import MAX_CENTRES
from fedss.options import number, one_of, whole_number
from fedss.pooled import solvers
from fedss.pooled.rows import FOLDS, OUTCOME, Pooled, folds
from fedss.progress import Progress
from fedss.queries.encoding import Encoding
from fedss.study.spectrum import empirical_features

METHODS = ("ridge", "l1", "linear")
EXACT_ROWS = 2000
LANDMARKS = 1000
SEARCH_ROWS, SEARCH_LANDMARKS = 10_000, 400  # bandwidths are compared on this smaller problem
BANDWIDTHS = 2.0 ** np.arange(2, -6, -1)  # times the typical distance between rows
LAMBDAS = np.logspace(1, -9, 41)
GAMMAS = np.logspace(0.5, -7, 76)  # times the outcome's spread


@dataclass(frozen=True)
class PooledSettings:
    method: str = "ridge"
    penalty: float | None = None
    bandwidth: float | None = None
    landmarks: int | None = None
    intercept: bool = True

    def __post_init__(self) -> None:
        one_of(self.method, "method", METHODS)
        for name in ("penalty", "bandwidth", "landmarks"):
            if self.method == "linear" and getattr(self, name) is not None:
                raise InputError(f"The linear method takes no {name}. Leave that option out.")
        if self.penalty is not None:
            number(self.penalty, "penalty", 0, 1e100)
        if self.bandwidth is not None:
            number(self.bandwidth, "bandwidth", 1e-100, 1e100)
        if self.landmarks is not None:
            whole_number(self.landmarks, "number of landmarks", 1, MAX_CENTRES)


@dataclass(frozen=True)
class Function:
    """K(encoding(row), centres) @ weights + intercept. A linear one has β as its only centre."""

    encoding: Encoding
    kernel: Kernel
    centres: Matrix
    weights: Vector
    intercept: float

    def __call__(self, values: Matrix) -> Vector:
        points = self.encoding(values)
        return kernel_product(self.kernel, points, self.centres, self.weights) + self.intercept


@dataclass(frozen=True)
class Fit:
    function: Function
    settings: (
        PooledSettings  # with the penalty and the bandwidth as chosen, and landmarks if inexact
    )
    error: float  # the held-out mean squared error over all rows
    variance: float  # the outcome's
    by_fold: list[Function]

    def held_out(self, rows: Matrix) -> Vector:
        """For each of the sample's rows, the prediction of the fit that did not see it."""
        predictions = np.empty(len(rows))
        for fold, function in enumerate(self.by_fold):
            held = folds(rows) == fold
            predictions[held] = function(rows[held, :OUTCOME])
        return predictions


def fit_linear(
    rows: Pooled, encoding: Encoding, settings: PooledSettings, public: Matrix | None
) -> Fit:
    origin = encoding(rows.sample[:, :OUTCOME]).mean(axis=0) * settings.intercept
    shift = _shift(rows, settings)
    sums = rows.moments(lambda values: encoding(values) - origin, shift)
    if public is not None:
        z = np.column_stack([encoding(public) - origin, np.ones((len(public), 2))])
        public = solvers.mean_of(z.T @ z)
    solve = partial(solvers.linear, public=public, intercept=settings.intercept)
    _, error, by_fold = solvers.cross_validated(sums, solve)

    def function(solution: Vector) -> Function:
        beta, constant = solution[:-1], solution[-1] + shift - origin @ solution[:-1]
        return Function(encoding, Kernel("linear"), beta[None], np.ones(1), float(constant))

    whole = function(solve(solvers.mean_of(sums.sum(axis=0)))[:, 0])
    return Fit(whole, settings, error, _variance(sums), list(map(function, by_fold)))


def fit_kernel(
    rows: Pooled, encoding: Encoding, settings: PooledSettings, progress: Progress
) -> Fit:
    points = encoding(rows.sample[:, :OUTCOME])
    distinct = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    typical = float(np.sqrt(2 * points.var(axis=0).sum())) or 1
    if settings.bandwidth is None:
        progress("Choosing the bandwidth.")
        trials = (replace(settings, bandwidth=typical * b) for b in BANDWIDTHS.tolist())
        few, centres = rows.first(SEARCH_ROWS), distinct[:SEARCH_LANDMARKS]
        settings = min(trials, key=lambda trial: _fit_at(few, encoding, trial, centres).error)
    elif settings.bandwidth < (least := 1e-4 * typical):  # rounding would swamp the distances
        raise InputError(f"The bandwidth is too small for these rows. Give over {least:.2g}.")
    # With every distinct row as a centre, the span holds the exact solution: see (1.5).
    exact = rows.count == len(points) and len(distinct) <= (settings.landmarks or EXACT_ROWS)
    centres = distinct if exact else distinct[: settings.landmarks or LANDMARKS]
    progress(f"Fitting {rows.count:,} rows, with {FOLDS}-fold cross-validation.")
    settings = replace(settings, landmarks=None if exact else len(centres))
    return _fit_at(rows, encoding, settings, centres)


def _fit_at(rows: Pooled, encoding: Encoding, settings: PooledSettings, centres: Matrix) -> Fit:
    kernel = Kernel("gaussian", 0.5 / (settings.bandwidth or 1) ** 2)
    features, _ = empirical_features(encoding, kernel, centres, unrounded=True)
    shift = _shift(rows, settings)
    sums = rows.moments(features, shift)
    total = solvers.mean_of(sums.sum(axis=0))
    solver, penalties = solvers.ridge, LAMBDAS
    if settings.method == "l1":
        solver, penalties = solvers.l1, GAMMAS * np.sqrt(total[-1, -1])
    if settings.penalty is not None:
        penalties = np.array([settings.penalty], float)
    solve = partial(solver, penalties=penalties, intercept=settings.intercept)
    best, error, by_fold = solvers.cross_validated(sums, solve)

    def function(solution: Vector) -> Function:
        weights = features.projection @ solution[:-1]
        return Function(encoding, kernel, centres, weights, float(solution[-1] + shift))

    chosen = replace(settings, penalty=float(penalties[best]))
    whole = function(solve(total)[:, best])
    return Fit(whole, chosen, error, _variance(sums), list(map(function, by_fold)))


def _shift(rows: Pooled, settings: PooledSettings) -> float:
    """Squares of an outcome far from zero would cancel."""
    return float(rows.sample[:, OUTCOME].mean()) if settings.intercept else 0.0


def _variance(sums: Matrix) -> float:
    (_, mean), (_, square) = solvers.mean_of(sums[:, -2:, -2:].sum(axis=0))
    return float(square - mean**2)
