"""An aggregator that lies, on loopback, against a real site."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health, health_pb2_grpc

import fedss
from fedss.errors import Cancelled, ConnectionFailed, Refusal, StillWaiting
from fedss.kernels import Kernel
from fedss.privacy.clipping import UNIT
from fedss.privacy.masks import Masks, fingerprint, new_private_key, public_key_of, unmasked_total
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.queries.query import Part, Query
from fedss.queries.statistics import Count, Models, Residuals
from fedss.study.config import load_study
from fedss.study.invites import Invite
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1 import aggregator_pb2_grpc as rpc
from fedss_server.authority import new_identity

ENOUGH = 10.0  # a noise multiplier of which the budget pays for four


class Hostile(rpc.AggregatorServicer):
    """It plays every site but north, and gives north the replies in `script`, then cancels."""

    def __init__(self, terms):
        self.terms, self.script, self.answers, self.loses_joins = terms, [], [], False
        self.keys = {name: new_private_key() for name in ("south", "west", "east")}
        self.cohort = {name: public_key_of(key) for name, key in self.keys.items()}

    def Join(self, request, context):
        self.cohort["north"] = request.public_key
        if self.loses_joins:
            context.abort(grpc.StatusCode.UNAVAILABLE, "lost")
        return wire.JoinReply()

    def Next(self, request, context):
        return self.script.pop(0)() if self.script else wire.NextReply(cancelled="Enough.")

    def Answer(self, request, context):
        self.answers.append(request)
        return wire.AnswerReply()

    def ask(self, number, query=None, *, cohort=lambda real: real, change=None, **fields):
        query = query or count(ENOUGH)
        message = query.to_message(number)
        if change:
            change(message)
        task = {"study_hash": self.terms.hash, "query": message.SerializeToString()}
        task["features"] = b"" if query.features is None else query.features.content

        def reply():
            members = [wire.Member(name=n, public_key=k) for n, k in cohort(self.cohort).items()]
            return wire.NextReply(task=wire.Task(cohort=members, **task | fields))

        self.script.append(reply)

    def unmasked(self, answer):
        """With every other site's key, the masks come off, and only north's own noise is left."""
        zeros = np.zeros(len(answer.words) // 8 - 1, np.int64)
        masks = [Masks(self.terms.hash, self.cohort, *site) for site in self.keys.items()]
        others = [mask.apply(answer.round, answer.query_hash, zeros) for mask in masks]
        total = unmasked_total([answer.words, *others])
        return None if total is None else total / UNIT

    def residuals(self, coefficients, multiplier=ENOUGH, weight=1.0, unrounded=False):
        ones, size = np.ones(5), len(coefficients)
        encoding = Encoding(self.terms.schema.predictors, ones, -9 * ones, 9 * ones, ones, ones)
        projection = np.full((1, size), weight)
        features = Features(
            encoding, Kernel(), np.zeros((1, 5)), projection, np.zeros(size), unrounded
        )
        models = Models("identity", np.zeros(1), np.array([coefficients], float))
        return Query((Part(Residuals(models), 1, multiplier),), features)


def count(multiplier):
    return Query((Part(Count(), 1, multiplier),))


def without(*names):
    return lambda real: {name: key for name, key in real.items() if name not in names}


@pytest.fixture
def stage(federation):
    federation.init(sites=("north", "south", "west", "east"))
    hostile, identity = Hostile(load_study(federation.study / "study.toml").terms), new_identity()
    server = grpc.server(ThreadPoolExecutor(2))
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    rpc.add_AggregatorServicer_to_server(hostile, server)
    keys = [(identity.key.encode(), identity.certificate.encode())]
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials(keys))
    invite = Invite(
        "north", "site", f"127.0.0.1:{port}", identity.authority, "t", hostile.terms.content
    )
    federation.invite("north").parent.mkdir()
    federation.invite("north").write_bytes(invite.to_bytes())

    def ends(error, cause, answers, **options):
        with pytest.raises(error, match=cause):
            federation.take_part("north", **options)
        assert len(hostile.answers) == answers
        spent = federation.ledger("north")["epsilon_spent"]
        assert (spent > 0) == (answers > 0 or error is not Cancelled)  # else it is still reserved

    server.start()
    yield SimpleNamespace(hostile=hostile, ends=ends, federation=federation)
    server.stop(0)


@pytest.mark.parametrize("multiplier", [0, 1e-12, 4.5])
def test_too_little_or_no_noise_is_refused(stage, multiplier):
    stage.hostile.ask(1, count(multiplier))
    stage.ends(Refusal, "too little noise", answers=0)


def test_the_budget_holds_across_rounds_and_restarts(stage):
    stage.hostile.ask(1, count(6))
    for _ in range(2):
        stage.hostile.ask(2, count(6))
        stage.ends(Refusal, "budget", answers=1)


def test_one_round_too_many_is_refused(stage):
    for number in (1, 2, 3, 4):
        stage.hostile.ask(number, count(1000))
    stage.ends(Refusal, "round 4", answers=3)


@pytest.mark.parametrize("number", [0, 2, 2**32 - 1])
def test_a_round_out_of_order_is_refused(stage, number):
    stage.hostile.ask(number)
    stage.ends(Refusal, f"round {number}", answers=0)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_coefficients_that_are_no_numbers_are_refused(stage, value):
    stage.hostile.ask(1, stage.hostile.residuals([1, value]))
    stage.ends(Refusal, "NaN or infinite", answers=0)


@pytest.mark.parametrize("value", [1e12, -1.7e308])
def test_huge_coefficients_get_no_more_than_a_bound_from_each_person(stage, value):
    stage.hostile.ask(1, stage.hostile.residuals([value], weight=1e90))
    stage.ends(Cancelled, "Enough", answers=1)
    assert (
        150 < abs(stage.hostile.unmasked(stage.hostile.answers[0])[0]) < 200 + 6 * ENOUGH / 3**0.5
    )


def test_features_off_the_grid_are_refused_under_noise(stage):
    stage.hostile.ask(1, stage.hostile.residuals([0], unrounded=True))
    stage.ends(Refusal, "off the grid", answers=0)


def test_a_repeated_round_gets_the_same_bytes_and_never_another_querys(stage):
    for query in (count(ENOUGH), count(ENOUGH), count(ENOUGH + 1)):
        stage.hostile.ask(1, query)
    stage.ends(Refusal, "repeats round 1 with another query", answers=2)
    assert stage.hostile.answers[0] == stage.hostile.answers[1]


def test_a_changed_study_is_refused_at_any_round(stage):
    stage.hostile.ask(1, study_hash=b"x" * 32)
    stage.ends(Refusal, "another study", answers=0)
    stage.hostile.ask(1)
    stage.hostile.ask(2, study_hash=b"x" * 32)
    stage.ends(Refusal, "another study", answers=1)


@pytest.mark.parametrize(
    "cohort",
    [
        without("west", "east"),
        without("north"),
        lambda real: real | {"north": public_key_of(new_private_key())},
        lambda real: without("east")(real) | {"stranger": real["east"]},
        lambda real: real | {"east": real["west"]},
        lambda real: real | {"east": bytes(32)},
    ],
    ids=["two", "without us", "our key swapped", "a stranger", "a key twice", "a null key"],
)
def test_an_unsound_cohort_is_refused(stage, cohort):
    stage.hostile.ask(1, cohort=cohort)
    stage.ends(Refusal, "cohort|key", answers=0)


def test_a_cohort_cannot_change_within_a_run_or_between_runs(stage):
    stage.hostile.ask(1)
    for _ in range(2):
        stage.hostile.ask(2, cohort=without("east"))
        stage.ends(Refusal, "cohort has changed", answers=1)


def test_showing_sites_different_cohorts_yields_nothing(stage):
    stage.hostile.ask(1, cohort=without("east"))
    stage.ends(Cancelled, "Enough", answers=1)
    assert stage.hostile.unmasked(stage.hostile.answers[0]) is None


def test_swapped_keys_are_refused_under_a_roster(stage):
    def swapped(real):
        return real | {"east": public_key_of(bytes(range(32)))}

    hostile = stage.hostile
    hostile.ask(1, cohort=swapped)
    shown = stage.federation.take_part("north", join_only=True)
    by_phone = fingerprint(hostile.terms.hash, hostile.cohort)
    assert shown != by_phone
    hostile.ask(1, cohort=swapped)
    stage.ends(Refusal, "fingerprint", answers=0, roster=by_phone)
    stage.ends(Refusal, "--roster", answers=0)
    hostile.ask(1)
    stage.ends(Cancelled, "Enough", answers=1, roster=by_phone.lower().replace("-", " "))
    assert stage.federation.ledger("north")["epsilon_spent"] == pytest.approx(1)


def test_the_noise_on_the_wire_has_the_stated_variance(stage):
    stage.hostile.ask(1, stage.hostile.residuals([0] * 5000, weight=0))
    stage.ends(Cancelled, "Enough", answers=1)
    noise = stage.hostile.unmasked(stage.hostile.answers[0])
    assert noise.var() == pytest.approx(ENOUGH**2 / 3, rel=0.11)  # h = 3; 5.5 standard errors


@pytest.mark.parametrize(
    "fault",
    [
        {"change": lambda query: query.parts[0].ClearField("count")},
        {"change": lambda query: query.parts.extend([query.parts[0]] * 64)},
        {"change": lambda query: query.ClearField("parts")},
        {"change": lambda query: setattr(query.parts[0], "bound", float("nan"))},
        {"change": lambda query: setattr(query.parts[0], "noise_multiplier", float("inf"))},
        {"change": lambda query: setattr(query, "features_hash", b"x" * 32)},
        {"features": b"\xff" * 40},
        {"features": b"\x1a\x0c\x08\xff\xff\xff\xff\x0f\x10\xff\xff\xff\xff\x0f"},  # 2^64 cells
    ],
)
def test_a_malformed_query_is_refused_and_a_sound_one_still_answered(stage, fault):
    stage.hostile.ask(1, **fault)
    stage.ends(Refusal, "malformed", answers=0)
    stage.hostile.ask(1)
    stage.ends(Cancelled, "Enough", answers=1)


def test_an_empty_set_of_features_is_refused(stage):
    stage.hostile.ask(1, replace(count(ENOUGH), features=stage.hostile.residuals([]).features))
    stage.ends(Refusal, "empty set of features", answers=0)


def test_a_site_whose_reply_to_joining_was_lost_keeps_its_charge_and_its_snapshot(stage):
    stage.hostile.loses_joins = True
    stage.ends(StillWaiting, "later", answers=0, wait=0)
    stage.hostile.loses_joins = False
    stage.federation.data("north").write_text("no longer a table")
    stage.hostile.ask(1)
    stage.ends(Cancelled, "Enough", answers=1)


def test_an_oversized_reply_is_refused(stage, monkeypatch):
    monkeypatch.setattr("fedss.limits.MAX_REPLY_BYTES", 2**20)
    stage.hostile.ask(1, features=bytes(2**21))
    stage.ends(ConnectionFailed, "RESOURCE_EXHAUSTED", answers=0)


def test_a_model_that_is_none_is_not_kept(stage):
    stage.hostile.script.append(lambda: wire.NextReply(model=b"#!/bin/sh"))
    stage.ends(Refusal, "not a fedss model", answers=0)
    assert not list(stage.federation.home("north").glob("*.fedss"))


def test_answers_come_from_the_snapshot_whatever_becomes_of_the_file(stage):
    stage.hostile.script.append(wire.NextReply)
    with pytest.raises(fedss.FedssError, match="later"):
        stage.federation.take_part("north", wait=0)
    stage.federation.data("north").write_text("no longer a table")
    stage.hostile.ask(1, count(5))
    stage.ends(Cancelled, "Enough", answers=1)
    assert stage.hostile.unmasked(stage.hostile.answers[0])[0] == pytest.approx(200, abs=18)
    assert not list(stage.federation.home("north").glob("*snapshot*"))
