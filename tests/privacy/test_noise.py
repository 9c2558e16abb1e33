import dp_accounting
import numpy as np
import pytest
from scipy import stats

from fedss.errors import Refusal
from fedss.privacy.accounting import epsilon_of
from fedss.privacy.clipping import UNIT
from fedss.privacy.noise import add_noise, query_cost
from fedss.study.epsilon import rho_for


@pytest.mark.parametrize("delta", [1e-6, 1e-9])
@pytest.mark.parametrize("multipliers", [[4.53], [20] * 16, [1.2, 3, 50], [0.7]])
def test_epsilon_agrees_with_googles_accountant(multipliers, delta):
    renyi = dp_accounting.rdp.RdpAccountant(list(1 + np.geomspace(0.1, 500, 3000)))
    tight = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    for multiplier in multipliers:
        renyi.compose(dp_accounting.GaussianDpEvent(multiplier))
        tight.compose(dp_accounting.GaussianDpEvent(multiplier))
    ours = epsilon_of(query_cost(multipliers, honest=2), delta)
    assert ours == pytest.approx(renyi.get_epsilon(delta), rel=1e-4)
    assert ours >= tight.get_epsilon(delta)


@pytest.mark.parametrize("epsilon", [0.01, 1, 8, 1000])
def test_the_cap_never_gives_more_than_the_epsilon_asked_for(epsilon):
    assert epsilon * (1 - 1e-8) < epsilon_of(rho_for(epsilon)) <= epsilon


def test_each_part_is_charged():
    assert query_cost([2] * 7, honest=9) == pytest.approx(7 / (2 * 2**2))


def test_each_part_gets_its_own_share_of_the_variance_and_large_sums_do_not_saturate():
    sums = np.full(8000, 2**60)
    loud, quiet = np.split((add_noise(np.split(sums, 2), [3, 0.01], honest=4) - sums) / UNIT, 2)
    assert stats.kstest(loud, stats.norm(0, 3 / 2).cdf).pvalue > 1e-7
    assert stats.kstest(quiet, stats.norm(0, 0.01 / 2).cdf).pvalue > 1e-7
    assert loud.std() == pytest.approx(3 / 2, rel=0.07)


@pytest.mark.parametrize("multiplier", [0, 15 / UNIT])
def test_a_scale_below_sixteen_units_is_refused(multiplier):
    with pytest.raises(Refusal, match="too little noise"):
        add_noise([np.zeros(1, np.int64)], [multiplier], honest=1)
