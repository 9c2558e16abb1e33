"""What a site agrees to: the columns, the cohort, the sites, the budget and the plan."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Self

from fedss import limits
from fedss.errors import InputError
from fedss.messages import parse_strictly
from fedss.privacy.budget import Budget
from fedss.queries.variables import Derived, Variables
from fedss.study.names import check_distinct, check_name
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
            _upgrade(message)
        if version not in (1, FORMAT_VERSION) or message.predictors or message.HasField("outcome"):
            raise InputError(f"The study has format {version}. Upgrade fedss.")
        plan, given = tuple(map(Question.from_message, message.plan)), message.budget
        budget = None if message.no_noise else Budget(given.rho, given.delta, given.honest_sites)
        rest = tuple(message.sites), message.rounds, budget, plan, message.reserve
        terms = cls(content, version, message.title, _variables(message), *rest)
        _check(terms)
        return terms


def _variables(message: study_pb2.Terms) -> Variables:
    own = tuple(map(Column.from_message, message.columns))
    plan, names = message.plan, [column.name for column in own]
    outcome = plan[0].outcome if [question.kind for question in plan] == ["prediction"] else None
    outcome = outcome if outcome in names else None
    schema = Schema(own, message.person or None, message.weights or None, outcome)
    derived = tuple(Derived(Column.from_message(d.column), d.expression) for d in message.derived)
    return Variables(schema, derived, message.where, tuple(message.sites) * message.by_site)


def _upgrade(message: study_pb2.Terms) -> None:
    """Format 1 is a plan of one prediction. Its bytes, and so its hash, stay as they are."""
    if any(one.number > 10 for one, _ in message.ListFields()):
        raise InputError("The study's terms mix two formats. Ask for a fresh copy.")
    message.outcome.declared = True
    message.columns.extend([*message.predictors, message.outcome])
    message.plan.add(kind="prediction", name="prediction", share=1, outcome=message.outcome.name)
    message.ClearField("predictors")
    message.ClearField("outcome")


def _check(terms: Terms) -> None:
    if not terms.fewest_sites <= len(terms.sites) <= limits.MAX_SITES:
        raise InputError(
            f"The study names {len(terms.sites)} sites. Name {limits.MIN_NOISY_SITES} to "
            f"{limits.MAX_SITES}, and {limits.MIN_SITES} or more without noise: with fewer, a site "
            "could work out another's sums from the total."
        )
    for name in terms.sites:
        check_name(name, devices=terms.format_version == 1)
    check_distinct(terms.sites, "among the sites")
    check_distinct((question.name for question in terms.plan), "among the questions")
    if not 1 <= terms.rounds <= limits.MAX_ROUNDS:
        raise InputError(f"rounds is {terms.rounds}. Give 1 to {limits.MAX_ROUNDS}.")
    if not re.fullmatch(r".{0,200}", terms.title):
        raise InputError("The title is too long. Give one line of at most 200 characters.")
    if len(terms.plan) > limits.MAX_QUESTIONS or not 0 <= terms.reserve <= 1:
        raise InputError(f"Give at most {limits.MAX_QUESTIONS} questions, and a reserve of 0 to 1.")
    check_variables(terms.variables)


def check_variables(variables: Variables) -> None:
    schema = variables.schema
    columns = [*variables.inputs, *(one.column for one in variables.derived)]
    if not schema.columns or len(columns) > limits.MAX_COLUMNS + 1:  # one for an outcome
        raise InputError(f"The study has {len(columns)} columns. Give 1 to {limits.MAX_COLUMNS}.")
    names = [column.name for column in columns] + ([schema.person] if schema.person else [])
    check_distinct(names, "among the columns, the person column and --by-site's own")
    for column in columns:
        if len(column.levels) > limits.MAX_LEVELS:
            raise InputError(f'"{column.name}" has over {limits.MAX_LEVELS} levels. Merge some.')
        check_distinct(column.levels, f'among the levels of "{column.name}"')
    numbers = [c.name for c in schema.columns if c.declared and not (c.levels or c.date)]
    if schema.weights and schema.weights not in numbers:
        raise InputError(
            f'The weights "{schema.weights}" must be a column of the file, with a declared range. '
            "Give it a row in the dictionary, with min and max."
        )
    if not variables.columns:
        raise InputError("The study has only dates. Use them in --derive, as days(FROM, TO).")
    variables.blanked  # noqa: B018 (every expression is built here, before any row is read)
