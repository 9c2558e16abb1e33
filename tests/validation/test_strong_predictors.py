"""A group who nearly all have the event, where noise can feign the few who do not."""

import numpy as np
import pytest

from fedss.analyses.accuracy.slope_limits import noise_margins
from fedss.analyses.accuracy.two_classes import expit, measures
from tests.validation.test_measures import EVENT, RHO, RISK, figures, validated


def two_groups(seed, count=6000):
    """The score is the true risk, so its slope and its O/E are 1."""
    rng = np.random.default_rng(seed)
    logits = np.where(rng.random(count) < 0.3, 5, -1.5) + 0.5 * rng.normal(size=count)
    outcome = rng.logistic(size=count) < logits
    return np.column_stack([0 * logits, 0 * logits, expit(logits), outcome])


def test_the_slope_and_the_ratio_of_a_true_risk_hold_one():
    answers = [validated(two_groups(seed), RISK, EVENT, 0.3 * RHO, seed) for seed in range(60)]
    found, low, high = (
        np.array([figures(answer, key)[2:] for answer in answers])
        for key in ("estimate", "low", "high")
    )
    misses = np.abs(found - 1) / np.where(found < 1, high - found, found - low)
    assert np.isnan(misses).mean() < 0.1
    assert np.nanmax(misses) < 1.5 and np.nanmean(misses > 1) < 0.08


@pytest.mark.parametrize("sd", [1, 15])
def test_the_noises_limits_are_each_passed_one_time_in_forty(sd):
    predicted, rng = expit(np.array([-2.5, -1.5, -0.5, 5])), np.random.default_rng(0)
    table, passed = 1500 * np.array([1 - predicted, predicted]), []
    for _ in range(400):
        noisy = table + rng.normal(0, sd, table.shape)
        if np.isfinite(slope := measures(noisy, predicted)[0][3]):
            margins = noise_margins(noisy, predicted, slope, lambda x: sd**2 * (x**2).sum((1, 2)))
            passed.append(margins < [slope - 1, 1 - slope])
    assert np.mean(passed, axis=0) == pytest.approx([0.025, 0.025], abs=0.02)
