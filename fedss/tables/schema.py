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

    def to_message(self) -> common_pb2.Column:
        return common_pb2.Column(**vars(self))

    @classmethod
    def from_message(cls, message: common_pb2.Column) -> Self:
        numbers = message.low, message.high, message.mean, message.sd
        return cls(message.name, tuple(message.levels), *numbers)


@dataclass(frozen=True)
class Schema:
    predictors: tuple[Column, ...]
    outcome: Column  # two levels, or a finite range
    person: str | None = None  # rows that share a value of this column are one person
