"""The open round: it hands out the task, collects masked answers, and steps the run when full."""

import asyncio
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256

from grpc import StatusCode

from fedss import limits
from fedss.analyses.runner import Run
from fedss.phrases import counted
from fedss.privacy.clipping import UNIT
from fedss.privacy.masks import WORD
from fedss.queries.features import Features
from fedss.queries.query import Query
from fedss.queries.reading import parse_query
from fedss.queries.totals import Total, read_total, unmasked_total
from fedss.storage import Database
from fedss.v1 import aggregator_pb2 as wire
from fedss_server.disk import Disk
from fedss_server.gate import Denied
from fedss_server.members import Members
from fedss_server.studies.records import Ending, Records, Round

GATHERING = 0.05  # seconds that an answer waits for others to share its commit
DROPPED = "It had stopped answering. What it sent until then stays in the finished answers."


@dataclass(frozen=True)
class OpenRound:
    number: int
    content: bytes
    hash: bytes
    query: Query
    cohort: list[wire.Member]  # the first cohort
    awaited: set[str]
    arrived: dict[str, bytes] = field(default_factory=dict)  # answers that are not yet stored
    full: asyncio.Event = field(default_factory=asyncio.Event)
    served_since: float = field(default_factory=time.monotonic)


class Rounds:
    """The database holds the truth. The fields here are a copy, changed only after a commit."""

    def __init__(self, database: Database, disk: Disk, log: Callable[[str], None]) -> None:
        self._database, self._disk, self._log = database, disk, log
        self.records, self.members = Records(database), Members(database)
        self.stirred = asyncio.Event()  # set when `advance` may have something to do
        self._news = asyncio.Event()  # set, and replaced, when the long polls should look again
        self._commits, self._state, self._model, self._stopping = -1, b"", b"", False
        self.run = self.records.run()
        self._stepped = self.records.run()  # for the step's thread; it keeps prepared analyses
        self.round: OpenRound | None = None
        self.ending: Ending | None = None
        self.refresh()

    def refresh(self) -> None:
        """Take in what the coordinator's commands have written. It is cheap if that is nothing."""
        if (commits := self._database.others_commits()) != self._commits:
            self.load()
            self._commits = commits
            self.stirred.set()

    def hand_out(self, model: bytes) -> None:
        """Sites get the final model only now, so that it is in the folder by when they end."""
        self._model = model
        self._announce()

    def stop(self) -> None:
        """End the long polls."""
        self._stopping = True
        self._announce()

    async def next_for(
        self, site: str, request: wire.NextRequest, seconds: float
    ) -> wire.NextReply:
        self.refresh()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (reply := self._reply(site, request)) is None and not self._stopping:
                    await self._news.wait()
        return reply or wire.NextReply()

    async def accept(self, site: str, request: wire.AnswerRequest) -> None:
        self.refresh()
        current, stored = self.round, self.records.answer(request.round, site)
        if stored == request.words:
            return  # a retry, after a lost reply
        if stored is not None:
            message = f"Round {request.round} already has another answer from this site."
            raise Denied(StatusCode.ALREADY_EXISTS, message)
        if not current or (request.round, request.query_hash) != (current.number, current.hash):
            if 0 < request.round <= self.run.results.rounds - bool(current):
                return  # its round was given up
            message = f"Round {request.round} is not open for that query."
            raise Denied(StatusCode.FAILED_PRECONDITION, message)
        if len(request.words) != (size := (current.query.size + 1) * WORD.itemsize):
            message = f"The answer has {len(request.words)} bytes, and this round needs {size}."
            raise Denied(StatusCode.INVALID_ARGUMENT, message)
        if site in current.awaited:  # or else it is dropped
            await self._store(current, site, request.words)

    async def advance(self) -> None:
        """Take the next step if it is due."""
        current, state, run = self.round, self._state, self._stepped
        if self.ending or not self.run.state.waiting or (current and current.awaited):
            return
        if not (current or self.members.cohort_is_fixed()):
            return
        total = self._total(current) if current else None
        if self.ending:
            return
        run.state.ParseFromString(state)
        query = await asyncio.to_thread(_step, run, total)
        with self._disk.writing("records"), self._database.transaction():
            # If a command changed the run meanwhile, the step is taken again from there.
            if self.records.state() == state and not self.records.ending():
                self.records.save(run)
                if query is not None:
                    self.records.open_round(run.results.rounds, query)
        self.load()
        self.stirred.set()

    async def _store(self, current: OpenRound, site: str, words: bytes) -> None:
        """Those that arrive together share a commit, which takes some disks tens of ms."""
        current.arrived.setdefault(site, words)
        if current.awaited <= current.arrived.keys():
            current.full.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(GATHERING):
                await current.full.wait()
        if site in current.awaited:  # no other call has stored it meanwhile
            with self._disk.writing("records"), self._database.transaction():
                for name, content in current.arrived.items():
                    self.records.add_answer(current.number, name, content)
            current.awaited.difference_update(current.arrived)
            current.arrived.clear()
        if not current.awaited:
            self.stirred.set()

    def _total(self, current: OpenRound) -> Total | None:
        integers = unmasked_total(self.records.answers(current.number))
        if integers is None:
            reason = (
                f"The masks of round {current.number} did not cancel: a site sent damaged data, "
                "or was shown another query or cohort."
            )
        elif abs(integers).max() > limits.MAX_PEOPLE * UNIT:
            reason = f"The sites hold over {limits.MAX_PEOPLE:,} people."
        else:
            return read_total(current.query, integers)
        with self._disk.writing("records"):
            self.records.cancel(reason)
        self.load()
        return None

    def _reply(self, site: str, request: wire.NextRequest) -> wire.NextReply | None:
        results = self.run.results
        if site in results.dropped or site not in results.sites:
            return wire.NextReply(dropped=DROPPED)
        if self.ending and self.ending.reason is not None:
            return wire.NextReply(cancelled=self.ending.reason)
        if self.ending:
            return wire.NextReply(model=self._model) if self._model else None
        if not self.round or site not in self.round.awaited:
            return None
        task = wire.Task(
            study_hash=self.records.terms.hash, query=self.round.content, dropped=results.dropped
        )
        task.cohort.extend([] if request.has_cohort else self.round.cohort)
        features = self.round.query.features
        if features is not None and features.hash != request.features_hash:
            task.features = features.content
        return wire.NextReply(task=task)

    def load(self) -> None:
        with self._database.transaction():
            state, ending = self.records.state(), self.records.ending()
            run, current = Run.parse(self.records.study, state), self.round
            if ending or not run.is_asking:
                current = None
            elif not current or current.number != run.results.rounds:
                current = self._opened(self.records.latest_round(), run)
        self._state, self.run, self.round, self.ending = state, run, current, ending
        self._announce()

    def _opened(self, latest: Round | None, run: Run) -> OpenRound:
        assert latest is not None
        query, keys = self._stored_query(latest.query), self.members.public_keys()
        cohort = [wire.Member(name=site, public_key=keys[site]) for site in run.results.sites]
        awaited = set(run.sites) - self.records.answered(latest.number)
        name = run.state.waiting[0].question.name
        self._log(f"Round {latest.number}, for {name}: {counted(query.size, 'sum')}.")
        digest = sha256(latest.query).digest()
        return OpenRound(latest.number, latest.query, digest, query, cohort, awaited)

    def _stored_query(self, content: bytes) -> Query:
        """As the sites will read it."""
        terms, features = self.records.terms, None
        message = parse_query(content, terms.columns, terms.format_version)
        if digest := message.features_hash:
            features = self.round.query.features if self.round else None
            if features is None or features.hash != digest:
                features = Features.parse(self.records.features(digest), terms.columns)
        return Query.from_message(message, len(terms.columns), features)

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()


def _step(run: Run, total: Total | None) -> Query | None:
    """A fault in one question's analysis would recur at each start, and hold up all the others."""
    step = run.ask if total is None else lambda: run.receive(total)
    while True:
        try:
            return step()
        except (MemoryError, OSError, ImportError):  # the machine's, and they can be mended
            raise
        except Exception as error:
            traceback.print_exception(error)
            note = f"fedss failed on this question ({type(error).__name__}), so it has no figures."
            step = partial(run.give_up, note)
