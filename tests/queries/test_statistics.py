"""Each statistic is the formula that query.proto states, and refuses what is past its limits."""

import numpy as np
import pytest
from scipy.special import expit

from fedss.errors import InputError
from fedss.privacy.clipping import Directions
from fedss.queries.statistics import Block, Models, Moment, Numbers, Residuals, Shape, Tallies
from fedss.tables.schema import Column

COLUMNS = Column("a"), Column("c", ("p", "q"))
FEATURES = np.array([[1, 0.5], [-2, 0], [0.25, 4]])
OUTCOME = np.array([1.0, 0, 1])
BLOCK = Block(
    np.array([[3, 1], [np.nan, 0], [-1, np.nan]]), OUTCOME, np.ones(3), Directions.rounded(FEATURES)
)
SCORES = 0.5 + FEATURES @ [1, -0.25]


def model(link, copies=1, width=2):
    return Models(link, np.full(copies, 0.5), np.tile([1, -0.25], (copies, 1))[:, :width])


def vectors(statistic):
    sent = type(statistic).from_message(statistic.to_message(), Shape(COLUMNS, 2))
    scalars, directions = sent(BLOCK)
    return scalars * directions.steps * directions.step[:, None]


def test_tallies_mark_each_level_and_each_empty_cell():
    assert vectors(Tallies(COLUMNS)).tolist() == [[0, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("squared", "expected"), [(False, [1.5, 0, -0.5]), (True, [1.25, 0, -0.75])]
)
def test_numbers_skip_gaps_and_columns_without_weight(squared, expected):
    found = vectors(Numbers(np.zeros(2), np.array([0.5, 0]), squared))
    assert found.T.tolist() == [expected, [0, 0, 0]]


def test_a_moment_falls_in_the_bin_of_its_prediction():
    found = vectors(Moment(model("identity"), (1, 1), 0.1, (-0.25, 1)))
    assert found == pytest.approx(
        np.eye(3)[[2, 0, 1]] * ((OUTCOME - SCORES) * (SCORES - 0.1))[:, None]
    )
    assert vectors(Moment(model("identity", width=0), (1, 0))).ravel().tolist() == [0.5, -0.5, 0.5]


@pytest.mark.parametrize("reach", [0, 1])
@pytest.mark.parametrize("link", ["logistic", "log"])
def test_residuals_are_weighted_as_stated(link, reach):
    mean = expit(SCORES) if link == "logistic" else np.exp(SCORES)
    residuals, largest = OUTCOME - mean, np.maximum(mean, 1 - mean)
    if link == "log":
        residuals, largest = residuals / np.sqrt(mean), np.sqrt(mean)
    if reach:
        residuals *= np.minimum(1, reach / (np.linalg.norm(FEATURES, axis=1) * largest))
    expected = residuals[:, None] * FEATURES
    assert vectors(Residuals(model(link), reach)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "statistic",
    [
        Numbers(np.zeros(3), np.ones(3)),
        Numbers(np.zeros(2), np.array([1, np.inf])),
        Moment(model("identity"), (2, 1)),
        Moment(model("identity"), (1,)),
        Moment(model("identity", copies=2), (1, 0)),
        Moment(model("identity", width=1), (1, 0)),
        Moment(model("identity"), (1, 0), np.nan),
        Moment(model("identity"), (1, 0), edges=tuple(range(64))),
        Residuals(model("cubic")),
        Residuals(model("identity", width=0)),
        Residuals(model("logistic"), -1),
        Residuals(model("logistic"), np.nan),
    ],
)
def test_a_malformed_statistic_is_refused(statistic):
    with pytest.raises(InputError):
        vectors(statistic)
