"""What an analysis sees, and what it gives. It knows nothing of masks, gRPC or the whole budget.

The aggregator, `fedss simulate` and the tests all drive analyses through the runner.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import NamedTuple, Protocol

from fedss.analyses.answers import Answer
from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.formulas import building
from fedss.formulas.building import ONE, Expression, evaluate
from fedss.formulas.conditions import Scope, find_column, parse_condition
from fedss.queries.features import Features
from fedss.queries.statistics import Statistic
from fedss.study.frozen import Study
from fedss.study.questions import Question
from fedss.tables.schema import Column
from fedss.tables.spelling import quoted

_DATE = '\n"{}" is a date, which only `init` can use, in --where and --derive.'


class Request(NamedTuple):
    name: str
    statistic: Statistic
    bound: float  # on one person's length. Without noise too: sums are rounded to bound / 2^36.
    share: float  # of the question's own budget


def scaled(requests: Sequence[Request], share: float, prefix: str = "") -> list[Request]:
    """Those of a part that has this share of the budget."""
    return [one._replace(name=prefix + one.name, share=one.share * share) for one in requests]


class Reading(NamedTuple):
    sums: Matrix  # in the statistic's shape; requests of one name are stacked
    noise: float  # the standard deviation of each of them


Readings = Mapping[str, Reading]


class Ask(NamedTuple):
    requests: Sequence[Request]
    state: bytes  # committed with the query, and given back with its readings
    features: Features | None = None


Done = Answer


@dataclass(frozen=True, eq=False)
class Subject:
    """A question in its study: all that is known before any site has joined."""

    study: Study
    question: Question

    @property
    def noisy(self) -> bool:
        return self.study.terms.budget is not None

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.study.terms.columns

    @cached_property
    def scope(self) -> Scope:
        return [(column, building.columns(at)) for at, column in enumerate(self.columns)]

    def find(self, name: str, option: str) -> int:
        """A column's place in `columns`, `scope` and `public`. `option` names it in errors."""
        try:
            return find_column(name, self.columns)
        except InputError as error:
            raise InputError(f"In {option}: {error}") from None

    @cached_property
    def weight(self) -> Expression:
        """Each row's sampling weight, or ONE. The analysis multiplies by it."""
        name = self.study.terms.schema.weights
        return self.scope[self.find(name, "--weights")][1] if name else ONE

    @cached_property
    def heaviest(self) -> float:
        """The largest weight that a row may have, or 1. A site stops at one past its range."""
        name = self.study.terms.schema.weights
        return self.columns[self.find(name, "--weights")].high if name else 1.0

    @cached_property
    def condition(self) -> Expression:
        """The question's --where. The runner applies it to every query."""
        text = self.question.where
        return parse_condition(text, self.scope, "--where") if text else ONE

    @cached_property
    def public(self) -> Matrix:
        """Without the rows known to fail the condition. There may be none, or none in a column."""
        rows = self.study.public
        return rows.compress(evaluate([self.condition], rows)[0][:, 0] != 0, axis=0)


@dataclass(frozen=True)
class Context:
    """What one attempt at a question may use."""

    noise: float  # the sd of a count that took all of the question's budget; 0 without noise
    rounds: int
    sites: tuple[str, ...]  # those that answer
    earlier: Sequence[Answer] = ()

    def sd(self, bound: float, share: float) -> float:
        """The noise on each sum of such a request."""
        return self.noise * bound / math.sqrt(share)


class Analysis(Protocol):
    """Made by `prepare(subject)` in its kind's folder, which refuses what cannot be asked.

    Its steps are pure: whatever they learn goes into the state. Over an attempt, the shares add up
    to at most 1 and the steps to at most `context.rounds`, which is fewer than `rounds` where the
    study sets a limit or has lost a site.
    """

    @property
    def need(self) -> float:
        """Its weight when the plan's budget is shared out. A prediction's is 1."""

    @property
    def rounds(self) -> int:
        """The most that it can use."""

    def forecast(self, context: Context, people: int) -> str:
        """A sentence on what the noise will cost with this many people."""

    def begin(self, context: Context) -> Ask | Done: ...

    def step(self, context: Context, state: bytes, readings: Readings) -> Ask | Done: ...


def prepare(subject: Subject) -> Analysis:
    """A question's kind is one of KINDS, and so never the text of a file."""
    try:
        subject.condition  # noqa: B018 (parsed here, so that its faults come first)
        found: Analysis = import_module(f"fedss.analyses.{subject.question.kind}").prepare(subject)
    except InputError as error:
        dates = [column.name for column in subject.study.terms.schema.columns if column.date]
        hint = "".join(
            _DATE.format(name) for name in dates if f"column {quoted(name)}" in str(error)
        )
        raise InputError(f'The question "{subject.question.name}": {error}{hint}') from None
    return found
