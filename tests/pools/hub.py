"""A real `fedss serve --modules-only`, and ways to call it."""

import secrets
import threading
from contextlib import contextmanager, suppress

import grpc
import psutil

import fedss
from fedss.study.invites import Invite
from fedss.v1 import analyst_pb2 as wire
from fedss.v1.aggregator_pb2 import JoinRequest
from fedss.v1.aggregator_pb2_grpc import AggregatorStub
from fedss.v1.analyst_pb2_grpc import AnalystStub
from fedss_client.connection import Connection
from tests.federation import Processes, eventually, free_address


class Hub(Processes):
    def __init__(self, folder):
        super().__init__(folder)
        self.served, self.home, self.address = folder / "hub", folder / "home", free_address()

    def serve(self, *arguments):
        given = "--modules-only", "--address", self.address, *arguments
        self.server = self.listening(self.served, *given)
        return self

    def crash(self):
        self.server.kill()
        self.server.wait()

    def invite(self, name=None):
        return fedss.invite(self.served, analyst=name or secrets.token_hex(4))

    def analyst(self, name=None):
        return fedss.Analyst(self.invite(name), home=self.home)

    def caller(self, name=None):
        return Caller(self.invite(name)).join()

    def stored(self, kind="files"):
        return sorted((self.served / "pools" / kind).iterdir())


def stall(server):
    """Stop the spare worker once it has started, so that the next task runs for ever at no cost."""
    [worker] = eventually(psutil.Process(server.pid).children)
    eventually(lambda: any("numpy" in part.path for part in worker.memory_maps()))
    worker.suspend()
    return worker


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Caller:
    """The bare RPCs, as another language has them."""

    def __init__(self, invite):
        self.invite, self.credential = Invite.read(invite), secrets.token_hex(32)
        self.connection = Connection(self.invite, self.credential)
        self.metadata = self.connection.metadata

    def join(self, role=None, **site):
        request = JoinRequest(
            protocol_version=1,
            token=self.invite.token,
            credential=self.credential,
            role=role or self.invite.role,
            **site,
        )
        AggregatorStub(self.connection.channel).Join(request, timeout=60)
        return self

    def method(self, name):
        return getattr(AnalystStub(self.connection.channel), name)

    def __call__(self, name, request):
        reply = self.method(name)(request, timeout=60, metadata=self.metadata)
        return list(reply) if name.endswith("Model") else reply

    def begin(self, name, request):
        return self.method(name).future(request, timeout=60, metadata=self.metadata)

    def refusal(self, name, request):
        try:
            self(name, request)
        except grpc.RpcError as error:
            return error.code().name, error.details()
        return "OK", ""

    def ended(self, job):
        while job.state in (wire.Job.QUEUED, wire.Job.RUNNING):
            seen = job.progress_count
            job = self("GetJob", wire.GetJobRequest(job=job.id, wait_seconds=5, progress_seen=seen))
        return job


def rows_of(grid):
    return [wire.Row(cells=map(str, cells)) for cells in grid]


def upload(pool, columns, *grids, end=True, **start):
    start = {"pool": pool, "columns": columns, "not_private": True} | start
    yield wire.AddRowsRequest(start=start)
    for grid in grids:
        yield wire.AddRowsRequest(rows={"rows": rows_of(grid)})
    if end:
        yield wire.AddRowsRequest(end={})


VISITS = [(21, "0"), (30, "1-2"), (38, "0"), (47, "3+"), (59, "1-2"), (72, "3+")]


def visits(pool, **start):
    return upload(pool, ["age", "visits"], VISITS, **start)


def counts(pool, formula="visits ~ age"):
    return wire.StartFitRequest(pools=[pool], counts={"formula": formula})


@contextmanager
def held_open(caller, pool):
    """An upload that has sent some rows, and is cut off at the end of the block."""
    over = threading.Event()

    def messages():
        yield from visits(pool, end=False)
        over.wait(60)

    call = caller.begin("AddRows", messages())
    try:
        yield call
    finally:
        call.cancel()
        over.set()


def note_memory(server, most):
    """Keep the most megabytes seen in the server and in each worker, by process id."""
    for one in [server, *server.children()]:
        with suppress(psutil.NoSuchProcess):
            most[one.pid] = max(most.get(one.pid, 0), one.memory_info().rss / 1e6)
