"""Every variant against the explicit Kronecker system, and every shortcut against refitting."""

import doctest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from fedss.errors import InputError
from fedss.pairwise import (
    BilinearSimilarity,
    ConvergenceError,
    KroneckerRidge,
    ScoreRanker,
    concordance_index,
    estimator,
)
from fedss.pairwise.labels import PairList
from fedss.pairwise.validation import folds

SIGN = {None: 0, "symmetric": 1, "skew": -1}


def rbf(a, b, gamma=0.3):
    return np.exp(-gamma * cdist(a, b, "sqeuclidean"))


def every_pair(height, width):
    return np.indices((height, width)).reshape(2, -1).T


def pair_kernel(k, g, a, b, sign=0):
    plain = k[np.ix_(a[:, 0], b[:, 0])] * g[np.ix_(a[:, 1], b[:, 1])]
    if not sign:
        return plain
    return (plain + sign * k[np.ix_(a[:, 1], b[:, 0])] * g[np.ix_(a[:, 0], b[:, 1])]) / 2


def explicit(k, g, pairs, y, ridge, asked, sign=0, center=True):
    mean = y.mean() if center and sign >= 0 else 0
    system = pair_kernel(k, g, pairs, pairs, sign) + ridge * np.eye(len(y))
    return mean + pair_kernel(k, g, asked, pairs, sign) @ np.linalg.solve(system, y - mean)


@pytest.fixture
def random():
    return np.random.default_rng(1)


LISTS = {
    "whole": lambda random, n, m: random.permutation(every_pair(n, m)),
    "twice": lambda random, n, m: np.tile(every_pair(n, m), (2, 1)),
    "few gaps": lambda random, n, m: random.permutation(every_pair(n, m))[9:],
    "triangle": lambda random, n, m: np.column_stack(np.triu_indices(n, 1, m)),
    "repeats": lambda random, n, m: random.integers(0, (n, m), (150, 2)),
}


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("symmetry", SIGN)
@pytest.mark.parametrize("kind", ["matrix", *LISTS])
def test_a_fit_equals_the_explicit_system(random, kind, symmetry, center):
    left = random.normal(size=(12, 3))
    right = left if symmetry else random.normal(size=(10, 2))
    n, m = len(left) - 3, len(right) - 3  # the last three have no labels
    pairs = every_pair(n, m) if kind == "matrix" else LISTS[kind](random, n, m)
    y = random.normal(2, 1, len(pairs))
    model = KroneckerRidge(0.002, gamma=0.3, symmetry=symmetry, center=center)
    if kind == "matrix":
        model.fit(left[:n], right[:m], y.reshape(n, m))
    else:
        model.fit(left, right, y, pairs)
    asked = every_pair(len(left), len(right))
    k, g = rbf(left, left), rbf(right, right)
    expected = explicit(k, g, pairs, y, 0.002 * len(y), asked, SIGN[symmetry], center)
    np.testing.assert_allclose(model.predict(left, right).ravel(), expected, atol=1e-8)
    np.testing.assert_allclose(model.predict(left, right, asked[::-7]), expected[::-7], atol=1e-8)


@pytest.mark.parametrize("symmetry", SIGN)
def test_a_sparse_list_equals_the_explicit_system(random, symmetry):
    objects = random.normal(size=(400, 3))
    pairs, asked = random.integers(0, 400, (2, 900, 2))
    y, k = random.normal(size=900), rbf(objects, objects)
    model = KroneckerRidge(1e-5, "precomputed", symmetry=symmetry).fit(k, k, y, pairs)
    assert hasattr(model.dual_coef_, "toarray")
    expected = explicit(k, k, pairs, y, 1e-5 * 900, asked, SIGN[symmetry])
    np.testing.assert_allclose(model.predict(k, k, asked), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        ("linear", lambda x: 0.5 * x @ x.T),
        ("polynomial", lambda x: (0.5 * x @ x.T + 1) ** 3),
        ("laplacian", lambda x: np.exp(-0.5 * cdist(x, x, "cityblock"))),
    ],
)
def test_each_side_has_its_own_kernel(random, kernel, formula):
    left, right, y = random.normal(size=(3, 6, 6))
    g, pairs = rbf(right, right), every_pair(6, 6)
    model = KroneckerRidge(0.01, (kernel, "precomputed"), (0.5, None)).fit(left, g, y)
    expected = explicit(formula(left), g, pairs, y.ravel(), 0.36, pairs)
    np.testing.assert_allclose(model.predict(left, g).ravel(), expected, atol=1e-9)


@pytest.mark.parametrize("penalty", [1e-6, 0.01, 100])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(
    ("case", "symmetry"),
    [(case, None) for case in ("pair", "left", "right", "both")]
    + [("pair", "symmetric"), ("pair", "skew")],
)
def test_a_shortcut_equals_refitting(random, case, symmetry, center, penalty):
    left = random.normal(size=(7, 2))
    left[1] = left[0]  # a singular Gram matrix
    right = left if symmetry else random.normal(size=(5, 3))
    y = random.normal(3, 1, (len(left), len(right)))
    model = KroneckerRidge(penalty, gamma=0.3, symmetry=symmetry, center=center)
    found = model.fit(left, right, y).validate(case)
    k, g, pairs, expected = rbf(left, left), rbf(right, right), every_pair(*y.shape), []
    for pair in pairs:
        row, column = (pairs == pair).T
        gone = {"pair": row & column, "left": row, "right": column, "both": row | column}[case]
        if symmetry:
            gone = gone | (pairs == pair[::-1]).all(axis=1)
        rest = pairs[~gone], y.ravel()[~gone]
        expected += [*explicit(k, g, *rest, penalty * y.size, pair[None], SIGN[symmetry], center)]
    assert found.method == "leave-out"
    np.testing.assert_allclose(found.predicted, expected, atol=1e-7)


@pytest.mark.parametrize("symmetry", SIGN)
@pytest.mark.parametrize("case", ["pair", "left", "right", "both"])
def test_cross_validation_equals_refitting_without_what_is_new(random, case, symmetry):
    objects, pairs = random.normal(size=(15, 2)), random.integers(0, 15, (200, 2))
    y, k, expected = random.normal(size=200), rbf(objects, objects), []
    for train, test in folds(PairList(*pairs.T, y), case, bool(symmetry)):
        seen = pairs[train]
        known = [set(seen.ravel())] * 2 if symmetry else [set(side) for side in seen.T]
        for i, j in pairs[test]:
            new = i not in known[0], j not in known[1]
            assert [i, j] not in seen.tolist()
            assert not symmetry or [j, i] not in seen.tolist()
            if case != "pair":
                one = any(new) if symmetry else new[case == "right"]
                assert all(new) if case == "both" else one
        expected += [*explicit(k, k, seen, y[train], 2, pairs[test], SIGN[symmetry])]
    model = KroneckerRidge(0.01, gamma=0.3, symmetry=symmetry).fit(objects, objects, y, pairs)
    np.testing.assert_allclose(model.validate(case).predicted, expected, atol=1e-2)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("case", ["pair", "left", "right", "both"])
def test_the_chosen_penalty_recovers_a_smooth_function(random, case, listed):
    left, right = random.normal(size=(2, 40, 2))
    truth = np.outer(np.sin(left[:, 0]), right[:, 1])
    y, pairs = truth + random.normal(0, 0.3, truth.shape), random.integers(0, 40, (700, 2))
    labels = (y[*pairs.T], pairs) if listed else (y,)
    model = KroneckerRidge().fit(left, right, *labels, case=case)
    assert model.penalty_ == min(model.search_, key=model.search_.get)
    assert model.validate().mse == pytest.approx(model.search_[model.penalty_], rel=1e-3)
    assert np.square(model.predict(left, right) - truth).mean() < 0.04


@pytest.mark.parametrize("symmetry", SIGN)
def test_the_effective_dimension_is_the_trace_of_the_hat_matrix(random, symmetry):
    x, pairs = random.normal(size=(6, 2)), every_pair(6, 6)
    model = KroneckerRidge(0.003, gamma=0.3, symmetry=symmetry).fit(x, x, np.eye(6))
    operator = pair_kernel(rbf(x, x), rbf(x, x), pairs, pairs, SIGN[symmetry]) / 36
    expected = np.trace(np.linalg.solve(operator + 0.003 * np.eye(36), operator))
    assert model.effective_dimension_ == pytest.approx(expected)


def test_scores_equal_the_explicit_system_of_the_centred_kernel(random):
    x, pairs = random.normal(size=(8, 2)), random.integers(0, 8, (40, 2))
    y, centring, ones = random.normal(size=40), np.eye(8) - 1 / 8, np.ones((8, 8))
    k = centring @ rbf(x, x) @ centring

    def kernel(a, b):  # the terms of the skew kernel of K + 1 that hold the constant once
        return pair_kernel(k, ones, a, b, -1) + pair_kernel(ones, k, a, b, -1)

    c = np.linalg.solve(kernel(pairs, pairs) + 0.4 * np.eye(40), y)
    scores = ScoreRanker(0.01, gamma=0.3).fit(x, y, pairs).predict(x)
    differences = np.subtract.outer(scores, scores).ravel()
    np.testing.assert_allclose(differences, kernel(every_pair(8, 8), pairs) @ c, atol=1e-9)
    assert scores.mean() == pytest.approx(0, abs=1e-12)


def test_wins_and_losses_order_new_items(random):
    x, pairs = random.normal(size=(90, 2)), random.integers(0, 60, (400, 2))
    merit = x[:, 0] + x[:, 1] / 2
    ranker = ScoreRanker().fit(x, np.sign(merit[pairs[:, 0]] - merit[pairs[:, 1]]), pairs)
    assert concordance_index(merit[60:], ranker.predict(x[60:])) > 0.85


def test_the_bilinear_matrix_equals_ridge_regression_on_outer_products(random):
    x, pairs, y = random.normal(size=(9, 3)), random.integers(0, 9, (30, 2)), random.normal(size=30)
    outer = x[pairs[:, 0], :, None] * x[pairs[:, 1], None, :]
    design = (outer + outer.transpose(0, 2, 1)).reshape(30, 9) / 2
    expected = np.linalg.solve(design.T @ design + 0.3 * np.eye(9), design.T @ y).reshape(3, 3)
    model = BilinearSimilarity(0.01).fit(x, y, pairs)
    np.testing.assert_allclose(model.matrix_, expected, atol=1e-8)
    np.testing.assert_allclose(model.predict(x, x), x @ expected @ x.T, atol=1e-8)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=2, max_size=70))
def test_the_concordance_index_equals_counting(entries):
    counted = [(np.sign(p - q) + 1) / 2 for a, p in entries for b, q in entries if a > b]
    expected = np.mean(counted) if counted else np.nan
    assert concordance_index(*np.array(entries).T) == pytest.approx(expected, nan_ok=True)


def test_no_convergence_is_an_error_and_leaves_no_model(random):
    x, pairs = random.normal(size=(30, 1)), random.integers(0, 30, (300, 2))
    model = KroneckerRidge(1e-18)
    with pytest.raises(ConvergenceError, match="larger penalty"):
        model.fit(x, x, random.normal(size=300), pairs)
    with pytest.raises(NotFittedError):
        model.predict(x, x)


def test_rounded_similarities_predict_as_the_exact_ones_do(random):
    x = random.normal(size=(60, 2))
    k, y = rbf(x, x), np.outer(x[:, 0], x[:, 1]) + random.normal(0, 0.3, (60, 60))
    assert np.linalg.eigvalsh(k.round(2))[0] < -0.01
    exact, rounded = (
        KroneckerRidge(3e-5, "precomputed").fit(gram, gram, y).predict(gram, gram)
        for gram in (k, k.round(2))
    )
    assert np.abs(exact - rounded).mean() < 0.1


EYE = np.eye(2)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"penalty": 0}, (EYE, EYE, EYE), "Give a number from"),
        ({"penalty": 1e-20}, (np.ones((2, 1)), EYE, EYE), "rounding would decide"),
        ({"kernel": "cosine"}, (EYE, EYE, EYE), "Choose from"),
        ({"symmetry": "skew"}, (EYE, 2 * EYE, EYE), "same objects"),
        ({"kernel": "precomputed"}, ([[1, 0.5], [0, 1]], EYE, EYE), "not symmetric"),
        ({"kernel": "precomputed"}, ([[1, 2], [2, 1]], EYE, EYE), "indefinite"),
        ({"kernel": "precomputed"}, (np.ones((2, 3)), EYE, EYE), "square"),
        ({}, (EYE, EYE, [[1, np.nan], [0, 1]]), r"y\[0, 1\] is nan"),
        ({}, (EYE, EYE, [1, 2]), "together with pairs"),
        ({}, (EYE, EYE, [1], [[0, -1]]), "from 0 to 1"),
        ({}, (EYE, EYE, [1], [[0.5, 1]]), "row number"),
        ({}, (EYE, EYE, [1, 2], [[0, 1]]), "2 labels for 1 pairs"),
        ({}, (EYE, EYE, [1], [[0, 1]]), "too few"),
    ],
)
def test_wrong_input_is_named(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        KroneckerRidge(**settings).fit(*arguments)


@pytest.mark.parametrize("symmetry", SIGN)
def test_a_grid_search_takes_a_row_for_each_pair(random, symmetry):
    x, pairs = random.normal(size=(15, 2)), random.integers(0, 15, (150, 2))
    y = x[pairs[:, 0], 0] * x[pairs[:, 1], 0] + x[pairs[:, 0], 1] - x[pairs[:, 1], 1]
    k, grid = rbf(x, x), {"penalty": [100, 1e-3]}
    expected = explicit(k, k, pairs, y, 0.15, pairs, SIGN[symmetry])
    for model, X in [
        (KroneckerRidge(gamma=0.3), x[pairs].reshape(-1, 4)),
        (KroneckerRidge(kernel="precomputed", objects=(k, k)), pairs),
    ]:
        model.set_params(symmetry=symmetry)
        search = GridSearchCV(model, grid, scoring="r2", cv=3, error_score="raise").fit(X, y)
        np.testing.assert_allclose(search.predict(X), expected, atol=1e-7)
        assert search.best_estimator_.score(X, y) == concordance_index(y, search.predict(X))


def test_the_docstring_examples_run():
    failed, attempted = doctest.testmod(estimator)
    assert attempted and not failed


def test_a_long_list_compares_penalties_on_one_fold_and_reports_on_all(random):
    left, right = random.normal(size=(2, 200, 2))
    truth, pairs = np.outer(np.sin(left[:, 0]), right[:, 1]), random.integers(0, 200, (10_000, 2))
    model = KroneckerRidge().fit(left, right, random.normal(truth[*pairs.T], 0.5), pairs)
    held = model.validate()
    assert len(held.y) == 10_000
    assert held.mse == pytest.approx(0.25, rel=0.1)
    assert held.mse != pytest.approx(model.search_[model.penalty_], rel=1e-6)
