import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

from fedss.distributions import DistributionRidge, schedule

FIXED = {"inner_gamma": 0.2, "outer_gamma": 4.0, "standardize": False}


def outer_kernel(bags):
    gram = np.array([[rbf_kernel(a, b, gamma=0.2).mean() for b in bags] for a in bags])
    distances = (np.diag(gram)[:, None] + np.diag(gram) - 2 * gram).clip(0)
    return np.exp(-4 * distances), distances


def minimised(kernel, y, second_penalty):
    """f at all bags, by a general optimiser that sees the objective's values alone."""
    root = np.linalg.cholesky(kernel)  # f = root @ w has the norm of w

    def objective(w):
        f = root @ w
        return np.mean((f[: len(y)] + y.mean() - y) ** 2) + 0.01 * w @ w + 0.3 * second_penalty(f)

    found = minimize(objective, np.zeros(len(kernel)), jac="3-point", options={"gtol": 1e-10})
    return y.mean() + root @ found.x


@pytest.mark.parametrize("rows", [3, 30])
def test_a_given_operator_gives_the_minimum_of_the_objective(synthetic, rows):
    bags, y = synthetic(18)
    operator = np.random.default_rng(1).normal(size=(rows, 16)) / rows
    model = DistributionRidge(lambda1=0.01, lambda2=0.3, **FIXED)
    model.fit(bags[:12], y[:12], unlabeled=bags[12:16], operator=operator)
    expected = minimised(outer_kernel(bags)[0], y[:12], lambda f: np.sum((operator @ f[:16]) ** 2))
    np.testing.assert_allclose(model.predict(bags), expected, atol=1e-6)


def test_the_laplacian_gives_the_minimum_of_the_objective(synthetic):
    bags, y = synthetic(22)
    kernel, distances = outer_kernel(bags)
    graph = kneighbors_graph(distances[:20, :20], 7, metric="precomputed")
    a, b = (graph + graph.T).nonzero()
    model = DistributionRidge(lambda1=0.01, lambda2=0.3, laplacian=True, **FIXED)
    model.fit(bags[:12], y[:12], unlabeled=bags[12:20])
    expected = minimised(kernel, y[:12], lambda f: np.mean((f[a] - f[b]) ** 2))
    np.testing.assert_allclose(model.predict(bags), expected, atol=1e-6)


def test_each_part_obeys_the_whole_of_a_given_operator(synthetic):
    bags, y = synthetic(12)
    operator = np.zeros((1, 12))
    operator[0, [2, 5]] = 1, -1
    model = DistributionRidge(lambda1=1e-4, lambda2=1e6, parts=3, **FIXED)
    first, second = model.fit(bags, y, operator=operator).predict([bags[2], bags[5]])
    assert abs(y[2] - y[5]) > 1
    assert first == pytest.approx(second, abs=1e-4)


def test_lambda2_helps_when_unlabeled_bags_show_the_clusters():
    centres, y = make_moons(260, noise=0.04, random_state=0)
    random = np.random.default_rng(0)
    bags = [centre + random.normal(0, 0.05, (8, 2)) for centre in centres]
    errors = {}
    for lambda2 in (0.0, None):
        model = DistributionRidge(laplacian=True, lambda2=lambda2)
        model.fit(bags[:10], y[:10], unlabeled=bags[10:160])
        errors[lambda2] = np.sqrt(np.mean((model.predict(bags[160:]) - y[160:]) ** 2))
    assert model.lambda2_ > 0
    assert errors[None] < errors[0.0] / 2, errors


@pytest.mark.parametrize(
    ("r", "beta", "expected"),
    [
        (1, 1, (1 / 16, 1 / 256 / 6, 16)),
        (0.5, 1, (1 / 64, 1 / 64 / 6, 1)),
        (0.25, 0.5, (1 / 256, 1 / 256 / 6, 1)),
    ],
)
def test_the_schedule_has_the_theorems_values(r, beta, expected):
    assert schedule(4096, r, beta, c_v=3) == pytest.approx(expected)


def test_a_schedule_sets_the_penalties_and_the_parts(synthetic):
    model = DistributionRidge(schedule=(1, 1), laplacian=True, **FIXED).fit(*synthetic(27))
    assert (model.lambda1_, model.lambda2_, model.parts_) == pytest.approx((1 / 3, 1 / 36, 3))
