"""Calls that a real aggregator must refuse, changing nothing."""

import sqlite3
from contextlib import closing
from functools import partial
from hashlib import sha256

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

import fedss
from fedss.errors import ConnectionFailed
from fedss.privacy.masks import new_private_key, public_key_of
from fedss.study.invites import Invite
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1.aggregator_pb2_grpc import AggregatorStub
from fedss_client.connection import Connection
from tests.federation import eventually, finished


class Caller:
    def __init__(self, federation, site, credential=None):
        self.federation, self.invite = federation, Invite.read(federation.invite(site))
        self.credential = credential or site.ljust(32, "x")
        self.connection = Connection(self.invite, self.credential)
        self.stub = AggregatorStub(self.connection.channel)
        self.key = public_key_of(new_private_key())

    def join(self, **changes):
        fields = {"protocol_version": 2, "token": self.invite.token, "credential": self.credential}
        fields |= {"role": "site", "study_hash": self.invite.study.hash, "public_key": self.key}
        return self.stub.Join(wire.JoinRequest(**fields | changes))

    def next(self):
        request = wire.NextRequest(protocol_version=2, wait_seconds=20)
        return self.stub.Next(request, metadata=self.connection.metadata)

    def answer(self, **fields):
        return self.stub.Answer(wire.AnswerRequest(**fields), metadata=self.connection.metadata)

    def refused(self, code, cause, call):
        before = self.stored()
        with pytest.raises(grpc.RpcError) as caught:
            call()
        assert (caught.value.code(), cause in caught.value.details()) == (code, True), caught.value
        assert self.stored() == before

    def stored(self):
        with closing(sqlite3.connect(self.federation.study / "aggregator.db")) as database:
            return list(database.iterdump())


def test_a_bad_join_is_refused_and_a_repeated_one_is_not(federation):
    federation.init().serve()
    north = Caller(federation, "north")
    for code, cause, change in [
        (StatusCode.UNAUTHENTICATED, "unknown", {"token": "f" * 64}),
        (StatusCode.UNAUTHENTICATED, "unknown", {"token": ""}),
        (StatusCode.PERMISSION_DENIED, "site", {"role": "analyst"}),
        (StatusCode.FAILED_PRECONDITION, "coordinator to upgrade", {"protocol_version": 3}),
        (StatusCode.FAILED_PRECONDITION, "terms", {"study_hash": bytes(32)}),
        (StatusCode.INVALID_ARGUMENT, "key", {"public_key": bytes(32)}),
        (StatusCode.INVALID_ARGUMENT, "credential", {"credential": "short"}),
    ]:
        north.refused(code, cause, lambda change=change: north.join(**change))
    with pytest.raises(grpc.RpcError, match="Upgrade fedss here"):
        north.join(protocol_version=1)
    north.refused(StatusCode.UNAUTHENTICATED, "credential", north.next)
    north.join()
    north.join()
    north.refused(StatusCode.UNAUTHENTICATED, "used", lambda: north.join(credential="y" * 32))
    other_key = public_key_of(new_private_key())
    north.refused(StatusCode.ALREADY_EXISTS, "key", lambda: north.join(public_key=other_key))
    with pytest.raises(ConnectionFailed, match="used already"):
        federation.take_part("north")
    assert federation.ledger("north")["epsilon_spent"] == 0


def test_a_bad_answer_is_refused_and_damaged_masks_end_the_study(federation):
    edit = {
        'method = "rounds"': 'method = "exact"\ngamma = 0.1',
        'kernel = "gaussian"': 'kernel = "linear"',
    }
    server = federation.init(edit=edit, no_noise=True).serve("--exit-when-done")
    callers = [Caller(federation, site) for site in federation.sites]
    for caller in callers:
        caller.join()
    north = callers[0]
    # A count, four features, and the check word.
    good = {"round": 1, "query_hash": sha256(north.next().task.query).digest(), "words": b"1" * 48}
    for code, cause, change in [
        (StatusCode.INVALID_ARGUMENT, "needs 48", {"words": bytes(47)}),
        (StatusCode.INVALID_ARGUMENT, "needs 48", {"words": b""}),
        (StatusCode.FAILED_PRECONDITION, "not open", {"round": 2}),
        (StatusCode.FAILED_PRECONDITION, "not open", {"query_hash": bytes(32)}),
    ]:
        north.refused(code, cause, lambda change=change: north.answer(**good | change))
    north.answer(**good)
    before = north.stored()
    north.answer(**good)
    assert north.stored() == before
    other = good | {"words": bytes(48)}
    north.refused(StatusCode.ALREADY_EXISTS, "another answer", lambda: north.answer(**other))
    for caller in callers[1:]:
        caller.answer(**good)
    for caller in callers:
        assert "did not cancel" in eventually(lambda caller=caller: caller.next().cancelled)
        caller.stub.Leave(wire.LeaveRequest(), metadata=caller.connection.metadata)
    finished(server, code=79)
    assert not federation.model.exists()


def test_malformed_and_oversized_calls_get_a_status_and_leave_the_study_running(federation):
    server = federation.init().serve()
    north = Caller(federation, "north")
    north.join()
    for name in ("Join", "Next", "Answer"):
        raw = north.connection.channel.unary_unary(f"/fedss.v1.Aggregator/{name}")
        raw = partial(raw, metadata=north.connection.metadata)
        north.refused(StatusCode.INVALID_ARGUMENT, "malformed", partial(raw, b"\xff" * 9))
    north.refused(StatusCode.RESOURCE_EXHAUSTED, "larger", lambda: raw(bytes(2**24 + 1)))
    health = health_pb2_grpc.HealthStub(north.connection.channel)
    serving = health_pb2.HealthCheckResponse.SERVING
    assert health.Check(health_pb2.HealthCheckRequest()).status == serving
    for site in ("south", "west"):
        Caller(federation, site).join()
    assert north.next().HasField("task")
    assert "Traceback" not in server.output()


def test_failed_logins_are_limited_without_shutting_out_those_who_joined(federation):
    federation.init().serve()
    north, stranger = Caller(federation, "north"), Caller(federation, "south")
    north.join()
    codes = []
    for _ in range(21):
        with pytest.raises(grpc.RpcError) as caught:
            stranger.join(token="guess")
        codes.append(caught.value.code())
    assert codes == [StatusCode.UNAUTHENTICATED] * 20 + [StatusCode.RESOURCE_EXHAUSTED]
    north.join()
    request = wire.NextRequest(protocol_version=2)
    assert north.stub.Next(request, metadata=north.connection.metadata) == wire.NextReply()
    assert fedss.status(federation.study)["joined"] == ["north"]
