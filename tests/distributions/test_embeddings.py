import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from fedss.distributions import DistributionRidge, embedding_gram
from fedss.distributions.bag_statistics import merged, shard_statistics
from fedss.distributions.bags import ArrayShard, array_shards
from fedss.distributions.embeddings import cross_gram, squared_norms


def pair_means(bags, others):
    return np.array([[rbf_kernel(a, b, gamma=0.3).mean() for b in others] for a in bags])


def test_exact_products_equal_the_mean_over_pairs_for_very_unequal_bags():
    random = np.random.default_rng(0)
    bags = [random.normal(size=(size, 3)) for size in (1, 511, 1, 4200, 2, 128, 700, 1)]
    expected = pair_means(bags, bags)
    np.testing.assert_allclose(embedding_gram(bags, 0.3), expected, rtol=1e-12)
    np.testing.assert_allclose(cross_gram(bags[:3], bags[3:], 0.3), expected[:3, 3:], rtol=1e-12)
    np.testing.assert_allclose(squared_norms(bags, 0.3), np.diag(expected), rtol=1e-12)


@pytest.mark.parametrize("outer", ["gaussian", "linear"])
def test_nystrom_embeddings_approach_the_exact_ones(synthetic, outer):
    (bags, y), (new, _) = synthetic(), synthetic(10, seed=1)
    model = DistributionRidge(outer=outer, inner_gamma=0.3, lambda1=1e-3)
    exact = model.set_params(embedding="exact").fit(bags, y).predict(new)
    model.set_params(embedding="nystrom", outer_gamma=model.outer_gamma_)
    gaps = [
        np.abs(model.set_params(landmarks=count).fit(bags, y).predict(new) - exact).max()
        for count in (5, 300)
    ]
    assert gaps[1] < 1e-3 < gaps[0]


def test_many_points_get_nystrom_embeddings_and_few_get_exact_ones(synthetic):
    model = DistributionRidge(inner_gamma=0.3, landmarks=50)
    assert model.fit(*synthetic()).embedding_ == "exact"
    bags, y = synthetic(sizes=(14_000, 15_000))
    assert model.fit(bags, y).embedding_ == "nystrom"
    new, truth = synthetic(3, seed=1, sizes=(70_000, 70_001))
    np.testing.assert_allclose(model.predict(new), truth, atol=0.05)


def test_the_survey_is_the_same_however_the_points_are_ordered_or_split():
    random = np.random.default_rng(0)
    bags = [1e9 + random.normal(size=(size, 2)) * 1e3 for size in (70_000, 1, 500_000, 30)]
    labels = np.arange(4.0)
    split = merged((shard_statistics(s, 2, 64) for s in array_shards(bags, labels)), 2, 64)
    whole = shard_statistics(ArrayShard([bag[::-1] for bag in bags], labels), 2, 64)
    assert split.sample.shape == (64, 2)
    np.testing.assert_array_equal(split.sample, whole.sample)
    mean, sd = split.moments(np.arange(4))
    np.testing.assert_allclose(mean, np.concatenate(bags).mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(sd, np.concatenate(bags).std(axis=0), rtol=1e-7)
