"""The runner: it takes the questions in turn, turns their shares into noise, and keeps the account.

It does no I/O. Its whole state is one message, which the aggregator commits with each query.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from fedss import limits
from fedss.analyses.answers import Answer
from fedss.analyses.seam import Analysis, Ask, Context, Done, Reading, Subject, prepare
from fedss.errors import InputError
from fedss.privacy.budget import Budget
from fedss.queries.query import MAX_NOISE_MULTIPLIER, Part, Query
from fedss.queries.totals import Total
from fedss.study.frozen import Study
from fedss.study.names import check_distinct
from fedss.study.questions import Question
from fedss.v1.results_pb2 import Results, RunState, Waiting

FORMAT_VERSION = 2
SLACK = 1e-8  # of each share, left unspent against rounding
LEAST_SHARE = 1e-4  # of the budget: less is taken as nothing
NOTHING_LEFT = "No budget or no round was left for this question, so it has no figures."


def count_noise(budget: Budget | None, sites: int, dropped: int, share: float) -> float:
    """The sd of a count that took this share. All sites add noise; the guarantee counts on h."""
    if budget is None:
        return 0.0
    return math.sqrt((sites - dropped) / budget.honest(sites, dropped) / (2 * budget.rho * share))


class Run:
    def __init__(self, study: Study, state: RunState) -> None:
        self.study, self.state = study, state
        self._prepared: dict[str, tuple[Subject, Analysis]] = {}

    @classmethod
    def start(cls, study: Study, sites: Sequence[str]) -> Self:
        results = Results(terms=study.terms.content, sites=sites)
        plan = [Waiting(question=one.to_message(), planned=True) for one in study.terms.plan]
        return cls(study, RunState(format_version=FORMAT_VERSION, results=results, waiting=plan))

    @classmethod
    def parse(cls, study: Study, content: bytes) -> Self:
        return cls(study, RunState.FromString(content))

    def to_bytes(self) -> bytes:
        return self.state.SerializeToString()

    @property
    def results(self) -> Results:
        return self.state.results

    @property
    def sites(self) -> tuple[str, ...]:
        """Those that still answer."""
        return tuple(site for site in self.results.sites if site not in self.results.dropped)

    @property
    def questions(self) -> list[Question]:
        """Those with an answer, then those that wait, in order."""
        answered = [one.question for one in self.results.answers]
        waiting = [one.question for one in self.state.waiting]
        return [Question.from_message(one) for one in answered + waiting]

    @property
    def names(self) -> list[str]:
        return [question.name for question in self.questions]

    @property
    def is_asking(self) -> bool:
        """A query is open."""
        return any(current.allowed_rounds for current in self.state.waiting[:1])

    @property
    def reserve_left(self) -> float:
        left = self.study.terms.reserve - self.state.drawn
        return left if left >= LEAST_SHARE and self.results.rounds < self.study.terms.rounds else 0

    @property
    def finished(self) -> bool:
        """Every question is answered, and no other can be asked."""
        return not self.state.waiting and not self.reserve_left

    def ask(self) -> Query | None:
        """Begin the next question. Call it only while no query is open. None: no question waits."""
        return self._go_on(None)

    def receive(self, total: Total) -> Query | None:
        """Read the open query's total, and return the next query, of this question or the next."""
        current, sums = self.state.waiting[0], dict[str, list[np.ndarray]]()
        for name, part in zip(current.names, total, strict=True):
            sums.setdefault(name, []).append(part)
        noises = dict(zip(current.names, current.noises, strict=True))
        readings = {name: Reading(np.vstack(sums[name]), noises[name]) for name in sums}
        analysis = self._analysis(current)[1]
        return self._go_on(analysis.step(self._context(current), current.state, readings))

    def add(self, question: Question) -> Question:
        """A later question. Return it with its share: by default, half of the reserve's rest."""
        check_distinct([*self.names, question.name], "among the questions")
        left = self.reserve_left
        if not left or len(self.names) >= limits.MAX_QUESTIONS:
            raise InputError("The study has no reserve left for questions. Start a new study.")
        if question.share > left + SLACK:
            raise InputError(
                f"--share is {question.share:g}, and {left:.4g} of the budget is left in the "
                "reserve. Give at most that."
            )
        prepare(Subject(self.study, question))
        share = min(question.share or (left / 2 if left > 2 * LEAST_SHARE else left), left)
        self.state.drawn += share
        self.state.waiting.add(question=replace(question, share=share).to_message())
        return replace(question, share=share)

    def close(self) -> None:
        """Give up what is left of the reserve."""
        self.state.drawn = self.study.terms.reserve

    def lose(self, site: str) -> None:
        """Give up any open query, which stays spent. `ask` then starts its question again."""
        if not self.results.rounds:  # no site has been shown the first cohort yet
            self.results.sites.remove(site)
            return
        self.results.dropped.append(site)
        for waiting in self.state.waiting[:1]:
            waiting.allowed_rounds = 0

    def give_up(self, note: str) -> Query | None:
        """Answer the current question with only a note, and return the next one's first query."""
        return self._go_on(Answer(notes=[note]))

    def rounds_for_next(self) -> int:
        """What an attempt at the current question would have, if it began now."""
        wanted = [self._analysis(waiting)[1].rounds for waiting in self.state.waiting]
        left = self.study.terms.rounds - self.results.rounds
        return min(wanted[0], left, max(left * wanted[0] // sum(wanted), 1))

    def share_for(self, waiting: Waiting) -> float:
        """What an attempt that began now would have. Planned questions share any loss alike."""
        fellows = (
            [one for one in self.state.waiting if one.planned] if waiting.planned else [waiting]
        )
        given = math.fsum(one.question.share for one in fellows)
        lost = math.fsum(one.spent for one in fellows)
        return waiting.question.share * max(1 - lost / given, 0) if given else 0

    def _go_on(self, result: Ask | Done | None) -> Query | None:
        while self.state.waiting:
            current = self.state.waiting[0]
            result = result or self._begin(current)
            if isinstance(result, Ask):
                return self._booked(current, result)
            question = Question.from_message(current.question)
            answer = replace(result, question=question, sites=self.sites, planned=current.planned)
            answer = replace(answer, rounds=current.rounds, spent=current.spent)
            self.results.answers.append(answer.to_message())
            del self.state.waiting[0]
            result = None
        return None

    def _begin(self, current: Waiting) -> Ask | Done:
        shares = [self.share_for(waiting) for waiting in self.state.waiting]
        for waiting, share in zip(self.state.waiting, shares, strict=True):
            waiting.question.share = share + waiting.spent
        current.allowed_share, current.allowed_rounds = shares[0], self.rounds_for_next()
        current.attempt_share = current.attempt_rounds = 0
        if not current.allowed_rounds or shares[0] < LEAST_SHARE / 2:
            return Answer(notes=[NOTHING_LEFT])
        return self._analysis(current)[1].begin(self._context(current))

    def _booked(self, current: Waiting, ask: Ask) -> Query:
        budget, results = self.study.terms.budget, self.results
        shares = [request.share * current.allowed_share for request in ask.requests]
        cost = math.fsum(shares) if budget else 0
        current.attempt_share += cost
        current.attempt_rounds += 1
        if current.attempt_share > current.allowed_share * (1 + SLACK / 2):
            raise ValueError(f"{current.question.name} asks for more than its share")
        if current.attempt_rounds > current.allowed_rounds:
            raise ValueError(f"{current.question.name} asks for more than its rounds")
        cohort = len(results.sites), len(results.dropped)
        honest = budget.honest(*cohort) if budget else 0
        parts = tuple(
            Part(request.statistic, request.bound, _multiplier(budget, share))
            for request, share in zip(ask.requests, shares, strict=True)
        )
        extra = math.sqrt(len(self.sites) / honest) if honest else 0
        current.state = ask.state
        current.names[:] = [request.name for request in ask.requests]
        current.noises[:] = [part.noise_multiplier * part.bound * extra for part in parts]
        for account in (current, results):
            account.rounds += 1
            account.spent += cost
        results.spent_alone += cost * honest
        return Query(parts, ask.features, self._analysis(current)[0].condition)

    def _analysis(self, waiting: Waiting) -> tuple[Subject, Analysis]:
        if (name := waiting.question.name) not in self._prepared:
            subject = Subject(self.study, Question.from_message(waiting.question))
            self._prepared[name] = subject, prepare(subject)
        return self._prepared[name]

    def _context(self, current: Waiting) -> Context:
        cohort = len(self.results.sites), len(self.results.dropped)
        noise = count_noise(self.study.terms.budget, *cohort, current.allowed_share)
        earlier = tuple(map(Answer.from_message, self.results.answers))
        return Context(noise, current.allowed_rounds, self.sites, earlier)


def _multiplier(budget: Budget | None, share: float) -> float:
    if budget is None:
        return 0
    return min(1 / math.sqrt(2 * budget.rho * share * (1 - SLACK)), MAX_NOISE_MULTIPLIER)
