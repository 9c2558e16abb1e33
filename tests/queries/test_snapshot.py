"""One person moves the integer sums by at most the bound, whatever the rows and the query."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

from fedss.errors import InputError
from fedss.formulas import building
from fedss.formulas.building import ONE, apply, columns, logistic, once_per_person, stack
from fedss.formulas.conditions import parse_condition
from fedss.formulas.expression import BINARY, UNARY, Block
from fedss.kernels import KERNELS, Kernel
from fedss.privacy.clipping import UNIT, Directions, People
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.queries.query import Part, Query
from fedss.queries.records import START, record_type
from fedss.queries.snapshot import Snapshot
from fedss.queries.statistics import Cells, Products
from fedss.queries.totals import read_total
from fedss.queries.variables import Derived, Variables
from fedss.queries.writing import query_nodes
from fedss.tables.schema import Column, Schema
from tests.queries.sites import received, snapshot, written

COLUMNS = Column("a"), Column("b"), Column("c", ("p", "q", "r")), Column("y")
PLAIN = Variables(Schema(COLUMNS, "id"))
RATIO = Derived(Column("ratio", (), -50, 50, declared=True), "a / b + y^3")
FILTERED = Variables(PLAIN.schema, (RATIO,), "b > -1 or c == 'q'")
ROWS, CENTRES, FEATURES = 2000, 60, 37
EXTREMES = [0, 1e-320, 1, -1e9, 1e154, -1e300, np.nan]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("fedss.queries.snapshot.MAX_ROWS_IN_BLOCK", 301)
    monkeypatch.setattr("fedss.queries.records.SORTED_BYTES", 20_000)


def ordinary(rng):
    a, b, y = rng.normal(size=(3, ROWS))
    return np.column_stack([a, b, rng.integers(0, 3, ROWS), y]), rng.integers(1, ROWS // 2, ROWS)


def some_features(rng, kernel="gaussian", weight=1.0, reach=5.0, amplify=1.0):
    ones = np.ones(5)
    vectors = 0 * ones, -reach * ones, reach * ones, 0 * ones, weight * ones
    centres, projection = rng.normal(size=(CENTRES, 5)), rng.normal(size=(CENTRES, FEATURES))
    encoding, offset = Encoding(COLUMNS[:3], *vectors), rng.normal(size=FEATURES)
    return Features(
        encoding, Kernel(kernel, 0.2), centres, amplify * projection, offset, places=(0, 1, 2)
    )


def every_operation(rng, size, weight):
    phi, y, x = building.features(FEATURES), columns(3), columns(0, 1, 4) * weight
    residual = y - logistic(phi @ (size * rng.normal(size=FEATURES)))
    u = x @ (size * rng.normal(size=(3, 9)))
    score, once = (residual * u).person_sum(), once_per_person(1 + 0 * y)
    cell, matrix = score.length().bin([0.1, 1, 10]), size * rng.normal(size=(4, 6))
    each = [apply(op, x) for op in UNARY] + [apply(op, x, y) for op in BINARY]
    return [
        *(Products(ONE), Products(residual, phi), Products(u * residual, u)),
        *(Products(score * once, score), Products(y, stack(each).fill(0)), Products(phi, y)),
        Cells(cell, 4, value=once),
        Cells(columns(2) * 4 + cell, 4, 3, residual, matrix),
        Products(u.take([0]), cell.lookup(matrix)),
    ]


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    own_rows=st.sampled_from([0, 1, 2, 7, 700]),  # 0: no person column
    extreme=st.sampled_from(EXTREMES),
    kernel=st.sampled_from(KERNELS),
    weight=st.sampled_from([1, 1, 1e-200, 1e200]),
    amplify=st.sampled_from([1, 1e8, 1e90, 1e-310]),
    size=st.sampled_from([0, 0.01, 1, 1, 1e9, 1e300]),
    where=st.sampled_from(["1 == 1", "ratio > 0", "missing(a) or abs(a) > 100 or a == 1"]),
    bound=st.sampled_from([1e-59, 1e-3, 1, 77.7, 1e59]),
)
@example(1, 0, 1, "gaussian", 1, 1, 1, "1 == 1", 1e4)  # nothing is clipped, so all rounding shows
@example(1, 700, 1, "gaussian", 1, 1, 1, "1 == 1", 1e4)
@example(1, 700, 1, "gaussian", 1, 1, 1, "1 == 1", 1)
def test_removing_a_person_moves_each_sum_by_at_most_the_bound(
    seed, own_rows, extreme, kernel, weight, amplify, size, where, bound
):
    rng = np.random.default_rng(seed)
    values, persons = ordinary(rng)
    own = np.isin(np.arange(ROWS), rng.choice(ROWS, own_rows or 1, replace=False))
    persons[own], values[own, 0], values[own, 3] = 0, extreme, np.nan_to_num(extreme)
    parts = tuple(Part(one, bound) for one in every_operation(rng, size, weight))
    scope = [(column, columns(at)) for at, column in enumerate(FILTERED.columns)]
    features = some_features(rng, kernel, weight, 1e300, amplify)
    query = received(Query(parts, features, parse_condition(where, scope, "")), FILTERED)
    others = "constant columns features stack take product length bin lookup person_sum"
    assert {node.op for node in query_nodes(query)} == {*UNARY, *BINARY, *others.split()}

    everyone, rest, alone = (
        snapshot(FILTERED, values[kept], persons[kept] if own_rows else None).sums(query)
        for kept in (slice(None), ~own, own)
    )
    assert np.array_equal(everyone - rest, alone)  # nobody else's integers moved
    for moved in query.split(alone):
        assert sum(number**2 for number in moved.tolist()) <= UNIT**2


@pytest.mark.parametrize("own_rows", [0, 1, 1500])  # 0: no person column
@pytest.mark.parametrize("stretches", [2, 7])
def test_the_stretches_add_up_to_the_whole_and_split_nobody(own_rows, stretches):
    rng = np.random.default_rng(0)
    values, persons = ordinary(rng)
    persons[rng.choice(ROWS, own_rows, replace=False)] = 0
    parts = tuple(Part(one, 1) for one in every_operation(rng, 1, 1))
    query = received(Query(parts, some_features(rng)), FILTERED)
    file = written(FILTERED, values, persons if own_rows else None)
    each = [Snapshot(file, 5, True, None, at, stretches).sums(query) for at in range(stretches)]
    assert np.array_equal(sum(each), Snapshot(file, 5, True).sums(query))
    assert sum(one.any() for one in each) >= 2


def test_a_query_of_many_parts_holds_the_values_of_only_a_few(monkeypatch):
    monkeypatch.setattr("fedss.queries.snapshot.MAX_ROWS_IN_BLOCK", 20_000)
    parts = (Part(Cells((columns(0) * at).bin([0, 9]), 3), 1) for at in range(100))
    query, site = Query(tuple(parts)), snapshot(PLAIN, np.ones((20_000, 4)))
    tracemalloc.start()
    found = read_total(query, site.sums(query))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found[8:10], [[[0, 20_000, 0]], [[0, 0, 20_000]]], rtol=1e-6)
    assert peak < 8 * 20_000 * 30


@pytest.mark.parametrize("noisy", [True, False])
@pytest.mark.parametrize("bound", [1e3, 5])
def test_a_persons_rows_are_added_and_then_clipped_once(bound, noisy):
    rng = np.random.default_rng(0)
    (values, persons), features = ordinary(rng), some_features(rng)
    c, phi = 0.05 * rng.normal(size=FEATURES), building.features(FEATURES)
    query = Query((Part(Products(columns(3) - 1 - phi @ c, phi), bound),), features)

    points = np.column_stack([values[:, :2], values[:, 2:3] == np.arange(3)])
    phi = rbf_kernel(points, features.centres, 0.2) @ features.projection - features.offset
    rows = (values[:, 3] - 1 - phi @ c)[:, None] * phi
    sums = np.array([rows[persons == person].sum(axis=0) for person in set(persons)])
    expected = np.minimum(1, bound / np.linalg.norm(sums, axis=1)) @ sums

    site = snapshot(PLAIN, values, persons, noisy)
    first, again = site.sums(query), site.sums(query)  # the second from stored features
    assert np.array_equal(first, again)
    assert np.linalg.norm(read_total(query, first)[0] - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize(("noisy", "error"), [(True, 1e-3), (False, 1e-7)])
def test_products_and_cells_are_the_sums_that_they_name(noisy, error):
    rng = np.random.default_rng(0)
    (values, persons), matrix = ordinary(rng), rng.normal(size=(2, 5))
    values[::7, 0] = np.nan
    x, y = columns(0, 1), columns(3)
    score = (y * x).person_sum()
    asked = [
        Products(x * y, x),
        Products(score * once_per_person(1 + 0 * x.length()), score),
        Cells(columns(2) * 2 + (y > 0), 2, 3, columns(0), matrix),
        Cells(columns(2) - 1, 2),
    ]
    query = Query(tuple(Part(one, 200) for one in asked), where=columns(1) < 1)
    found = read_total(query, snapshot(PLAIN, values, persons, noisy).sums(received(query, PLAIN)))

    whole = (values[:, 1] < 1) & ~np.isnan(values[:, 0])
    (a, _, c, y), x, who = values[whole].T, values[whole, :2], persons[whole]
    scores = np.array([y[who == person] @ x[who == person] for person in set(who)])
    expected = [
        (x.T * y) @ x,
        scores.T @ scores,
        [a[c == group] @ matrix[1 * (y[c == group] > 0)] for group in range(3)],
        [np.bincount(values[values[:, 1] < 1, 2].astype(int))[1:]],
    ]
    for ours, right in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, right, atol=error * np.abs(right).max())


def test_the_snapshot_keeps_a_row_outside_the_cohort_but_neither_its_values_nor_any_date():
    schema = Schema(
        (Column("age"), Column("born", declared=True, date=True), Column("w")), None, "w"
    )
    variables = Variables(schema, (), "born > '1970-01-02' and site != 'west'", ("west", "north"))
    rows = np.array([[50, 12345.0, 2], [61, 0, 2], [72, np.nan, 2], [83, 12345, 0]])
    records = np.frombuffer(written(variables, rows).getvalue()[START:], record_type(3))
    np.testing.assert_array_equal(records["values"], [[50, 2, 1], *[[np.nan] * 3] * 3])
    count = Query((Part(Products(ONE), 1),))
    assert read_total(count, snapshot(variables, rows).sums(count))[0].item() == pytest.approx(1)


def test_no_operation_gives_a_subnormal_number_whatever_it_is_given():
    """Those are slow to compute with, so the time taken would tell who is in the file."""
    ends = [0, 5e-324, 1e-300, 1e-160, 1e-70, 1, 700, 1e70, 1e160, 1e308, np.nan]
    grid = np.array([[a * sign, b, 0, 0] for a in ends for b in ends for sign in (1, -1)])
    held, kept = PLAIN.held(grid, None)
    a, b = columns(0), columns(1)
    nodes = [apply(op, a) for op in UNARY] + [apply(op, a, b) for op in BINARY]
    nodes += [apply(op, one, other) for op in "*/" for one in nodes for other in (one, b, 1e-310)]
    longer = summed = a
    for _ in range(9):
        longer, summed = stack([longer] * 256).length(), summed.person_sum().person_sum()
    nodes += [longer, b / longer, summed, b / summed]
    nodes += [stack([a, b]) @ np.array([1e-310, 1e-200]), stack([a, b]).length()]
    with np.errstate(all="ignore"):
        block = Block(held, kept, People(np.array([0]), kept), rounded=True)
        sizes = np.abs(np.hstack([block.whole(node) for node in nodes]))
    assert np.nanmax(sizes) < 2.0**302  # or a quotient could be subnormal before it is tamed
    assert sizes[sizes > 0].min() ** 2 > np.finfo(float).tiny


def test_each_operation_gives_a_row_the_same_bits_in_a_block_of_any_height():
    """numpy has more than one exp and log, and they differ in the last bit."""
    rows = np.random.default_rng(0).uniform(0.1, 9, (400, 2))
    nodes = [apply(op, columns(*places)) for op in UNARY for places in ([0], [1, 0])]
    nodes = [stack([*nodes, *(apply(op, columns(0), columns(1)) for op in BINARY)])]
    for height in (1, 9):
        blocks = [
            building.evaluate(nodes, rows[at : at + height])[0] for at in range(0, 400, height)
        ]
        assert np.array_equal(np.vstack(blocks), building.evaluate(nodes, rows)[0])


def test_no_persons_rows_let_a_wide_query_exhaust_the_memory(monkeypatch):
    """Or a coordinator could learn, from a crash, that somebody there has many rows."""
    monkeypatch.setattr("fedss.queries.footprint.BLOCK_NUMBERS", 2**14)
    monkeypatch.setattr("fedss.queries.snapshot.PERSON_NUMBERS", 2**16)
    monkeypatch.setenv("FEDSS_THREADS", "1")
    query = Query((Part(Products(stack([columns(0)] * 1000).length()), 1),))
    site = snapshot(PLAIN, np.ones((4000, 4)), np.zeros(4000))
    tracemalloc.start()
    site.sums(query)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000 * 1000 / 4


@pytest.mark.parametrize("others", [0, 1, 150, 300, 301])
def test_with_noise_a_wide_query_reads_a_persons_first_rows_whoever_stands_before(
    monkeypatch, others
):
    monkeypatch.setattr("fedss.queries.snapshot.PERSON_NUMBERS", 2**14)
    rng, persons = np.random.default_rng(0), np.r_[2 : 2 + others, [0, 1] * 400, [0] * 300]
    values = np.column_stack([persons < 2, persons, 0 * persons, rng.normal(size=len(persons))])
    phi = building.features(FEATURES)
    parts = Part(Products(ONE), 1e3), Part(Products(columns(3), phi), 1e3)
    query = Query(parts, some_features(rng), columns(0).equals(1))
    site, own = snapshot(PLAIN, values, persons), slice(others, None)
    alone = snapshot(PLAIN, values[own], persons[own]).sums(query)
    assert 100 < alone[0] * 1e3 / UNIT < 800
    for _ in range(2):  # the second from stored features
        assert np.array_equal(site.sums(query), alone)
    exact = snapshot(PLAIN, values, persons, noisy=False).sums(query)
    assert exact[0] * 1e3 / UNIT == pytest.approx(1100)


def test_a_snapshot_that_is_cut_while_in_use_is_refused(tmp_path):
    path, count = tmp_path / "rows.snapshot", Query((Part(Products(ONE), 1),))
    path.write_bytes(content := written(PLAIN, ordinary(np.random.default_rng(0))[0]).getvalue())
    with path.open("rb") as file:
        site = Snapshot(file, 4, noisy=True)
        site.sums(count)
        path.write_bytes(content[:30_001])
        with pytest.raises(InputError, match="damaged"):
            site.sums(count)


def test_a_person_with_too_many_rows_stops_the_site(monkeypatch):
    monkeypatch.setattr("fedss.limits.MAX_PERSON_ROWS", 99)
    with pytest.raises(InputError, match="One person has 100 rows"):
        written(PLAIN, np.zeros((100, 4)), np.zeros(100))


@pytest.mark.parametrize("kernel", KERNELS)
def test_features_have_no_rounding_that_could_depend_on_a_rows_place(kernel):
    """Only exact sums give the same bits in any order, and for a row on its own."""
    rng = np.random.default_rng(0)
    values, features = ordinary(rng)[0][:, :3], some_features(rng, kernel)
    backwards = replace(
        features, centres=features.centres[::-1], projection=features.projection[::-1]
    )
    assert np.array_equal(features(values), backwards(values))
    assert np.array_equal(features(values)[:50], [features(row[None])[0] for row in values[:50]])
    directions, c = Directions.of(features(values), True), rng.normal(size=(FEATURES, 3))
    mirrored = replace(directions, steps=directions.steps[:, ::-1].copy())
    assert np.array_equal(directions.times(c), mirrored.times(c[::-1]))
