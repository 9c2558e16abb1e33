import numpy as np
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

from fedss.errors import InputError
from fedss.pooled import EmpiricalFeatureLasso, PooledRidge, SummaryLinear
from fedss.pooled.rows import folds


def truth(x):
    return 3 + np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]


def sample(count, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3))
    return x, truth(x) + 0.3 * random.normal(size=count)


NEW = sample(200, seed=1)[0]


def ridge_oracle(x, y, new, penalty, centre=True):
    mean = y.mean() * centre
    return mean + KernelRidge(len(x) * penalty, kernel="rbf", gamma=0.5).fit(x, y - mean).predict(
        new
    )


def l1_oracle(x, y, new, penalty, centre=True):
    """Coordinate descent on the objective itself, which scikit-learn halves."""
    mean = y.mean() * centre
    vectors, values, _ = np.linalg.svd(rbf_kernel(x, gamma=0.5))
    design, at_new = (rbf_kernel(at, x, gamma=0.5) @ vectors / np.sqrt(values) for at in (x, new))
    lasso = Lasso(penalty / 2, fit_intercept=False, tol=1e-12).fit(design, y - mean)
    assert 0 < np.count_nonzero(lasso.coef_) < len(x)
    return mean + lasso.predict(at_new)


KERNEL_METHODS = pytest.mark.parametrize(
    ("kind", "oracle"), [(PooledRidge, ridge_oracle), (EmpiricalFeatureLasso, l1_oracle)]
)


@KERNEL_METHODS
@pytest.mark.parametrize("centre", [True, False])
def test_an_exact_fit_equals_scikit_learns_solution(kind, oracle, centre):
    x, y = sample(120)
    fitted = kind(penalty=0.01, bandwidth=1, fit_intercept=centre).fit(x, y)
    assert fitted.exact_
    assert fitted.predict(NEW) == pytest.approx(oracle(x, y, NEW, 0.01, centre), abs=1e-7)


@KERNEL_METHODS
def test_the_cross_validated_error_equals_that_of_refitting_without_each_fold(kind, oracle):
    x, y = sample(120)
    fold = folds(np.arange(120.0)[:, None])
    errors = [
        oracle(x[fold != k], y[fold != k], x[fold == k], 0.01) - y[fold == k] for k in range(5)
    ]
    fitted = kind(penalty=0.01, bandwidth=1).fit(x, y)
    assert fitted.cv_error_ == pytest.approx(np.mean(np.concatenate(errors) ** 2))


def test_repeated_rows_count_as_often_as_they_occur():
    x, y = sample(300)
    x = x.round()
    fitted = PooledRidge(penalty=0.01, bandwidth=1, landmarks=150).fit(x, y)
    assert fitted.exact_
    assert fitted.predict(NEW) == pytest.approx(ridge_oracle(x, y, NEW, 0.01), abs=1e-7)


def test_past_the_exact_size_every_row_enters_a_nystrom_fit():
    x, y = sample(30_000)
    fitted = PooledRidge(penalty=1e-4, bandwidth=1, landmarks=40).fit(x, y)
    features = Nystroem(gamma=0.5, n_components=40).fit(fitted.centres_).transform
    oracle = Ridge(3, fit_intercept=False).fit(features(x), y - y.mean())
    assert not fitted.exact_
    assert fitted.predict(NEW) == pytest.approx(y.mean() + oracle.predict(features(NEW)), abs=1e-7)


@pytest.mark.parametrize("kind", [PooledRidge, EmpiricalFeatureLasso])
def test_the_defaults_find_a_curved_function_in_any_units(kind):
    x, y = sample(250)
    predicted = kind().fit(x, y).predict(NEW)
    assert np.mean((predicted - truth(NEW)) ** 2) < 0.15 * truth(NEW).var()
    rescaled = kind().fit(x * 1e-6, 1e9 + 100 * y).predict(NEW * 1e-6)
    assert (rescaled - 1e9) / 100 == pytest.approx(predicted, abs=1e-4)


def test_the_linear_estimator_takes_its_covariance_from_the_public_rows():
    (x, y), public = sample(100), 2 * sample(60, seed=2)[0] + 1
    written = SummaryLinear(fit_intercept=False).fit(x, y, public)
    assert written.coef_ == pytest.approx(np.linalg.solve(public.T @ public / 60, x.T @ y / 100))
    assert written.intercept_ == 0
    centred = SummaryLinear().fit(x, y, public)
    beta = np.linalg.solve(np.cov(public.T, ddof=0), np.cov(x.T, y, ddof=0)[:3, 3])
    assert centred.predict(NEW) == pytest.approx(y.mean() + (NEW - x.mean(axis=0)) @ beta)


def test_without_public_rows_it_is_least_squares_whatever_the_units_or_the_rank():
    def awkward(x):
        return np.column_stack([x * [1e-6, 1, 1e6] + [0, 1e7, 0], x[:, 0], np.full(len(x), 0.1)])

    x, y = sample(100)
    expected = LinearRegression().fit(x, y).predict(NEW)
    assert SummaryLinear().fit(awkward(x), y).predict(awkward(NEW)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{"penalty": -1}, {"penalty": np.nan}, {"bandwidth": 1e-9}, {"landmarks": 10**6}]
)
def test_a_setting_out_of_range_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        PooledRidge(**options).fit(*sample(20))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [PooledRidge(bandwidth=4), EmpiricalFeatureLasso(bandwidth=4), SummaryLinear()]
)
def test_the_estimators_pass_scikit_learns_own_checks(estimator):
    check_estimator(estimator)
