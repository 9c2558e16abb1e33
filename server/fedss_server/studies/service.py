"""The gRPC service that sites call, and through which analysts join."""

from collections.abc import Callable

from grpc import StatusCode

from fedss.errors import InputError
from fedss.privacy.masks import new_private_key, shared_secret
from fedss.storage import Database
from fedss.study.invites import PROTOCOL_VERSION
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1.aggregator_pb2_grpc import AggregatorServicer
from fedss_server.gate import Context, Denied, Gate, with_status
from fedss_server.members import Members
from fedss_server.studies.rounds import Rounds

LONGEST_POLL = 20.0  # seconds: shorter than the idle limit of most proxies


class StudyService(AggregatorServicer):
    def __init__(
        self, database: Database, gate: Gate, rounds: Rounds | None, log: Callable[[str], None]
    ) -> None:
        self._database, self._members = database, Members(database)
        self._gate, self._served, self._log = gate, rounds, log

    @with_status
    async def Join(self, request: wire.JoinRequest, context: Context) -> wire.JoinReply:
        if (request.role, request.protocol_version) != ("analyst", 1):  # its calls are unchanged
            _check_version(request.protocol_version)
        with self._database.transaction():
            member = self._gate.invited(context, request.token, request.credential, request.role)
            if member.role == "site":
                self._check_site(request, member.public_key)
            if not member.joined_at:
                self._members.admit(member.name, request.credential, request.public_key)
        if not member.joined_at:
            self._log(f"{member.name} has joined.")
        if member.role == "site":
            self._rounds.stirred.set()
        return wire.JoinReply()

    @with_status
    async def Next(self, request: wire.NextRequest, context: Context) -> wire.NextReply:
        site = self._gate.caller(context, "site")
        _check_version(request.protocol_version)
        seconds = min(request.wait_seconds, LONGEST_POLL) if request.wait_seconds > 0 else 0
        return await self._rounds.next_for(site.name, request, seconds)

    @with_status
    async def Answer(self, request: wire.AnswerRequest, context: Context) -> wire.AnswerReply:
        site = self._gate.caller(context, "site")
        self._rounds.accept(site.name, request)
        return wire.AnswerReply()

    @with_status
    async def Leave(self, request: wire.LeaveRequest, context: Context) -> wire.LeaveReply:
        site = self._gate.caller(context, "site")
        if not self._rounds.ending:
            raise Denied(StatusCode.FAILED_PRECONDITION, "The study has not ended.")
        self._members.note_left(site.name)
        self._rounds.stirred.set()
        return wire.LeaveReply()

    @property
    def _rounds(self) -> Rounds:
        if self._served is None:
            raise Denied(StatusCode.UNAVAILABLE, "the aggregator is serving its modules only")
        return self._served

    def _check_site(self, request: wire.JoinRequest, known_key: bytes | None) -> None:
        if request.study_hash != self._rounds.records.terms.hash:
            message = "The invite's terms are not this study's. Ask for a fresh invite."
            raise Denied(StatusCode.FAILED_PRECONDITION, message)
        if known_key not in (None, request.public_key):
            raise Denied(StatusCode.ALREADY_EXISTS, "This site has joined with another key.")
        try:  # a bad key would stop every other site
            shared_secret(new_private_key(), request.public_key)
        except InputError:
            raise Denied(StatusCode.INVALID_ARGUMENT, "The public key is not usable.") from None


def _check_version(version: int) -> None:
    if version != PROTOCOL_VERSION:
        raise Denied(
            StatusCode.FAILED_PRECONDITION,
            f"The aggregator speaks protocol version {PROTOCOL_VERSION}, and the caller version "
            f"{version}. Upgrade fedss on the older side.",
        )
