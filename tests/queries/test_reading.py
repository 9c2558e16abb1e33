"""A site reads a query within its limits, or refuses it. It reads one of 0.1.0 as it was meant."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from fedss.arrays import pack
from fedss.errors import InputError
from fedss.formulas.expression import BINARY, UNARY
from fedss.kernels import Kernel
from fedss.privacy.clipping import UNIT
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.queries.packing import features_message
from fedss.queries.query import Query
from fedss.queries.reading import parse_query
from fedss.queries.snapshot import Snapshot
from fedss.queries.snapshot1 import OLD_HEADER, upgrade_snapshot
from fedss.queries.variables import Variables
from fedss.tables.schema import Column, Schema
from fedss.v1 import format1_pb2, query_pb2
from tests.queries.sites import snapshot

COLUMNS = Column("a"), Column("c", ("p", "q")), Column("y", (), 0, 1)
ROWS = np.array([[3, 1, 1], [np.nan, 0, 0], [-1, np.nan, 1]])
ENCODING = Encoding(COLUMNS[:2], *np.array([[0, -9, 9, 0, 1.0]] * 3).T)
PROJECTION = np.array([[0.5, 0], [0, 1], [-1, 0.25]])
FEATURES = Features(ENCODING, Kernel("linear"), np.eye(3), PROJECTION, np.zeros(2), places=(0, 1))
PHI = np.array([[3, 0, 1], [0, 1, 0], [-1, 0, 0]]) @ PROJECTION
SCORES = 0.5 + PHI @ [1, -0.25]
ONE = {"op": "constant", "constant": pack(np.ones(1))}
COUNT = {"bound": 1, "products": {}}


def read(message, version=2):
    return Query.from_message(
        parse_query(message.SerializeToString(), COLUMNS, version), 3, FEATURES
    )


def node(op, *operands, constant=None):
    return {
        "op": op,
        "operands": operands,
        "constant": constant and pack(np.array(constant, float)),
    }


@pytest.mark.parametrize(
    ("nodes", "part", "cause"),
    [
        ([node("eval", 0)], COUNT, "unknown"),
        ([node("+", 0, 1)], COUNT, "does not come before"),
        ([node("+", 0)], COUNT, "does not fit"),
        ([node("abs", 0, constant=[1])], COUNT, "does not fit"),
        ([node("columns", constant=[3])], COUNT, "column that the terms do not have"),
        ([node("columns", constant=[-1])], COUNT, "does not fit"),
        ([node("take", 0, constant=[1])], COUNT, "does not fit"),
        ([node("bin", 0, constant=[2, 1])], COUNT, "does not fit"),
        ([node("product", 0, constant=[[1], [1]])], COUNT, "does not fit"),
        ([node("features", constant=[0])], COUNT, "features"),
        ([node("constant", constant=[np.nan])], COUNT, "NaN"),
        ([node("abs", at) for at in range(300)], COUNT, "deep"),
        ([node("stack", at, at) for at in range(40)], COUNT, "wide"),
        ([node("stack", *[0] * 8000)] * 40, COUNT, "too large"),
        ([ONE] * 50_000, COUNT, "too many"),
        (
            [node("stack", *[0] * 2000)],
            {"bound": 1, "products": {"left": 1, "right": 1}},
            "numbers",
        ),
        ([], {"bound": 1, "cells": {"cells": 2**31, "groups": 2**31}}, "too many"),
        ([], {"bound": 1, "cells": {"cells": 2, "groups": 1, "matrix": pack(np.ones(2))}}, "fit"),
        ([], {"bound": 1}, "statistic"),
        ([], COUNT | {"bound": np.nan}, "bound"),
    ],
)
def test_a_query_past_its_limits_is_refused(nodes, part, cause):
    with pytest.raises(InputError, match=cause):
        read(query_pb2.Query(nodes=[ONE, *nodes], parts=[part]))


def test_features_cannot_make_a_rows_point_subnormal():
    """That is slow, so the time taken would tell of the row."""
    message = features_message(FEATURES)
    message.centres.CopyFrom(pack(np.eye(3) * 1e-310))
    assert not Features.from_message(message, COLUMNS).centres.any()
    message.kernel.gamma = 1e-310
    with pytest.raises(InputError, match="underflow"):
        Features.from_message(message, COLUMNS)


def test_an_unknown_field_is_refused_however_deep_it_lies():
    message = query_pb2.Query(nodes=[ONE], parts=[COUNT])
    read(message)
    message.parts[0].products.MergeFromString(b"\x78\x01")
    with pytest.raises(InputError, match="does not know"):
        read(message)


OTHERS = "constant columns features stack take product length bin lookup person_sum"
NODES = st.builds(
    lambda op, operands, constant: node(op, *operands, constant=constant),
    st.sampled_from([*UNARY, *BINARY, *OTHERS.split() * 2]),
    st.lists(st.integers(0, 8), max_size=2),
    st.sampled_from([None, None, None, [0], [0, 1], [[1e300], [-2]], [[]]]),
)


@settings(max_examples=100)
@given(st.lists(NODES, min_size=40, max_size=40), st.booleans())
def test_whatever_is_accepted_is_answered_within_the_bound(candidates, grouped):
    message = query_pb2.Query(nodes=[ONE, node("columns", constant=[0])], parts=[COUNT])
    for candidate in candidates:
        message.nodes.add(**candidate)
        last = len(message.nodes) - 1
        message.parts.add(bound=1, products={"left": last, "right": last - 1})
        try:
            read(message)
        except InputError:
            del message.nodes[-1], message.parts[-1]
    query = read(message)
    sums = snapshot(Variables(Schema(COLUMNS)), ROWS, np.zeros(3) if grouped else None).sums(query)
    assert max(map(np.linalg.norm, query.split(sums))) <= UNIT * (1 if grouped else 3)


def models(link, copies=1):
    coefficients = np.tile([1, -0.25], (copies, 1))
    return {
        "link": link,
        "intercepts": pack(np.full(copies, 0.5)),
        "coefficients": pack(coefficients),
    }


def old_total(bound=100, sharing=(1, 1, 1), **statistic):
    stored = io.BytesIO(OLD_HEADER + np.column_stack([ROWS, sharing]).astype("<f8").tobytes())
    upgrade_snapshot(stored, upgraded := io.BytesIO(), 3)
    query = read(format1_pb2.Format1Query(parts=[{"bound": bound, **statistic}]), version=1)
    return Snapshot(upgraded, 3, noisy=True).sums(query) * bound / UNIT


def test_old_counts_and_moments_give_the_numbers_that_they_did():
    numbers = {"centre": pack(np.zeros(2)), "weight": pack(np.array([0.5, 0]))}
    moment = {"model": models("identity"), "powers": [1, 1], "centre": 0.1, "edges": [0.1, 1]}
    each = (ROWS[:, 2] - SCORES) * (SCORES - 0.1)
    for statistic, expected in [
        ({"count": {}}, [3]),
        ({"tallies": {}}, [1, 1, 1, 1]),
        ({"numbers": numbers}, [1, 0]),
        ({"numbers": numbers | {"squared": True}}, [0.5, 0]),
        ({"moment": moment}, np.bincount(np.digitize(SCORES, [0.1, 1]), each, 3)),
    ]:
        assert old_total(**statistic) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("reach", [0, 1])
@pytest.mark.parametrize("link", ["logistic", "log"])
def test_old_residuals_are_weighted_as_they_were(link, reach):
    mean = expit(SCORES) if link == "logistic" else np.exp(SCORES)
    residuals, largest = ROWS[:, 2] - mean, np.maximum(mean, 1 - mean)
    if link == "log":
        residuals, largest = residuals / np.sqrt(mean), np.sqrt(mean)
    if reach:
        residuals *= np.minimum(1, reach / (np.linalg.norm(PHI, axis=1) * largest))
    found = old_total(residuals={"models": models(link, 2), "reach": reach})
    assert found == pytest.approx(np.tile(residuals @ PHI, 2), rel=2e-3)


def test_the_rows_of_an_old_snapshot_keep_their_share_of_the_bound():
    assert old_total(bound=0.5, sharing=(2, 2, 1), count={}) == pytest.approx([1])


def test_only_old_terms_take_an_old_query():
    with pytest.raises(InputError, match="does not know"):
        read(format1_pb2.Format1Query(parts=[{"bound": 1, "count": {}}]))
