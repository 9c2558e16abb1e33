"""An analyst's credential, and calls that are tried again when the connection fails."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import grpc

from fedss.errors import ConnectionFailed, FedssError, InputError, Refusal
from fedss.storage import Database, Format, statements
from fedss.study.invites import PROTOCOL_VERSION, Invite
from fedss.v1.aggregator_pb2 import JoinRequest
from fedss.v1.aggregator_pb2_grpc import AggregatorStub
from fedss.v1.analyst_pb2_grpc import AnalystStub
from fedss_client.connection import Connection, Unreachable

FORMAT = Format(
    [statements("CREATE TABLE access (invite TEXT PRIMARY KEY, credential TEXT, joined)")],
    cure="Delete it, and ask the coordinator for a new invite.",
)
TIMEOUT = 120.0  # seconds
TRANSFER_TIMEOUT = 6 * 3600.0
TRIES = 3
_ERRORS = {
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.NOT_FOUND: InputError,
    grpc.StatusCode.ALREADY_EXISTS: InputError,
    grpc.StatusCode.FAILED_PRECONDITION: InputError,
    grpc.StatusCode.PERMISSION_DENIED: Refusal,
}

Result = TypeVar("Result")


class Link:
    def __init__(self, invite: Invite, home: Path) -> None:
        if invite.role != "analyst":
            raise Refusal(
                f"This is a site's invite ({invite.name}), and a site never sends rows or uses "
                "pools. Nothing was sent. Ask the coordinator for `fedss invite --analyst NAME`."
            )
        self._invite, self._path = invite, home / "analyst.db"
        self._key = sha256((invite.authority + invite.token).encode()).hexdigest()
        # Before joining, so that a lost reply does no harm. Commands started together agree on it.
        with closing(Database(self._path, FORMAT)) as stored:
            stored.run(
                "INSERT OR IGNORE INTO access VALUES (?, ?, 0)", self._key, secrets.token_hex(32)
            )
            [(self._credential, self._joined)] = stored.run(
                "SELECT credential, joined FROM access WHERE invite = ?", self._key
            )
        self._connection = Connection(invite, self._credential)

    def close(self) -> None:
        self._connection.close()

    def call(self, method: str, request: Any) -> Any:
        return self._retried(lambda: self._send(method, request, TIMEOUT))

    def upload(self, method: str, requests: Callable[[], Iterator[Any]]) -> Any:
        return self._retried(lambda: self._send(method, requests(), TRANSFER_TIMEOUT))

    def download(self, method: str, request: Any, limit: int) -> bytes:
        def whole() -> bytes:
            content = bytearray()
            for piece in self._send(method, request, TRANSFER_TIMEOUT):
                content += piece.content
                if len(content) > limit:
                    raise ConnectionFailed("The aggregator sent too much. Tell its operator.")
            return bytes(content)

        return self._retried(whole)

    def _send(self, method: str, request: Any, seconds: float) -> Any:
        stub = AnalystStub(self._connection.channel)
        return getattr(stub, method)(request, timeout=seconds, metadata=self._connection.metadata)

    def _retried(self, attempt: Callable[[], Result], tries: int = TRIES) -> Result:
        try:
            self._join()
            return attempt()
        except grpc.RpcError as error:
            failure = self._explained(error)
        if not isinstance(failure, Unreachable) or tries == 1:
            raise failure
        self.close()  # the next try starts afresh, without gRPC's own long back-off
        time.sleep(0.2)
        return self._retried(attempt, tries - 1)

    def _explained(self, error: grpc.RpcError) -> FedssError:
        code, details = error.code(), (error.details() or "")[:4000]
        if code in _ERRORS:
            return _ERRORS[code](details)
        if "--job-" in details:  # the operator's limit, which another try would meet again
            return FedssError(details)
        return self._connection.explained(error)

    def _join(self) -> None:
        if self._joined:
            return
        request = JoinRequest(
            protocol_version=PROTOCOL_VERSION,
            token=self._invite.token,
            credential=self._credential,
            role="analyst",
        )
        AggregatorStub(self._connection.channel).Join(request, timeout=TIMEOUT)
        with closing(Database(self._path, FORMAT)) as stored:
            stored.run("UPDATE access SET joined = 1 WHERE invite = ?", self._key)
        self._joined = True
