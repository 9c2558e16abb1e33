"""Whatever is asked, a site spends no more than its budget, and tells nothing by refusing."""

from dataclasses import replace

import numpy as np
import pytest

from fedss.errors import Cancelled, ConnectionFailed, Refusal, StillWaiting
from fedss.formulas.building import apply, columns, features
from fedss.kernels import Kernel
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.queries.query import Part, Query
from fedss.queries.snapshot import Snapshot
from fedss.queries.statistics import Products
from fedss.tables.schema import Column
from fedss.v1 import model_pb2
from tests.client.hostile import (
    COLUMNS,
    COST,
    ENOUGH,
    SITES,
    UNKNOWN_FIELD,
    count,
    terms_of,
    zeros,
)
from tests.federation import write_table


def residuals(coefficients, weight=1.0, unrounded=False):
    ones, size = np.ones(5), len(coefficients)
    encoding = Encoding(COLUMNS[:3], ones, -9 * ones, 9 * ones, ones, ones)
    given = np.zeros((1, 5)), np.full((1, size), weight), np.zeros(size), unrounded, (0, 1, 2)
    residual = columns(3) - features(size) @ np.array(coefficients, float)
    part = Part(Products(residual, features(size)), 1, ENOUGH)
    return Query((part,), Features(encoding, Kernel(gamma=0.01), *given))


def nested(depth):
    def change(query):
        for _ in range(depth):
            query.nodes.add(op="abs", operands=[len(query.nodes) - 1])

    return change


def doubled(times):
    def change(query):
        for _ in range(times):
            query.nodes.add(op="stack", operands=[len(query.nodes) - 1] * 2)

    return change


@pytest.fixture
def unread(monkeypatch):
    """Fails the test if a row is read for a query."""
    monkeypatch.setattr(Snapshot, "sums", lambda *_: pytest.fail("it computed before refusing"))


@pytest.mark.parametrize("multiplier", [0, 1e-12, 4.5])
def test_too_little_or_no_noise_is_refused_before_a_row_is_read(hostile, unread, multiplier):
    hostile.ask(1, count(multiplier))
    hostile.ends(Refusal, "too little noise", answers=0)


def test_the_budget_holds_across_rounds_and_restarts(hostile):
    hostile.ask(1, count(6))
    for _ in range(2):
        hostile.ask(2, count(6))
        hostile.ends(Refusal, "budget", answers=1)


def test_rounds_may_skip_but_never_fall_or_be_too_many(hostile, request):
    for number in (1, 5, 3):
        hostile.ask(number, count(1000))
    hostile.ends(Refusal, "round 3, which is not after 5", answers=2)
    hostile.ask(2**32 - 2, count(1000))
    hostile.reply()
    hostile.ends(StillWaiting, "later", answers=3, wait=0)
    request.getfixturevalue("unread")
    hostile.ask(2**32 - 1, count(1000))
    hostile.ends(Refusal, "after all 3", answers=3)


def test_round_zero_is_refused(hostile, unread):
    hostile.ask(0)
    hostile.ends(Refusal, "round 0", answers=0)


@pytest.mark.parametrize("value", [1e12, -1.7e308])
def test_huge_coefficients_get_no_more_than_a_bound_from_each_person(hostile, value):
    hostile.ask(1, residuals([value], weight=1e6))
    hostile.ends(answers=1)
    assert abs(hostile.unmasked()[0]) == pytest.approx(200, abs=6 * ENOUGH / 3**0.5)


def test_features_off_the_grid_are_refused_under_noise(hostile, unread):
    hostile.ask(1, residuals([0], unrounded=True))
    hostile.ends(Refusal, "off the grid", answers=0)


def test_a_repeated_round_gets_the_same_bytes_and_never_another_querys(hostile):
    for query in (count(), count(), count(ENOUGH + 1)):
        hostile.ask(1, query)
    hostile.ends(Refusal, "repeats round 1 with another query", answers=2)
    assert hostile.answers[0].words == hostile.answers[1].words


def test_a_changed_study_is_refused_at_any_round(hostile):
    hostile.ask(1, study_hash=b"x" * 32)
    hostile.ends(Refusal, "another study", answers=0)
    hostile.ask(1)
    hostile.ask(2, study_hash=b"x" * 32)
    hostile.ends(Refusal, "another study", answers=1)


def test_the_noise_on_the_wire_has_the_stated_variance(hostile):
    hostile.ask(1, zeros())
    hostile.ends(answers=1)
    assert hostile.unmasked().var() == pytest.approx(ENOUGH**2 / 3, rel=0.11)  # 5.5 s.e.


def test_a_malformed_query_is_refused_and_a_sound_one_still_answered(hostile):
    changes = [
        lambda query: query.parts[0].ClearField("products"),
        lambda query: query.parts.extend([query.parts[0]] * 8192),
        lambda query: query.ClearField("parts"),
        lambda query: setattr(query.parts[0], "bound", float("nan")),
        lambda query: setattr(query.parts[0], "bound", 1e-300),
        lambda query: setattr(query.parts[0], "noise_multiplier", float("inf")),
        lambda query: setattr(query.nodes[0].constant, "values", np.float64("nan").tobytes()),
        lambda query: setattr(query, "features_hash", b"x" * 32),
        lambda query: query.nodes.add(op="abs", operands=[len(query.nodes)]),  # its own operand
        lambda query: query.nodes.add(op="eval", operands=[0]),
        lambda query: query.nodes.extend([query.nodes[0]] * 50_000),
        nested(5000),
        doubled(60),
        lambda query: query.MergeFromString(UNKNOWN_FIELD),
        lambda query: query.parts[0].products.MergeFromString(UNKNOWN_FIELD),
    ]
    with_features = residuals([0])
    faults = [{"change": change} for change in changes] + [
        {"features": b"\xff" * 40},
        {"features": b"\x1a\x0c\x08\xff\xff\xff\xff\x0f\x10\xff\xff\xff\xff\x0f"},  # 2^64 cells
        {"features": with_features.features.content + UNKNOWN_FIELD},
        {"query": replace(with_features, features=None)},
    ]
    for fault in faults:
        hostile.ask(1, **fault)
        hostile.ends(Refusal, "malformed", answers=0)
    hostile.ask(1)
    hostile.ends(answers=1)


def test_the_column_site_exists_only_where_the_terms_say(hostile):
    ours = count(5, where=columns(len(COLUMNS)).equals(SITES.index("north")))
    hostile.ask(1, ours)
    hostile.ends(Refusal, "a column that the terms do not have", answers=0)
    hostile.offer(by_site=True)
    hostile.ask(1, ours)
    hostile.ends(answers=1)
    assert hostile.unmasked()[0] == pytest.approx(200, abs=18)


def test_no_query_reaches_a_row_outside_the_cohort(hostile):
    hostile.offer(no_noise=True, where="x > 0")
    left_out = apply("missing", columns(0))
    hostile.ask(1, Query((Part(Products(left_out), 1), Part(Products(1 - left_out), 1))))
    hostile.ends(answers=1, allow_no_noise=True)
    assert hostile.unmasked().round(3).tolist() == [0, np.sum(hostile.rows["x"] > 0)]


def test_a_site_behaves_alike_with_and_without_the_person_who_is_singled_out(hostile):
    """The terms and the query both pick one person, and compute what cannot be for that one."""
    column = Column("d", (), 0, 1, declared=True).to_message()
    derived = [{"column": column, "expression": "1 / (x - 8.125) + log(8 - x)"}]
    content, seen = terms_of(where="x == 8.125", derived=derived), []
    impossible = Part(Products(apply("exp", 1e9 * columns(0)) / (columns(0) - 8.125)), 1, ENOUGH)
    for present in (False, True):
        hostile.rows["x"][0] = 8.125 if present else 0
        write_table(hostile.data, hostile.rows)
        hostile.home, hostile.calls, hostile.answers = hostile.home / str(present), [], []
        hostile.offer(content=content)
        hostile.ask(1, count(where=columns(0).equals(8.125)))
        hostile.ask(2, Query((impossible,)))
        hostile.reply()
        hostile.ends(StillWaiting, "later", answers=2, wait=0)
        sizes = [len(answer.words) for answer in hostile.answers]
        seen.append((hostile.calls, sizes, hostile.snapshots()[0].stat().st_size))
    assert seen[0] == seen[1]


@pytest.mark.parametrize("ending", ["cancelled", "dropped", "model"])
def test_nothing_is_answered_once_the_charge_is_released(hostile, ending):
    model = model_pb2.Model(format_version=2, study={"terms": hostile.terms.content})
    hostile.ask(1)
    hostile.reply(**{ending: model.SerializeToString() if ending == "model" else "Over."})
    hostile.ask(2)
    for _ in range(2):
        try:
            assert hostile.contribute().exists() and ending == "model"
        except Cancelled as error:
            assert ending in str(error)
    assert hostile.calls == ["Join", "Next", "Answer", "Leave", "Leave"]
    assert hostile.charged() == pytest.approx(3 * COST)
    assert not hostile.snapshots()


def test_a_task_that_arrives_after_a_withdrawal_is_not_answered(hostile):
    hostile.ask(1)
    hostile.ask(2)
    task = hostile.script.pop()
    hostile.script.append(lambda: hostile.ledger(withdraw=hostile.terms.id) and task())
    hostile.ends(Cancelled, "withdrawn", answers=1)
    assert hostile.charged() == pytest.approx(3 * COST)


def test_an_oversized_reply_is_refused(hostile, monkeypatch):
    monkeypatch.setattr("fedss.limits.MAX_REPLY_BYTES", 2**20)
    hostile.ask(1, features=bytes(2**21))
    hostile.ends(ConnectionFailed, "RESOURCE_EXHAUSTED", answers=0)


def test_a_model_that_is_none_or_another_studys_is_not_kept(hostile):
    other = model_pb2.Model(format_version=2, study={"terms": terms_of()}).SerializeToString()
    for content, cause in [(b"#!/bin/sh", "not a fedss model"), (other, "another study")]:
        hostile.reply(model=content)
        hostile.ends(Refusal, cause, answers=0)
    assert not list(hostile.home.glob("*.fedss"))


def test_a_round_is_one_call(hostile):
    for number in (1, 2, 3):
        hostile.ask(number)
    hostile.ends(answers=3)
    assert hostile.calls == ["Join", "Next", "Answer", "Answer", "Answer", "Leave"]
    assert all(answer.next.wait_seconds == 20 for answer in hostile.answers)
