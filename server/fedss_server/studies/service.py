"""The gRPC service that sites call, and through which analysts join."""

from collections.abc import Callable

from grpc import StatusCode

from fedss.errors import InputError
from fedss.privacy.masks import new_private_key, shared_secret
from fedss.storage import Database
from fedss.study.invites import PROTOCOL_VERSION
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1.aggregator_pb2_grpc import AggregatorServicer
from fedss_server.disk import Disk
from fedss_server.gate import Context, Denied, Gate, with_status
from fedss_server.members import Member, Members
from fedss_server.studies.rounds import Rounds

LONGEST_POLL = 20.0  # seconds: shorter than the idle limit of most proxies


class StudyService(AggregatorServicer):
    def __init__(
        self,
        database: Database,
        gate: Gate,
        disk: Disk,
        rounds: Rounds | None,
        log: Callable[[str], None],
    ) -> None:
        self._database, self._members = database, Members(database)
        self._gate, self._disk, self._served, self._log = gate, disk, rounds, log

    @with_status
    async def Join(self, request: wire.JoinRequest, context: Context) -> wire.JoinReply:
        if request.role != "analyst" or request.protocol_version != 1:  # theirs has not changed
            self._check_version(request.protocol_version, self._members.with_token(request.token))
        with self._disk.writing("members"), self._database.transaction():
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
        self._check_version(request.protocol_version, site)
        return await self._next(site, request)

    @with_status
    async def Answer(self, request: wire.AnswerRequest, context: Context) -> wire.AnswerReply:
        site, goes_on = self._gate.caller(context, "site"), request.HasField("next")
        if goes_on:
            self._check_version(request.next.protocol_version, site)
        await self._rounds.accept(site.name, request)
        return wire.AnswerReply(next=await self._next(site, request.next) if goes_on else None)

    @with_status
    async def Leave(self, request: wire.LeaveRequest, context: Context) -> wire.LeaveReply:
        site = self._gate.caller(context, "site")
        if not (self._rounds.records.ending() or site.barred_at):
            raise Denied(StatusCode.FAILED_PRECONDITION, "The study has not ended.")
        self._members.note_left(site.name)
        self._rounds.stirred.set()
        return wire.LeaveReply()

    @property
    def _rounds(self) -> Rounds:
        if self._served is None:
            raise Denied(StatusCode.UNAVAILABLE, "the aggregator is serving its modules only")
        return self._served

    async def _next(self, site: Member, request: wire.NextRequest) -> wire.NextReply:
        seconds = min(request.wait_seconds, LONGEST_POLL) if request.wait_seconds > 0 else 0
        return await self._rounds.next_for(site.name, request, seconds)

    def _check_version(self, version: int, member: Member | None) -> None:
        """`status` shows who has called with an older one."""
        outdated = version < PROTOCOL_VERSION
        if member and bool(member.outdated) != outdated:
            self._members.note_outdated(member.name, outdated)
            self._log(f"{member.name} {'must upgrade' if outdated else 'has upgraded'} fedss.")
        if version != PROTOCOL_VERSION:
            cure = (
                "Upgrade fedss here, and run the same command again. The study waits for this "
                "site, and nothing is lost"
                if outdated
                else "Ask the coordinator to upgrade fedss"
            )
            raise Denied(
                StatusCode.FAILED_PRECONDITION,
                f"The aggregator speaks protocol version {PROTOCOL_VERSION}, and the caller "
                f"version {version}. {cure}.",
            )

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
