"""What a study declares about its table, and the numbers that a table becomes."""

import math
from dataclasses import dataclass
from typing import Self

from fedss.v1 import common_pb2


@dataclass(frozen=True)
class Column:
    """Categorical if it has levels, otherwise numeric.

    As a number, a categorical cell is its level's index. A missing or unknown cell is NaN.
    """

    name: str
    levels: tuple[str, ...] = ()
    low: float = -math.inf  # the public rows' range, or the declared one
    high: float = math.inf
    mean: float = math.nan  # of the public rows, where there are any
    sd: float = math.nan
    declared: bool = False  # somebody chose the range; otherwise values may well lie beyond it
    date: bool = False  # as a number, the days since 1970-01-01

    def to_message(self) -> common_pb2.Column:
        return common_pb2.Column(**vars(self))

    @classmethod
    def from_message(cls, message: common_pb2.Column) -> Self:
        numbers = message.low, message.high, message.mean, message.sd
        return cls(message.name, tuple(message.levels), *numbers, message.declared, message.date)


@dataclass(frozen=True)
class Schema:
    """The file's own columns."""

    columns: tuple[Column, ...]
    person: str | None = None  # rows that share a value of this column are one person
    weights: str | None = None  # one of the columns
    outcome: str | None = None  # one of the columns, in a study that does nothing but predict it
