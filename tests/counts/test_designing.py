from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fedss.counts import design, fit
from fedss.counts.priors import point_prior
from fedss.counts.questionnaire import best_scheme
from fedss.errors import InputError

POINTS = pd.DataFrame({"mu": [1.5, 4, 9], "p_zero": [0.2, 0.7, 0.4], "weight": [0.5, 0.2, 0.3]})


def brute_force(criterion, inflated, alpha=0):
    """Every scheme of four groups, with J from numerical derivatives of scipy's probabilities."""

    def masses(mu, p):
        k = np.arange(400)[:, None]
        found = (
            stats.nbinom.pmf(k, 1 / alpha, 1 / (1 + alpha * mu))
            if alpha
            else stats.poisson.pmf(k, mu)
        )
        return (1 - p) * found + p * (k == 0)

    mu, p, h = POINTS.mu.to_numpy(), POINTS.p_zero.to_numpy() * inflated, 1e-5
    changes = [masses(mu + h, p) - masses(mu - h, p), masses(mu, p + h) - masses(mu, p - h)]
    slopes, at, values = np.array(changes[: 1 + inflated]) / (2 * h), masses(mu, p), {}
    for cuts in combinations(range(1, 17), 3):
        d, mass = np.add.reduceat(slopes, (0, *cuts), 1), np.add.reduceat(at, (0, *cuts))
        roots = np.linalg.eigvalsh(np.einsum("sgi,tgi,i", d, d / mass, POINTS.weight))
        values[0, *cuts] = {"A": 1 / (1 / roots).sum(), "D": roots.prod(), "E": roots[0]}[criterion]
    return values


@pytest.mark.parametrize("criterion", "ADE")
@pytest.mark.parametrize("inflated", [False, True])
def test_the_design_is_the_best_of_all_schemes(criterion, inflated):
    values = brute_force(criterion, inflated)
    prior = POINTS if inflated else POINTS.drop(columns="p_zero")
    found = design(4, prior=prior, criterion=criterion, compare=[0, 1, 2, 3]).summary
    assert tuple(found["groups"]) == max(values, key=values.get)
    assert found["value"] == pytest.approx(max(values.values()))
    ratio = (values[0, 1, 2, 3] / found["value"]) ** (0.5 if inflated and criterion == "D" else 1)
    assert found["compare"]["efficiency_against_best"] == pytest.approx(ratio)


def test_a_negative_binomial_design_is_the_best_for_its_mean():
    values = brute_force("D", False, alpha=0.4)
    prior = point_prior(POINTS.mu.to_numpy(), POINTS.weight.to_numpy(), None, 0.4)
    assert best_scheme(prior, 4, "D", False) == max(values, key=values.get)


def test_exact_poisson_counts_give_the_prior_mean_of_one_over_mu():
    found = design(5, mu=(1e-8, 80)).summary
    assert found["exact_value"] == pytest.approx(np.log(80 / 1e-8) / 80, rel=1e-9)
    assert found["efficiency"] == found["value"] / found["exact_value"] < 1


def test_a_pilot_stands_for_its_fitted_respondents():
    rows = pd.DataFrame({"y": [0, 1, 2, 5, 9, 10, 11, 12], "site": [*"aaaa", *"bbbb"]})
    found = design(4, pilot=fit(rows, "y ~ site").model).summary
    expected = design(4, prior=pd.DataFrame({"mu": [2, 10.5]})).summary
    assert found["groups"] == expected["groups"]
    assert found["value"] == pytest.approx(expected["value"])


@pytest.mark.parametrize(
    ("answers", "options", "cause"),
    [
        (4, {}, "exactly one"),
        (1, {"mu": 3}, "too few groups"),
        (2, {"mu": 3, "p_zero": 0.5}, "too few groups"),
        (4, {"mu": (0, 3)}, "above 0"),
        (4, {"mu": (5, 3)}, "lower number first"),
        (4, {"mu": 3, "p_zero": (0.5, 1)}, "between 0 and 1"),
        (4, {"mu": 3, "compare": [1, 2]}, "start at 0"),
        (4, {"prior": POINTS.rename(columns={"p_zero": "p0"})}, '"p0"'),
    ],
)
def test_an_unusable_request_names_its_cause(answers, options, cause):
    with pytest.raises(InputError, match=cause):
        design(answers, **options)


EXCESS = {"mu": (2, 10), "p_zero": (0.1, 0.5)}


@pytest.mark.parametrize(
    ("options", "groups", "value"),
    [
        ({"mu": (1, 10), "zero_alone": True}, [0, 1, 3, 7], 0.1932701834),
        ({"mu": (2, 15)}, [0, 3, 5, 8, 13], 0.1292359069),
        ({"mu": (0.5, 20), "zero_alone": True}, [0, 1, 2, 4, 7, 11, 17], 0.1673755222),
        (EXCESS | {"criterion": "A"}, [0, 1, 4, 8], 0.0931895599),
        (EXCESS | {"criterion": "D"}, [0, 1, 4, 8], 0.4892607790),
        (EXCESS | {"criterion": "E"}, [0, 1, 4, 8], 0.0949051209),
        ({"mu": (1, 10), "p_zero": (0.6, 0.9), "zero_alone": True}, [0, 1, 3, 5, 9], 0.2517651695),
    ],
)
def test_designs_are_those_of_the_r_package_grcdata(options, groups, value):
    found = design(len(groups), **options).summary
    assert found["groups"] == groups
    assert found["value"] == pytest.approx(value, abs=1e-9)
