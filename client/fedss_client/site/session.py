"""Every call that a site makes: join, answer each round, keep the model, and leave."""

from fedss.errors import Cancelled, ConnectionFailed, InputError, Refusal
from fedss.files import PathLike
from fedss.privacy.masks import fingerprint, public_key_of
from fedss.progress import say
from fedss.study.invites import PROTOCOL_VERSION, Invite
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1.aggregator_pb2_grpc import AggregatorStub
from fedss_client.connection import Connection, Unreachable
from fedss_client.site import messages, wording
from fedss_client.site.account import Account
from fedss_client.site.consent import Consent
from fedss_client.site.contribution import Contributor, checked_cohort
from fedss_client.site.ledger_format import Answer
from fedss_client.site.model_file import keep_model
from fedss_client.site.site_rows import SiteRows
from fedss_client.site.waiting import take_turns

TRANSFER = 900.0  # seconds on top of a poll, for a slow line; a dead one is noticed much sooner
SHORT_CALL = 5.0


class Session:
    def __init__(self, invite: Invite, account: Account, rows: SiteRows, consent: Consent):
        self._invite, self._account, self._rows, self._consent = invite, account, rows, consent
        self._connection = Connection(invite, account.entry.credential)
        self._contributor: Contributor | None = None
        self._unsent: Answer | None = None
        self._joined, self._latest = False, 0  # in this run
        self.fingerprint: str | None = None

    def close(self) -> None:
        self._connection.close()

    def take_part(self, data: object, file_map: PathLike | None, patience: float) -> None:
        self._consent.check(self._account)
        self._rows.take_up(data, file_map)
        take_turns(self._turn, self._is_over, patience)

    def leave(self) -> None:
        self._connection.call(self._stub.Leave, wire.LeaveRequest(), SHORT_CALL)

    def _is_over(self) -> bool:
        """The site's part has ended; or, with --join-only, the cohort is known."""
        return bool(self._account.entry.ended or self.fingerprint)

    def _turn(self, seconds: float) -> bool:
        """Send the last answer, and take what comes next. Say whether that is a new round."""
        if not self._joined:
            self._join(seconds + SHORT_CALL)
        reply, before = self._exchange(seconds), self._latest
        if (kind := reply.WhichOneof("next")) in ("cancelled", "dropped"):
            self._account.end(kind)
            reason = " ".join(getattr(reply, kind)[:2000].split())
            raise Cancelled(f"{messages.ENDED[kind]} {reason}")
        try:
            if kind == "model":
                keep_model(self._account, reply.model)
                self._account.end("done")
            elif kind == "task":
                self._answer(reply.task)
        except (Refusal, InputError) as error:
            if self._account.entry.ended:
                return False  # another process of this site has finished, or withdrawn, meanwhile
            if isinstance(error, InputError):  # a fault of this machine's
                raise
            raise Refusal(messages.REFUSED.format(str(error).rstrip("."))) from None
        return self._latest > before

    @property
    def _stub(self) -> AggregatorStub:
        return AggregatorStub(self._connection.channel)

    def _join(self, seconds: float) -> None:
        """The snapshot and the charge are stored first, since the reply may be lost."""
        account, entry = self._account, self._account.entry
        if not entry.joined_at:
            self._connection.reach(seconds)  # a site that cannot get through keeps neither
        with account.ledger.transaction():
            account.ask_to_join(self._consent.join_only)
            self._rows.store()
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
            if not isinstance(error, Unreachable) and not account.turned_away():
                say(messages.GIVE_UP.format(account.terms.id))
            raise
        self._joined = True
        say(f"Joined at {self._connection.address}. {wording.charge_text(account)}".strip())

    def _exchange(self, seconds: float) -> wire.NextReply:
        features = self._contributor.features if self._contributor else None
        poll = wire.NextRequest(
            protocol_version=PROTOCOL_VERSION,
            wait_seconds=seconds,
            has_cohort=self._contributor is not None,
            features_hash=b"" if features is None else features.hash,
        )
        answer, self._unsent = self._unsent, None  # if it is lost, its round is asked again
        if answer is None:
            reply: wire.NextReply = self._connection.call(self._stub.Next, poll, seconds + TRANSFER)
        else:
            request = wire.AnswerRequest(
                round=answer.round, query_hash=answer.query_hash, words=answer.words, next=poll
            )
            reply = self._connection.call(self._stub.Answer, request, seconds + TRANSFER).next
        return reply

    def _answer(self, task: wire.Task) -> None:
        if self._contributor is None:
            cohort = checked_cohort(self._account, task)
            if self._consent.join_only:
                say(f"The cohort is {', '.join(cohort)}. Compare with every one of them.")
                self.fingerprint = fingerprint(self._account.terms.hash, cohort)
                return
            self._contributor = Contributor(self._account, self._rows, cohort, self._consent.roster)
        self._unsent = answer = self._contributor.answer(task)
        if answer.round > self._latest:
            self._latest = answer.round
            say(wording.round_text(answer, task.dropped))
