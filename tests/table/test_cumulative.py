import numpy as np
import pytest
from sklearn.isotonic import isotonic_regression

from fedss.analyses.cumulative import rising, square_root
from fedss.analyses.tails import Ladder
from fedss.formulas.building import columns
from fedss.formulas.expression import Block
from fedss.privacy.clipping import UNIT, People
from fedss.queries.statistics import Cells


def site_sums(statistic, values, starts=None):
    ones = np.ones(len(values))
    with np.errstate(all="ignore"):
        block = Block(values[:, None], ones, People(starts, ones), rounded=True)
        return statistic.total(block, 1) / UNIT


def test_a_sites_sums_decode_to_the_counts():
    cells = np.random.default_rng(0).integers(100, size=5000)
    root = square_root(50)
    sums = site_sums(Cells(columns(0), 50, 2, matrix=root.matrix), cells.astype(float))
    assert root.counts(sums).ravel() == pytest.approx(np.bincount(cells), abs=0.01)


def test_the_covariance_is_that_of_decoded_noise_and_beats_a_histogram():
    root = square_root(128)
    decoded = root.cumulative(np.random.default_rng(0).normal(size=(4000, 128)))
    assert decoded.var(axis=0) == pytest.approx(root.cumulative_covariance.diagonal(), rel=0.12)
    assert decoded.std(axis=0).max() < np.sqrt(128) / 4


def test_rising_is_isotonic_regression():
    values = np.random.default_rng(0).normal(size=200) + np.arange(200) / 50
    assert rising(values) == pytest.approx(isotonic_regression(values))


def test_a_ladder_counts_people_and_finds_the_length_that_few_pass():
    lengths = np.random.default_rng(0).lognormal(size=3000)
    ladder, halves = Ladder.between(0.1, 100), np.repeat(lengths / 2, 2)
    sums = site_sums(ladder.cells(columns(0).person_sum()), halves, np.arange(0, 6000, 2))
    assert ladder.people(sums) == pytest.approx(3000, abs=0.01)
    assert ladder.beyond(sums) == pytest.approx((lengths[:, None] >= ladder.rungs).sum(0), abs=0.01)
    assert 24 <= (lengths > ladder.bound(sums, 30)).sum() <= 36
    assert (ladder.bound(sums, 5000), ladder.bound(sums, -1)) == pytest.approx((0.1, 100))
