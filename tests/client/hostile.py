"""An aggregator that lies, on loopback, against a real site with synthetic rows."""

import os
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health, health_pb2_grpc

import fedss
from fedss.errors import Cancelled
from fedss.formulas.building import ONE, constant
from fedss.privacy.clipping import UNIT
from fedss.privacy.masks import Masks, new_private_key, public_key_of
from fedss.queries.query import Part, Query
from fedss.queries.statistics import Products
from fedss.queries.totals import unmasked_total
from fedss.queries.writing import query_message
from fedss.study.epsilon import rho_for
from fedss.study.invites import Invite
from fedss.study.terms import Terms
from fedss.tables.schema import Column
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1 import aggregator_pb2_grpc as rpc
from fedss.v1 import study_pb2
from fedss_server.authority import new_identity
from tests.federation import table, write_table

SITES = ("north", "south", "west", "east")
COLUMNS = (
    Column("x", (), -9, 9, declared=True),
    Column("z", (), -3, 3),
    Column("group", ("a", "b", "c")),
    Column("y", (), -5, 5, declared=True),
)
RHO = rho_for(1)
ENOUGH = 10.0  # a noise multiplier of which the budget pays for four
COST = 1 / (2 * ENOUGH**2)
UNKNOWN_FIELD = b"\xf8\x07\x01"  # number 127


def terms_of(sites=SITES, rho=RHO, delta=1e-6, honest_sites=9, columns=COLUMNS, **fields):
    """As a coordinator could write them by hand."""
    budget = {"budget": {"rho": rho, "delta": delta, "honest_sites": honest_sites}}
    given = {"format_version": 2, "nonce": os.urandom(16), "sites": sites, "rounds": 3}
    given |= {} if fields.get("no_noise") else budget
    given["columns"] = [column.to_message() for column in columns]
    if fields.get("format_version") == 1:
        *given["predictors"], given["outcome"] = given.pop("columns")
    return study_pb2.Terms(**given | fields).SerializeToString()


def count(multiplier=ENOUGH, where=ONE):
    return Query((Part(Products(ONE), 1, multiplier),), where=where)


def zeros(size=5000, multiplier=ENOUGH):
    """Whatever comes back is noise."""
    return Query((Part(Products(ONE, constant(np.zeros(size))), 1, multiplier),))


def without(*names):
    return lambda real: {name: key for name, key in real.items() if name not in names}


class Hostile(rpc.AggregatorServicer):
    """It plays every site but north, and gives north the replies in `script`, then cancels."""

    def __init__(self, folder):
        self.home, self.data, self.invite = (folder / n for n in ("home", "rows.csv", "n.invite"))
        self.rows = table(200, np.random.default_rng(0))
        self.script, self.answers, self.calls, self.join_failures = [], [], [], []
        self._identity, self.server = new_identity(), grpc.server(ThreadPoolExecutor(2))
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), self.server)
        rpc.add_AggregatorServicer_to_server(self, self.server)
        keys = [(self._identity.key.encode(), self._identity.certificate.encode())]
        self._port = self.server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials(keys))
        write_table(self.data, self.rows)
        self.offer()

    def offer(self, name="north", content=None, **fields):
        content = content or terms_of(**fields)
        address = f"127.0.0.1:{self._port}"
        invite = Invite(name, "site", address, self._identity.authority, "t", content)
        self.invite.write_bytes(invite.to_bytes())
        self._content, sites = content, study_pb2.Terms.FromString(content).sites
        self.keys = {name: new_private_key() for name in sites[1:]}
        self.cohort = {name: public_key_of(key) for name, key in self.keys.items()}

    @property
    def terms(self):
        return Terms.parse(self._content)

    def Join(self, request, context):
        self.calls.append("Join")
        self.cohort["north"] = request.public_key
        if self.join_failures:
            context.abort(self.join_failures.pop(0), "no")
        return wire.JoinReply()

    def Next(self, request, context):
        self.calls.append("Next")
        return self._next()

    def Answer(self, request, context):
        self.calls.append("Answer")
        self.answers.append(request)
        return wire.AnswerReply(next=self._next())

    def Leave(self, request, context):
        self.calls.append("Leave")
        return wire.LeaveReply()

    def _next(self):
        return self.script.pop(0)() if self.script else wire.NextReply(cancelled="Enough.")

    def reply(self, **fields):
        self.script.append(lambda: wire.NextReply(**fields))

    def ask(self, number, query=None, *, cohort=lambda real: real, change=None, **fields):
        query = query or count()
        message = query_message(query, number)
        if change:
            change(message)
        task = {"study_hash": self.terms.hash, "query": message.SerializeToString()}
        task["features"] = b"" if query.features is None else query.features.content

        def reply():
            members = [wire.Member(name=n, public_key=k) for n, k in cohort(self.cohort).items()]
            return wire.NextReply(task=wire.Task(cohort=members, **task | fields))

        self.script.append(reply)

    def unmasked(self, answer=-1, cohort=lambda real: real, dropped=()):
        """With every other site's key, the masks come off, and only north's own noise is left."""
        answer, view = self.answers[answer], cohort(self.cohort)
        nothing = np.zeros(len(answer.words) // 8 - 1, np.int64)
        others = [
            Masks(self.terms.hash, view, name, self.keys[name], dropped)
            for name in view.keys() - {"north", *dropped}
        ]
        masked = [masks.apply(answer.round, answer.query_hash, nothing) for masks in others]
        total = unmasked_total([answer.words, *masked])
        return None if total is None else total / UNIT

    def contribute(self, **options):
        return fedss.contribute(self.data, self.invite, home=self.home, **options)

    def ends(self, error=Cancelled, cause="Enough", *, answers, **options):
        """Run the site, which must end so, and have sent so many answers by then."""
        with pytest.raises(error, match=cause):
            self.contribute(**options)
        assert len(self.answers) == answers

    def ledger(self, **changes):
        return fedss.ledger(home=self.home, **changes)

    def charged(self):
        return sum(study["rho_charged"] for study in self.ledger()["studies"])

    def snapshots(self):
        return list(self.home.glob("*snapshot*"))
