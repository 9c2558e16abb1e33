"""A site's conversation with the aggregator: join, answer each round, and keep the model."""

import math
import time

from fedss.analyses.prediction.model import SummaryModel
from fedss.errors import Cancelled, ConnectionFailed, InputError, Refusal, StillWaiting
from fedss.files import write_file
from fedss.models import parse_model
from fedss.privacy.accounting import epsilon_of
from fedss.privacy.masks import fingerprint, public_key_of
from fedss.progress import say
from fedss.study.invites import PROTOCOL_VERSION, Invite
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1.aggregator_pb2_grpc import AggregatorStub
from fedss_client.connection import Connection, Unreachable
from fedss_client.site.contribution import Contributor, checked_cohort
from fedss_client.site.ledger import Account
from fedss_client.site.site_files import SiteFiles

POLL = 20.0  # seconds
TRANSFER = 900.0  # on top of a poll, for a slow line; a dead one is noticed much sooner
SHORT_CALL = 5.0
FAREWELL_PAUSES = [0, 0.1, 0.5, 1, 1.5]
SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 5.0


class Session:
    """Every turn can be repeated, so any failure is met by taking the turn again."""

    def __init__(
        self,
        invite: Invite,
        account: Account,
        files: SiteFiles,
        connection: Connection,
        *,
        join_only: bool,
        roster: str | None,
    ) -> None:
        self._invite, self._account, self._files = invite, account, files
        self._connection, self._join_only, self._roster = connection, join_only, roster
        self._contributor: Contributor | None = None
        self._reserved = self._joined = False  # by this run
        self._answered = 0
        self.fingerprint: str | None = None

    def run(self, wait: float | None) -> None:
        """Go on until the study ends; with --join-only, until the cohort is known."""
        patience = math.inf if wait is None else wait
        idle_since, shown = time.monotonic(), ""
        while not (self._account.entry.ended or self.fingerprint):
            began, answered, cause = time.monotonic(), self._answered, ""
            try:
                self._turn(max(0, min(POLL, idle_since + patience - began)))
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

    def leave(self, *, insist: bool) -> None:
        """The aggregator may be restarting, or gone by now, which is no fault."""
        for pause in FAREWELL_PAUSES if insist else [0]:
            time.sleep(pause)
            try:
                self._connection.call(self._stub.Leave, wire.LeaveRequest(), SHORT_CALL)
            except Unreachable:
                continue
            except ConnectionFailed:
                pass
            return

    @property
    def _stub(self) -> AggregatorStub:
        return AggregatorStub(self._connection.channel)

    def _turn(self, seconds: float) -> None:
        if not self._joined:
            self._join(seconds + SHORT_CALL)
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
            self.leave(insist=True)
            raise Cancelled(f"The study is cancelled. {' '.join(reply.cancelled[:2000].split())}")
        try:
            if reply.HasField("model"):
                self._keep(reply.model)
            elif reply.HasField("task"):
                self._answer(reply.task)
        except (Refusal, InputError) as error:
            if self._account.entry.ended:
                return  # another process of this site has finished, or withdrawn, meanwhile
            raise Refusal(
                f"This site refuses what the aggregator sent: {str(error).rstrip('.')}. Nothing "
                "was sent in reply. If that is no slip of your own, tell the coordinator and your "
                "privacy officer; `fedss ledger --withdraw` leaves the study."
            ) from None

    def _join(self, seconds: float) -> None:
        """The snapshot and the charge are stored first, since the reply may be lost."""
        account, files = self._account, self._files
        if not account.entry.joined_at:
            self._connection.reach(seconds)  # a site that cannot get through keeps neither
        with account.joining(roster=self._join_only) as first:
            if first or not files.reopen():
                files.store()
                files.reopen()  # which frees the nameless copy
        self._reserved |= first
        files.open_snapshot()
        entry = account.entry
        request = wire.JoinRequest(
            protocol_version=PROTOCOL_VERSION,
            token=self._invite.token,
            credential=entry.credential,
            role="site",
            study_hash=entry.study,
            public_key=public_key_of(entry.private_key),
        )
        try:
            self._connection.call(self._stub.Join, request, seconds)
        except ConnectionFailed as error:
            if isinstance(error, Unreachable):
                raise
            if self._reserved and account.turned_away():
                files.delete_snapshot()
            else:
                say(f"To give up this study, run `fedss ledger --withdraw {account.terms.id}`.")
            raise
        self._joined = True
        say(f"Joined at {self._connection.address}.")
        if entry.charge:
            own, total = epsilon_of(entry.charge), epsilon_of(account.ledger.charged)
            say(
                f"Charged to this site: ε = {own:.2f}. All its studies together: ε = {total:.2f}, "
                f"of a ceiling of {account.ledger.ceiling:g}."
            )

    def _answer(self, task: wire.Task) -> None:
        if self._contributor is None:
            cohort = checked_cohort(self._account, task)
            if self._join_only:
                say(f"The cohort is {', '.join(cohort)}. Compare with every one of them.")
                self.fingerprint = fingerprint(self._account.terms.hash, cohort)
                return
            self._contributor = Contributor(
                self._account, self._files.open_snapshot(), cohort, self._roster
            )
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
