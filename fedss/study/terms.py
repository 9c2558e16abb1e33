"""What a site agrees to: the columns, the sites, the rounds and the privacy budget."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Self

from google.protobuf.message import DecodeError

from fedss import limits
from fedss.errors import InputError
from fedss.tables.schema import Column, Schema
from fedss.v1 import study_pb2

FORMAT_VERSION = 1
DELTA = 1e-6
MIN_DELTA, MAX_DELTA = 1e-15, 1e-5
MIN_RHO, MAX_RHO = 1e-9, 1000
_NAME = re.compile(r"\w([\w .'&()-]{0,62}[\w)])?")


@dataclass(frozen=True)
class Budget:
    rho: float
    delta: float = DELTA
    honest_sites: int = 9

    def __post_init__(self) -> None:
        in_range = MIN_RHO <= self.rho <= MAX_RHO and MIN_DELTA <= self.delta <= MAX_DELTA
        if not in_range or self.honest_sites < 1:
            raise InputError(f"The privacy budget is out of range: {self}.")

    def honest(self, sites: int) -> int:
        """h: how many sites' noise adds up to the study's guarantee, in a cohort of `sites`."""
        return min(self.honest_sites, sites - 1)

    def rho_alone(self, sites: int) -> float:
        """The study's cost with one site's noise alone."""
        return self.rho * self.honest(sites)


@dataclass(frozen=True)
class Terms:
    """Always read from bytes, so that the hash covers exactly what is checked and shown."""

    content: bytes = field(repr=False)
    title: str
    schema: Schema
    sites: tuple[str, ...]
    rounds: int
    budget: Budget | None  # None: no noise

    @cached_property
    def hash(self) -> bytes:
        return sha256(self.content).digest()

    @property
    def id(self) -> str:
        """A short name for people."""
        return self.hash[:6].hex()

    @classmethod
    def parse(cls, content: bytes) -> Self:
        try:
            message = study_pb2.Terms.FromString(content)
        except DecodeError:
            raise InputError("The study's terms are damaged. Ask for a fresh copy.") from None
        if message.format_version != FORMAT_VERSION:
            raise InputError(f"The study has format {message.format_version}. Upgrade fedss.")
        predictors = tuple(map(Column.from_message, message.predictors))
        schema = Schema(predictors, Column.from_message(message.outcome), message.person or None)
        check_schema(schema)
        check_sites(message.sites)
        if not 1 <= message.rounds <= limits.MAX_ROUNDS:
            raise InputError(f"rounds is {message.rounds}. Give 1 to {limits.MAX_ROUNDS}.")
        if not re.fullmatch(r".{0,200}", message.title):
            raise InputError("The title is too long. Give one line of at most 200 characters.")
        given = message.budget
        budget = None if message.no_noise else Budget(given.rho, given.delta, given.honest_sites)
        return cls(content, message.title, schema, tuple(message.sites), message.rounds, budget)

    @classmethod
    def new(
        cls,
        title: str,
        schema: Schema,
        sites: Iterable[str],
        rounds: int,
        budget: Budget | None,
        nonce: bytes,
    ) -> Self:
        message = study_pb2.Terms(
            format_version=FORMAT_VERSION,
            nonce=nonce,
            title=title,
            predictors=[column.to_message() for column in schema.predictors],
            outcome=schema.outcome.to_message(),
            person=schema.person or "",
            sites=sites,
            rounds=rounds,
        )
        if budget is None:
            message.no_noise = True
        else:
            message.budget.CopyFrom(study_pb2.Budget(**vars(budget)))
        return cls.parse(message.SerializeToString())


def check_name(name: str) -> None:
    """A site's or an analyst's name is also the name of its invite file."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f'"{name[:80]}" cannot name a site or an analyst, since it also names a file. '
            "Use up to 64 letters, digits, spaces and . _ - between them."
        )


def check_sites(sites: Iterable[str]) -> None:
    names = list(sites)
    if not limits.MIN_SITES <= len(names) <= limits.MAX_SITES:
        raise InputError(
            f"The study names {len(names)} sites. Name {limits.MIN_SITES} to {limits.MAX_SITES}: "
            "with fewer, a site could work out another's sums from the total."
        )
    for name in names:
        check_name(name)
    _check_distinct(names, "among the sites")


def check_schema(schema: Schema) -> None:
    outcome, predictors = schema.outcome, schema.predictors
    width = sum(len(column.levels) or 1 for column in predictors)
    if not 1 <= len(predictors) <= limits.MAX_COLUMNS or width > limits.MAX_ENCODED_COLUMNS:
        raise InputError(
            f"The study has {len(predictors)} predictors, or {width} counting each level. Give 1 "
            f"to {limits.MAX_COLUMNS}, or {limits.MAX_ENCODED_COLUMNS} counting each level."
        )
    names = [column.name for column in (*predictors, outcome)]
    names += [schema.person] if schema.person else []
    _check_distinct(names, "among the predictors, the outcome and the person column")
    for column in (*predictors, outcome):
        if len(column.levels) > limits.MAX_LEVELS:
            raise InputError(f'"{column.name}" has over {limits.MAX_LEVELS} levels. Merge some.')
        _check_distinct(column.levels, f'among the levels of "{column.name}"')
    if outcome.levels and len(outcome.levels) != 2:
        raise InputError(f'The outcome "{outcome.name}" needs exactly two levels, such as no,yes.')
    if not outcome.levels and not 0 < outcome.high - outcome.low < math.inf:
        raise InputError(f'The outcome "{outcome.name}" needs a range from low to high, like 0:10.')


def _check_distinct(names: Iterable[str], place: str) -> None:
    for name, times in Counter(name.strip().casefold() for name in names).items():
        if not 0 < len(name) <= limits.MAX_NAME_LENGTH:
            raise InputError(f"A name {place} is empty or too long. Give each a short name.")
        if times > 1:
            raise InputError(f'"{name}" stands twice {place}. Name it once.')
