"""The running study: it collects masked answers, and steps the analysis when a round is full."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from grpc import StatusCode

from fedss import limits
from fedss.analyses.prediction import analysis
from fedss.models import new_model
from fedss.privacy.masks import WORD, unmasked_total
from fedss.queries.features import Features
from fedss.queries.query import Query
from fedss.queries.statistics import Count
from fedss.storage import Database
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1 import query_pb2
from fedss_server.gate import Denied
from fedss_server.members import Members
from fedss_server.studies.records import Records, Round


@dataclass(frozen=True)
class OpenRound:
    number: int
    content: bytes
    hash: bytes
    query: Query
    awaited: set[str]


class Rounds:
    """The database holds the truth. The fields here are a copy, changed only after a commit."""

    def __init__(self, database: Database, log: Callable[[str], None]) -> None:
        self._database, self._log = database, log
        self.records, self.members = Records(database), Members(database)
        self.stirred = asyncio.Event()  # set when `advance` may have something to do
        self._news = asyncio.Event()  # set, and replaced, when the long polls should look again
        self._cohort: list[wire.Member] = []
        self._round: OpenRound | None = None
        self.ending = self.records.ending()
        self._model = b""
        if latest := self.records.latest_round():
            self._open(latest, self._stored_query(latest))

    async def next_for(
        self, site: str, request: wire.NextRequest, seconds: float
    ) -> wire.NextReply:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self.ending or (self._round and site in self._round.awaited)):
                    await self._news.wait()
        if self.ending and self.ending.reason is not None:
            return wire.NextReply(cancelled=self.ending.reason)
        if self.ending:
            self._model = self._model or self.records.model() or b""
            return wire.NextReply(model=self._model)
        if not self._round or site not in self._round.awaited:
            return wire.NextReply()
        task = wire.Task(study_hash=self.records.terms.hash, query=self._round.content)
        task.cohort.extend([] if request.has_cohort else self._cohort)
        features = self._round.query.features
        if features is not None and features.hash != request.features_hash:
            task.features = features.content
        return wire.NextReply(task=task)

    def accept(self, site: str, request: wire.AnswerRequest) -> None:
        current, stored = self._round, self.records.answer(request.round, site)
        if stored == request.words:
            return  # a retry, after a lost reply
        if stored is not None:
            message = f"Round {request.round} already has another answer from this site."
            raise Denied(StatusCode.ALREADY_EXISTS, message)
        if not current or (request.round, request.query_hash) != (current.number, current.hash):
            message = f"Round {request.round} is not open for that query."
            raise Denied(StatusCode.FAILED_PRECONDITION, message)
        if len(request.words) != (size := (current.query.size + 1) * WORD.itemsize):
            message = f"The answer has {len(request.words)} bytes, and this round needs {size}."
            raise Denied(StatusCode.INVALID_ARGUMENT, message)
        self.records.add_answer(current.number, site, request.words)
        current.awaited.discard(site)
        if not current.awaited:
            self.stirred.set()

    async def advance(self) -> None:
        """Take the next step if it is due. The coordinator's commands take effect here too."""
        if not self.ending and (ending := self.records.ending()):
            self.ending = ending
            self._announce()
        elif self.ending or (self._round and self._round.awaited):
            return
        elif self._round:
            await self._finish(self._round)
        elif self.members.cohort_is_fixed():
            study, sites = self.records.study, len(self._members_of_cohort())
            self._ask(1, *await asyncio.to_thread(analysis.begin, study, sites))

    async def _finish(self, current: OpenRound) -> None:
        integers = unmasked_total(self.records.answers(current.number))
        if integers is None:
            return self._end(
                reason=f"The masks of round {current.number} did not cancel: a site sent damaged "
                "data, or was shown another query or cohort."
            )
        total = current.query.read(integers)
        for part, sums in zip(current.query.parts, total, strict=True):
            if isinstance(part.statistic, Count) and sums.item() > limits.MAX_PEOPLE:
                return self._end(reason=f"The sites hold over {limits.MAX_PEOPLE:,} people.")
        arguments = self.records.study, self.records.state(), total
        state, result = await asyncio.to_thread(analysis.step, *arguments)
        if isinstance(result, Query):
            return self._ask(current.number + 1, state, result)
        return self._end(model=new_model(summary=result.to_message()).SerializeToString())

    def _ask(self, number: int, state: bytes, query: Query) -> None:
        with self._database.transaction():
            self.records.open_round(number, state, query)
            latest = self.records.latest_round()
        assert latest is not None
        self._open(latest, query)
        self._log(f"Round {number} of at most {self.records.terms.rounds}: {query.size:,} sums.")
        self._announce()

    def _end(self, *, model: bytes | None = None, reason: str | None = None) -> None:
        self.records.end(model=model, reason=reason)
        self.ending = self.records.ending()
        self._announce()

    def _open(self, latest: Round, query: Query) -> None:
        self._cohort = self._cohort or self._members_of_cohort()
        awaited = {member.name for member in self._cohort} - self.records.answered(latest.number)
        digest = sha256(latest.query).digest()
        self._round = OpenRound(latest.number, latest.query, digest, query, awaited)

    def _members_of_cohort(self) -> list[wire.Member]:
        sites = self.members.with_role("site")
        return [wire.Member(name=s.name, public_key=s.public_key) for s in sites if s.public_key]

    def _stored_query(self, latest: Round) -> Query:
        message, columns = (
            query_pb2.Query.FromString(latest.query),
            self.records.terms.schema.predictors,
        )
        features = None
        if message.features_hash:
            features = Features.parse(self.records.features(message.features_hash), columns)
        return Query.from_message(message, columns, features)

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
