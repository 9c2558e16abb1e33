"""What a site agrees to: the columns, the cohort, the sites, the budget and the plan."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Self

from fedss import limits
from fedss.errors import InputError
from fedss.messages import parse_strictly
from fedss.privacy.budget import Budget
from fedss.queries.variables import Derived, Variables
from fedss.study.checks import check_terms
from fedss.study.format1 import upgrade_terms
from fedss.study.questions import Question
from fedss.tables.schema import Column, Schema
from fedss.v1 import study_pb2

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Terms:
    """Always read from bytes, so that the hash covers exactly what is checked and shown."""

    content: bytes = field(repr=False)
    format_version: int
    title: str
    variables: Variables
    sites: tuple[str, ...]
    rounds: int
    budget: Budget | None  # None: no noise
    plan: tuple[Question, ...]
    reserve: float

    @cached_property
    def hash(self) -> bytes:
        return sha256(self.content).digest()

    @property
    def id(self) -> str:
        """A short name for people."""
        return self.hash[:6].hex()

    @property
    def schema(self) -> Schema:
        """The file's own columns."""
        return self.variables.schema

    @property
    def columns(self) -> tuple[Column, ...]:
        """Those that a query can read."""
        return self.variables.columns

    @property
    def fewest_sites(self) -> int:
        return limits.MIN_NOISY_SITES if self.allows_drops else limits.MIN_SITES

    @property
    def allows_drops(self) -> bool:
        """Without noise, the totals before and after would give away the lost site's sums."""
        return self.budget is not None and self.format_version > 1

    @classmethod
    def parse(cls, content: bytes) -> Self:
        try:
            message = parse_strictly(study_pb2.Terms, content)
        except InputError as error:
            raise InputError(
                f"The study's terms cannot be read: {error}. Upgrade fedss, or get a fresh copy."
            ) from None
        if (version := message.format_version) == 1:
            upgrade_terms(message)
        if version not in (1, FORMAT_VERSION) or message.predictors or message.HasField("outcome"):
            raise InputError(f"The study has format {version}. Upgrade fedss.")
        plan, given = tuple(map(Question.from_message, message.plan)), message.budget
        budget = None if message.no_noise else Budget(given.rho, given.delta, given.honest_sites)
        rest = tuple(message.sites), message.rounds, budget, plan, message.reserve
        terms = cls(content, version, message.title, _variables(message), *rest)
        check_terms(terms)
        return terms


def _variables(message: study_pb2.Terms) -> Variables:
    own = tuple(map(Column.from_message, message.columns))
    plan, names = message.plan, [column.name for column in own]
    outcome = plan[0].outcome if [question.kind for question in plan] == ["prediction"] else None
    outcome = outcome if outcome in names and not message.reserve else None
    schema = Schema(own, message.person or None, message.weights or None, outcome)
    derived = tuple(Derived(Column.from_message(d.column), d.expression) for d in message.derived)
    return Variables(schema, derived, message.where, tuple(message.sites) * message.by_site)
