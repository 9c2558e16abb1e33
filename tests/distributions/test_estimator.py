import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

from fedss.distributions import DistributionRidge, embedding_gram, estimator, search, training
from fedss.errors import InputError

FIXED = {"inner_gamma": 0.2, "outer_gamma": 4.0, "lambda1": 1e-3, "standardize": False}


def test_the_docstrings_example_runs():
    assert doctest.testmod(estimator) == (0, 5)


def test_bags_of_one_point_give_ordinary_kernel_ridge():
    points = np.random.default_rng(0).normal(size=(40, 3))
    y = np.sin(points[:30, 0])
    model = DistributionRidge(**FIXED | {"outer": "linear", "outer_gamma": None})
    peer = KernelRidge(alpha=30e-3, kernel="rbf", gamma=0.2).fit(points[:30], y - y.mean())
    found = model.fit(points[:30, None], y).predict(points[30:, None])
    np.testing.assert_allclose(found, peer.predict(points[30:]) + y.mean(), atol=1e-10)


def test_a_divided_fit_is_the_average_of_its_parts_by_size(synthetic):
    (bags, y), (new, _) = synthetic(11), synthetic(5, seed=1)
    each = [DistributionRidge(**FIXED).fit(bags[k::3], y[k::3]).predict(new) for k in range(3)]
    found = DistributionRidge(parts=3, **FIXED).fit(bags, y).predict(new)
    np.testing.assert_allclose(found, np.average(each, axis=0, weights=[4, 4, 3]), atol=1e-10)


@pytest.mark.parametrize("parts", [1, 3])
def test_the_reported_error_is_that_of_refitting_without_each_bag(synthetic, parts):
    bags, y = synthetic(14)
    gram = embedding_gram(bags, 0.2)
    kernel = np.exp(-4 * (np.diag(gram)[:, None] + np.diag(gram) - 2 * gram))
    held_out = np.zeros(14)
    for bag in range(14):
        for own in (np.arange(first, 14, parts) for first in range(parts)):
            rest, mean = own[own != bag], y[own].mean()
            peer = KernelRidge(alpha=len(own) * 1e-3, kernel="precomputed")
            peer.fit(kernel[np.ix_(rest, rest)], y[rest] - mean)
            held_out[bag] += len(own) / 14 * (mean + peer.predict(kernel[[bag]][:, rest])[0])
    model = DistributionRidge(parts=parts, **FIXED).fit(bags, y)
    assert model.loo_rmse_ == pytest.approx(np.sqrt(np.mean((held_out - y) ** 2)))


def test_it_works_in_scikit_learns_cross_validation(synthetic):
    bags, y = synthetic(45)
    assert cross_val_score(DistributionRidge(), bags, y, cv=3).min() > 0.6
    search = GridSearchCV(DistributionRidge(**FIXED), {"lambda1": [100, 1e-3]}, cv=3).fit(bags, y)
    assert search.best_params_ == {"lambda1": 1e-3}


def test_a_bandwidth_chosen_on_some_bags_serves_all(synthetic, monkeypatch):
    monkeypatch.setattr(search, "PILOT_BAGS", 20)
    monkeypatch.setattr(training, "PART_EQUATIONS", 25)
    model = DistributionRidge(embedding="nystrom", landmarks=60).fit(*synthetic(70))
    assert (model.parts_, len(model.dual_coef_)) == (3, 70)
    assert model.score(*synthetic(seed=1)) > 0.8


def test_units_and_constant_columns_do_not_matter(synthetic):
    bags, y = synthetic()
    moved = [np.column_stack([bag * [1e-6, 1e6] + 5, np.full(len(bag), 0.1)]) for bag in bags]
    found = DistributionRidge().fit(moved, y).predict(moved)
    np.testing.assert_allclose(found, DistributionRidge().fit(bags, y).predict(bags), atol=1e-5)


def test_a_wild_point_counts_as_any_far_point(synthetic):
    bags, y = synthetic()
    new = [np.vstack([bags[0], [[far, 0]]]) for far in (100, 1e20)]
    far, wild = DistributionRidge(**FIXED).fit(bags, y).predict(new)
    assert wild == pytest.approx(far)


def test_equal_labels_or_equal_bags_predict_the_mean(synthetic):
    bags, y = synthetic(6)
    assert DistributionRidge().fit(bags, [2] * 6).predict(bags) == pytest.approx(2)
    assert DistributionRidge().fit([bags[0]] * 6, y).predict(bags[:1]) == pytest.approx(y.mean())


BAGS = [np.eye(2) * size for size in range(1, 5)]


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({}, {"bags": [*BAGS[:3], np.empty((0, 2))]}, "Bag 3 has shape"),
        ({}, {"bags": [*BAGS[:3], np.eye(3)]}, "Bag 3 has 3 columns"),
        ({}, {"bags": [*BAGS[:3], [[1, np.nan]]]}, "Bag 3 holds NaN"),
        ({}, {"bags": [*BAGS[:3], [["a", "b"]]]}, "Bag 3 is not an array of numbers"),
        ({}, {"bags": [np.ones((2, 2))] * 4}, "All points are the same"),
        ({}, {"y": [1, 2]}, "one label a bag"),
        ({}, {"y": [1, 2, 3, np.nan]}, "unlabeled"),
        ({}, {"unlabeled": BAGS}, "need a second penalty"),
        ({}, {"operator": np.eye(3)}, "4 columns"),
        ({}, {"operator": np.zeros((1, 4))}, "all zero"),
        ({"laplacian": True}, {"operator": np.eye(4)}, "not both"),
        ({"lambda2": 1}, {}, "no V"),
        ({"lambda1": -1}, {}, "lambda1 is -1"),
        ({"inner_gamma": 1e11}, {}, "rounding"),
        ({"parts": 3}, {}, "at most 2"),
        ({"outer": "cubic"}, {}, "Choose from"),
        ({"schedule": (2, 1)}, {}, "r = 2"),
    ],
)
def test_bad_input_is_named(settings, changes, message):
    with pytest.raises(InputError, match=message):
        DistributionRidge(**settings).fit(**{"bags": BAGS, "y": [1, 2, 3, 4]} | changes)


def test_the_baseline_is_kernel_ridge_on_the_means_refitted_without_each_bag():
    random = np.random.default_rng(0)
    bags = random.normal(size=(30, 5, 2))
    means = ((bags - bags.mean(axis=(0, 1))) / bags.std(axis=(0, 1))).mean(axis=1)
    y = np.sin(3 * means[:, 0]) + random.normal(0, 0.1, 30)
    model = DistributionRidge().fit(bags, y)
    assert model.embedding_ == "means"
    peer = KernelRidge(alpha=30 * model.lambda1_, kernel="rbf", gamma=model.outer_gamma_)
    held_out = cross_val_predict(peer, means, y - y.mean(), cv=30) + y.mean()
    assert (
        model.baseline_loo_rmse_
        == model.loo_rmse_
        == pytest.approx(np.sqrt(np.mean((held_out - y) ** 2)))
    )
    assert model.predict(bags) == pytest.approx(
        peer.fit(means, y - y.mean()).predict(means) + y.mean(), abs=1e-6
    )


@pytest.mark.parametrize("embedding", ["exact", "nystrom"])
def test_one_wild_value_does_not_flatten_its_column(synthetic, embedding):
    (bags, y), (new, truth) = synthetic(), synthetic(seed=1)
    bags, new = (
        [bag * [1, 0] + [0, 1] * np.cos(np.arange(len(bag)))[:, None] for bag in some]
        for some in (bags, new)
    )
    clean = DistributionRidge(embedding=embedding, landmarks=128).fit(bags, y).score(new, truth)
    bags[3][0, 0] = 9999
    wild = DistributionRidge(embedding=embedding, landmarks=128).fit(bags, y).score(new, truth)
    assert wild > clean - 0.05 > 0.6


def test_a_lucky_dip_of_the_error_near_interpolation_is_not_chosen():
    random, scores = np.random.default_rng(0), []
    for _ in range(8):
        centres = random.normal(size=80)
        bags = random.normal(centres[:, None, None], size=(80, 10, 2))
        model = DistributionRidge().fit(bags[:15], random.normal(np.sin(centres[:15]), 0.3))
        scores.append(model.score(bags[15:], np.sin(centres[15:])))
    assert min(scores) > 0.6


def test_data_frames_with_their_columns_in_another_order_are_refused(synthetic):
    bags, y = synthetic()
    frames = [pd.DataFrame(bag, columns=["x", "z"]) for bag in bags]
    model = DistributionRidge(**FIXED).fit(frames, y)
    assert model.predict(frames) == pytest.approx(model.predict(bags))
    with pytest.raises(InputError, match=r"Bag 1 .* same order"):
        model.predict([frames[0], frames[1][["z", "x"]]])
