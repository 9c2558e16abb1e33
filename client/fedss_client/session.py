"""A site's conversation with the aggregator: join, answer each round, and keep the model."""

import math
import time
from contextlib import suppress

from fedss.errors import Cancelled, ConnectionFailed, InputError, Refusal, StillWaiting
from fedss.files import write_file
from fedss.models import parse_model
from fedss.privacy.masks import fingerprint, public_key_of
from fedss.progress import say
from fedss.study.invites import PROTOCOL_VERSION, Invite
from fedss.summary.model import SummaryModel
from fedss.summary.snapshot import Snapshot
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1.aggregator_pb2_grpc import AggregatorStub
from fedss_client.connection import Connection, Unreachable
from fedss_client.contribution import Contributor, checked_cohort
from fedss_client.keeping import SiteFiles
from fedss_client.ledger import Account

POLL = 20.0  # seconds
TRANSFER = 120.0  # on top of a poll
FAREWELL = 5.0
SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 5.0


class Session:
    """Every turn can be repeated, so any failure is met by taking the turn again."""

    def __init__(
        self, invite: Invite, account: Account, files: SiteFiles, connection: Connection
    ) -> None:
        self._invite, self._account, self._files = invite, account, files
        self._connection = connection
        self._contributor: Contributor | None = None
        self._joined = False
        self._answered = 0
        self.fingerprint: str | None = None

    def run(self, snapshot: Snapshot | None, roster: str | None, wait: float | None) -> None:
        """Go on until the study ends; with no snapshot, only until the cohort is known."""
        patience = math.inf if wait is None else wait
        idle_since, shown = time.monotonic(), ""
        while not (self._account.entry.ended or self.fingerprint):
            began, answered, cause = time.monotonic(), self._answered, ""
            try:
                self._turn(snapshot, roster, max(0, min(POLL, idle_since + patience - began)))
            except Unreachable as error:
                cause = str(error)
            if self._answered > answered or self._account.entry.ended or self.fingerprint:
                idle_since, shown = time.monotonic(), ""
                continue
            cause = cause or "The other sites are still awaited."
            if (idle := time.monotonic() - idle_since) >= patience:
                raise StillWaiting(f"{cause} Run the same command later to go on.")
            if cause != shown:
                say(f"{cause} Waiting.")
                shown = cause
            pause = min(SHORTEST_PAUSE + idle / 10, LONGEST_PAUSE, patience - idle)
            time.sleep(max(0, began + pause - time.monotonic()))

    def leave(self, tries: int) -> None:
        """The aggregator may be gone by now, which is no fault."""
        for _ in range(tries):
            with suppress(ConnectionFailed):
                self._connection.call(self._stub.Leave, wire.LeaveRequest(), FAREWELL)
                return

    @property
    def _stub(self) -> AggregatorStub:
        return AggregatorStub(self._connection.channel)

    def _turn(self, snapshot: Snapshot | None, roster: str | None, seconds: float) -> None:
        self._join()
        features = self._contributor.features if self._contributor else None
        request = wire.NextRequest(
            protocol_version=PROTOCOL_VERSION,
            wait_seconds=seconds,
            has_cohort=self._contributor is not None,
            features_hash=b"" if features is None else features.hash,
        )
        reply: wire.NextReply = self._connection.call(self._stub.Next, request, seconds + TRANSFER)
        if reply.HasField("cancelled"):
            self._account.end("cancelled")
            self.leave(tries=3)
            raise Cancelled(f"The study is cancelled. {' '.join(reply.cancelled[:2000].split())}")
        try:
            if reply.HasField("model"):
                self._keep(reply.model)
            elif reply.HasField("task"):
                self._answer(reply.task, snapshot, roster)
        except (Refusal, InputError) as error:
            if self._account.entry.ended == "done":
                return  # another process of this site has finished meanwhile
            raise Refusal(
                f"This site refuses what the aggregator sent: {str(error).rstrip('.')}. Nothing "
                "was sent in reply. Tell the coordinator and your privacy officer."
            ) from None

    def _join(self) -> None:
        if self._joined:
            return
        entry = self._account.entry
        request = wire.JoinRequest(
            protocol_version=PROTOCOL_VERSION,
            token=self._invite.token,
            credential=entry.credential,
            role="site",
            study_hash=entry.study,
            public_key=public_key_of(entry.private_key),
        )
        self._connection.call(self._stub.Join, request, TRANSFER)
        self._account.note_joined()
        self._joined = True
        say(f"Joined at {self._connection.address}.")

    def _answer(self, task: wire.Task, snapshot: Snapshot | None, roster: str | None) -> None:
        if self._contributor is None:
            cohort = checked_cohort(self._account, task)
            if snapshot is None:
                say(f"The cohort is {', '.join(cohort)}. Compare with every one of them.")
                self.fingerprint = fingerprint(self._account.terms.hash, cohort)
                return
            self._contributor = Contributor(self._account, snapshot, cohort, roster)
        answer = self._contributor.answer(task)
        request = wire.AnswerRequest(
            round=answer.round, query_hash=answer.query_hash, words=answer.words
        )
        self._connection.call(self._stub.Answer, request, TRANSFER)
        if answer.round > self._answered:
            self._answered = answer.round
            say(f"Round {answer.round}: sent {len(answer.words) // 8:,} masked numbers.")

    def _keep(self, content: bytes) -> None:
        model = SummaryModel.from_message(parse_model(content, "its model").summary)
        if model.terms.hash != self._account.terms.hash:
            raise Refusal("its model belongs to another study")
        write_file(self._files.model, content)
        self._account.end("done")
