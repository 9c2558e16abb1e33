"""Real tables on which a prediction can go wrong with no warning."""

import numpy as np
import pytest

from benchmarks.accuracy_real_tables import TABLES, RealTable
from benchmarks.prediction import drawn, one_run


def runs(real, count):
    population, rng = real.population(), np.random.default_rng(0)
    known = population.schema.columns, population.values, real.people, rng
    return np.array([one_run(drawn(*known, dictionary=s % 2), s) for s in range(count)], float).T


@pytest.mark.parametrize("name", ["MedExp med", "medpar los"])
def test_a_skewed_outcome_keeps_its_mean_and_its_interval_holds(name):
    found, skill, ratio, low, high, _ = runs(next(one for one in TABLES if one.name == name), 6)
    assert np.median(ratio) == pytest.approx(1, abs=0.2)
    assert skill.min() > -0.05
    assert np.sum((low <= found) & (found <= high)) >= 4


def test_a_count_with_a_rare_predictor_is_never_predicted_wildly():
    real = RealTable("COUNT/rwm5yr", "docvis", 8000, "hospvis age outwork female self edlevel4")
    assert runs(real, 6)[1].min() > 0.02
