"""One person moves the integer sums by at most the bound, whatever the rows and the query."""

import io
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

from fedss.kernels import KERNELS, Kernel
from fedss.privacy.clipping import UNIT, Directions
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.queries.query import Part, Query
from fedss.queries.snapshot import Snapshot, write_snapshot
from fedss.queries.statistics import STATISTICS, Count, Models, Moment, Numbers, Residuals, Tallies
from fedss.tables.rows import Rows
from fedss.tables.schema import Column, Schema

COLUMNS = Column("a"), Column("b"), Column("c", ("p", "q", "r"))
SCHEMA = Schema(COLUMNS, Column("y", (), -1e300, 1e300), "id")
ROWS, CENTRES, FEATURES = 3000, 150, 37
EXTREMES = [0, 1e-320, 1, -1e9, 1e154, -1e300, np.nan]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("fedss.queries.snapshot.MAX_ROWS_IN_BLOCK", 701)


def snapshot(values, outcome, persons):
    pieces = np.array_split(np.arange(len(outcome)), 3)
    rows = [Rows(values[p], outcome[p], pa.array(persons[p].astype(str))) for p in pieces if len(p)]
    write_snapshot(file := io.BytesIO(), SCHEMA, rows)
    return Snapshot(file, SCHEMA)


def ordinary(rng):
    values = np.column_stack([rng.normal(size=(ROWS, 2)), rng.integers(0, 3, ROWS)])
    return values, rng.normal(size=ROWS), rng.integers(1, ROWS, ROWS)


def some_features(rng, kernel="gaussian", weight=1.0, reach=5.0, amplify=1.0):
    ones = np.ones(5)
    encoding = Encoding(COLUMNS, 0 * ones, -reach * ones, reach * ones, 0 * ones, weight * ones)
    centres, projection = rng.normal(size=(CENTRES, 5)), rng.normal(size=(CENTRES, FEATURES))
    offset = rng.normal(size=FEATURES)
    return Features(encoding, Kernel(kernel, 0.2), centres, amplify * projection, offset)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    own_rows=st.sampled_from([1, 2, 7, 400]),
    extreme=st.sampled_from(EXTREMES),
    kernel=st.sampled_from(KERNELS),
    weight=st.sampled_from([1, 1, 1e-200, 1e200]),
    amplify=st.sampled_from([1, 1e8, 1e90, 1e-310]),
    size=st.sampled_from([0, 0.01, 1, 1e9, 1e300, np.inf, np.nan]),
    link=st.sampled_from(["identity", "logistic"]),
    bound=st.sampled_from([1e-99, 1e-3, 1, 77.7, 1e99]),
)
@example(1, 1, 1, "gaussian", 1, 1, 1, "identity", 1e4)  # nothing is clipped, so all rounding shows
def test_removing_a_person_moves_each_sum_by_at_most_the_bound(
    seed, own_rows, extreme, kernel, weight, amplify, size, link, bound
):
    rng = np.random.default_rng(seed)
    values, outcome, persons = ordinary(rng)
    own = np.isin(np.arange(ROWS), rng.choice(ROWS, own_rows, replace=False))
    persons[own], values[own, 0], outcome[own] = 0, extreme, np.nan_to_num(extreme)
    with np.errstate(all="ignore"):
        coefficients = size * rng.normal(size=(2, FEATURES))
    two, one = Models(link, np.ones(2), coefficients), Models(link, np.ones(1), coefficients[:1])
    statistics = [
        *(Count(), Tallies(COLUMNS), Residuals(two), Residuals(two, reach=3)),
        *(Numbers(np.zeros(3), np.full(3, weight), squared) for squared in (False, True)),
        *(Moment(one, powers, 0.1, (-1, 0.3, 0.6)) for powers in [(0, 0), (2, 0), (1, 1)]),
    ]
    assert {statistic.field for statistic in statistics} == set(STATISTICS)
    features = some_features(rng, kernel, weight, 1e300, amplify)
    query = Query(tuple(Part(statistic, bound) for statistic in statistics), features)

    everyone, others, alone = (
        snapshot(values[kept], outcome[kept], persons[kept]).sums(query)
        for kept in (slice(None), ~own, own)
    )
    assert np.array_equal(everyone - others, alone)  # nobody else's integers moved
    for part, moved in zip(query.parts, query.split(everyone - others), strict=True):
        for copy in moved.reshape(part.statistic.size).tolist():
            assert sum(number**2 for number in copy) <= UNIT**2


@pytest.mark.parametrize("bound", [1e3, 5])
def test_sums_equal_the_mean_of_each_persons_clipped_rows(bound):
    rng = np.random.default_rng(0)
    (values, outcome, persons), features = ordinary(rng), some_features(rng)
    c = 0.05 * rng.normal(size=(1, FEATURES))
    query = Query((Part(Residuals(Models("identity", np.ones(1), c)), bound),), features)

    points = np.column_stack([values[:, :2], values[:, 2:] == np.arange(3)])
    phi = rbf_kernel(points, features.centres, 0.2) @ features.projection - features.offset
    vectors = (outcome - 1 - phi @ c[0])[:, None] * phi
    vectors *= np.minimum(1, bound / np.linalg.norm(vectors, axis=1, keepdims=True))
    expected = sum(vectors[persons == person].mean(axis=0) for person in set(persons))

    site = snapshot(values, outcome, persons)
    first, again = site.sums(query), site.sums(query)  # the second from stored features
    assert np.array_equal(first, again)
    assert np.linalg.norm(query.read(first)[0] - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("kernel", KERNELS)
def test_features_have_no_rounding_that_could_depend_on_a_rows_place(kernel):
    """Only exact sums give the same bits in any order, and for a row on its own."""
    rng = np.random.default_rng(0)
    values, features = ordinary(rng)[0], some_features(rng, kernel)
    backwards = replace(
        features, centres=features.centres[::-1], projection=features.projection[::-1]
    )
    assert np.array_equal(features(values), backwards(values))
    assert np.array_equal(features(values)[:50], [features(row[None])[0] for row in values[:50]])
    directions, c = Directions.rounded(features(values)), rng.normal(size=(3, FEATURES))
    mirrored = replace(directions, steps=directions.steps[:, ::-1].copy())
    assert np.array_equal(directions.times(c), mirrored.times(c[:, ::-1]))
