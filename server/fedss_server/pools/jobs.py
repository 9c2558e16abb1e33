"""The records of jobs. One is QUEUED here until it ends, so a restart simply runs it again."""

import json
import secrets
from collections.abc import Collection
from dataclasses import astuple, dataclass
from hashlib import sha256
from pathlib import Path

from grpc import StatusCode

from fedss.v1.analyst_pb2 import Job, StartFitRequest
from fedss_server.gate import Denied
from fedss_server.members import Member
from fedss_server.pools import limits
from fedss_server.pools.pools import Pools, Source
from fedss_server.pools.store import Store, now


@dataclass(frozen=True)
class Order:
    """An unfinished job: all that it takes to run it."""

    id: str
    analyst: str
    credential_hash: bytes
    request: StartFitRequest
    sources: list[Source]


class Jobs:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, analyst: Member, request: StartFitRequest) -> str:
        """Return the id of a new job, or of one that does the same."""
        run, sources = self._store.run, Pools(self._store).sources(request)
        listed = json.dumps([astuple(source) for source in sources])
        fingerprint = _fingerprint(request, listed)
        same = "SELECT id FROM jobs WHERE analyst = ? AND fingerprint = ? AND state IN (?, ?)"
        if found := run(same, analyst.name, fingerprint, Job.QUEUED, Job.DONE):
            return str(found[0][0])
        self._check_room(analyst.name)
        heading = Job(id=secrets.token_hex(6), request=request, created_at=now())
        run(
            "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, x'', NULL)",
            *(heading.id, analyst.name, analyst.credential_hash, fingerprint, listed),
            *(Job.QUEUED, heading.SerializeToString()),
        )
        return heading.id

    def get(self, analyst: str, id: str) -> Job:
        statement = "SELECT state, heading, result FROM jobs WHERE analyst = ? AND id = ?"
        if not (found := self._store.run(statement, analyst, id)):
            message = f'You have no job "{id[:80]}". `fedss job list` shows yours.'
            raise Denied(StatusCode.NOT_FOUND, message)
        return _job(*found[0])

    def of(self, analyst: str) -> list[Job]:
        statement = "SELECT state, heading FROM jobs WHERE analyst = ? ORDER BY rowid DESC"
        return [_job(*row) for row in self._store.run(statement, analyst)]

    def unfinished(self) -> list[Order]:
        statement = (
            "SELECT id, analyst, credential_hash, heading, sources FROM jobs WHERE state = ? "
            "ORDER BY rowid"
        )
        return [
            Order(
                *(id, analyst, credential_hash, Job.FromString(heading).request),
                [Source(*source) for source in json.loads(sources)],
            )
            for id, analyst, credential_hash, heading, sources in self._store.run(
                statement, Job.QUEUED
            )
        ]

    def model(self, analyst: str, id: str) -> Path:
        if self.get(analyst, id).state != Job.DONE:
            message = f"Job {id} is not done, so it has no model. `fedss job list` shows its state."
            raise Denied(StatusCode.FAILED_PRECONDITION, message)
        [(file,)] = self._store.run("SELECT file FROM jobs WHERE id = ?", id)
        return self._store.files / str(file)

    def finish(self, id: str, result: Job, model: Path) -> None:
        if self._heading_if_unfinished(id):
            with self._store.keeping(model) as file:
                statement = "UPDATE jobs SET state = ?, result = ?, file = ? WHERE id = ?"
                self._store.run(statement, Job.DONE, result.SerializeToString(), file, id)

    def stop(self, id: str, code: StatusCode, error: str, progress: Collection[str] = ()) -> None:
        """The first ending stands."""
        if heading := self._heading_if_unfinished(id):
            heading.error, heading.error_code = error, code.name
            self._store.run(
                "UPDATE jobs SET state = ?, heading = ?, result = ? WHERE id = ?",
                Job.CANCELLED if code == StatusCode.CANCELLED else Job.FAILED,
                *(heading.SerializeToString(), Job(progress=progress).SerializeToString(), id),
            )

    def stop_readers(self, files: Collection[str], reason: str) -> None:
        for order in self.unfinished():
            if any(source.file in files for source in order.sources):
                self.stop(order.id, StatusCode.CANCELLED, reason)

    def remove(self, analyst: str, id: str) -> None:
        self.get(analyst, id)
        [(file,)] = self._store.run("SELECT file FROM jobs WHERE id = ?", id)
        self._store.run("DELETE FROM jobs WHERE id = ?", id)
        self._store.delete([file] if file else [])

    def _heading_if_unfinished(self, id: str) -> Job | None:
        statement = "SELECT heading FROM jobs WHERE id = ? AND state = ?"
        found = self._store.run(statement, id, Job.QUEUED)
        return Job.FromString(found[0][0]) if found else None

    def _check_room(self, analyst: str) -> None:
        statement = "SELECT count(*), total(state = ?) FROM jobs WHERE analyst = ?"
        [(kept, unfinished)] = self._store.run(statement, Job.QUEUED, analyst)
        if unfinished >= limits.MAX_UNFINISHED_JOBS:
            message = f"You have {unfinished:.0f} unfinished jobs. Wait for one, or cancel one."
            raise Denied(StatusCode.RESOURCE_EXHAUSTED, message)
        if kept >= limits.MAX_JOBS:
            message = f"You have {kept:,} jobs. Delete old ones with `fedss job remove`."
            raise Denied(StatusCode.RESOURCE_EXHAUSTED, message)


def _job(state: "Job.State.ValueType", heading: bytes, result: bytes = b"") -> Job:
    job = Job.FromString(heading + result)  # joined messages parse as their merger
    job.state = state
    return job


def _fingerprint(request: StartFitRequest, sources: str) -> bytes:
    """A fit is deterministic, within one version of fedss."""
    from importlib.metadata import version

    content = request.SerializeToString(deterministic=True)
    return sha256(f"{version('fedss')} {sources} ".encode() + content).digest()
