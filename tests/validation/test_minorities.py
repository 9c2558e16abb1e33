"""An outcome or a weight that is alike for nearly everyone, and far from that for a few."""

import numpy as np

from fedss.tables.schema import Column
from tests.validation.test_measures import EVENT, RHO, RISK, drawn, figures, pooled, validated

COLUMNS = [Column(name, (), 0, 50, declared=True) for name in "sy"]


def ceiling(share, count, seed):
    """The score is just above the ceiling, so that all residuals are on one side."""
    rng = np.random.default_rng(seed)
    score, low = rng.normal(45.08, 0.02, count), rng.uniform(14, 40, count)
    outcome = np.where(rng.random(count) < share, low, 45)
    return np.column_stack([0 * score, 0 * score, score, outcome])


def ratios(share):
    """Each run's row for O/E, and how many margins lie between each stated one and the truth."""
    truth = pooled(ceiling(share, 200_000, 99), binary=False)[1]
    answers = [validated(ceiling(share, 4000, seed), *COLUMNS, RHO, seed) for seed in range(12)]
    found, low = (np.array([figures(x, key)[1] for x in answers]) for key in ("estimate", "low"))
    return [x.rows[1] for x in answers], (np.abs(found - truth) / (found - low))[~np.isnan(found)]


def test_a_minority_in_sight_is_not_capped_away():
    rows, misses = ratios(0.04)
    assert len(misses) == len(rows) and misses.max() < 2


def test_a_minority_out_of_sight_leaves_a_reason_and_no_wrong_figure():
    rows, misses = ratios(0.01)
    assert np.all(misses < 2)
    assert any("whether the outcome varies" in (row["note"] or "") for row in rows)


def test_a_heavy_minority_leaves_no_wrong_effective_size():
    for seed in range(12):
        rows, rng = drawn(True, 4000, seed), np.random.default_rng(seed)
        heavy = rng.random(4000) < 0.03
        rows[:, 1] = w = np.where(heavy, rng.uniform(20, 40, 4000), rng.uniform(1, 1.2, 4000))
        size = validated(rows, RISK, EVENT, RHO, seed, weights="w").people["effective"]
        assert size is None or 2 / 3 < size * (w @ w) / w.sum() ** 2 < 3 / 2
