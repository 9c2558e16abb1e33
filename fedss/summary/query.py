"""What the aggregator asks in a round, and how a total of integers reads as numbers again."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss import limits
from fedss.arrays import Integers, Matrix
from fedss.errors import InputError
from fedss.privacy.clipping import UNIT
from fedss.summary.features import Features
from fedss.summary.statistics import STATISTICS, Shape, Statistic
from fedss.tables.schema import Column
from fedss.v1 import query_pb2

MAX_COPIES = 1024
MAX_NOISE_MULTIPLIER = 2.0**20  # so that noise cannot wrap around 2^63

Total = list[Matrix]  # for each part, the sum over all people: a row for each copy


@dataclass(frozen=True)
class Part:
    statistic: Statistic
    bound: float
    noise_multiplier: float = 0.0  # σ / bound, for the noise of h sites together

    def __post_init__(self) -> None:
        if not 1e-100 < self.bound < 1e100:
            raise InputError(f"the bound {self.bound} is out of range")
        if not 0 <= self.noise_multiplier <= MAX_NOISE_MULTIPLIER:
            raise InputError(f"the noise multiplier {self.noise_multiplier} is out of range")
        if not 1 <= self.statistic.size[0] <= MAX_COPIES:
            raise InputError(f"a statistic is asked for {self.statistic.size[0]} times")

    @property
    def size(self) -> int:
        return math.prod(self.statistic.size)

    def to_message(self) -> query_pb2.Part:
        statistic = {self.statistic.field: self.statistic.to_message()}
        return query_pb2.Part(bound=self.bound, noise_multiplier=self.noise_multiplier, **statistic)

    @classmethod
    def from_message(cls, message: query_pb2.Part, shape: Shape) -> Self:
        field = message.WhichOneof("statistic")
        if field is None:
            raise InputError("it asks for a statistic that this version of fedss does not have")
        statistic = STATISTICS[field].from_message(getattr(message, field), shape)
        return cls(statistic, message.bound, message.noise_multiplier)


@dataclass(frozen=True)
class Query:
    parts: tuple[Part, ...]
    features: Features | None = None

    def __post_init__(self) -> None:
        if not self.parts or self.size > limits.MAX_WORDS:
            raise InputError(f"it asks for {self.size} numbers, not 1 to {limits.MAX_WORDS}")

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def split(self, integers: Integers) -> list[Integers]:
        return np.split(integers, np.cumsum([part.size for part in self.parts])[:-1])

    def read(self, integers: Integers) -> Total:
        return [
            (sums.astype(float) * (part.bound / UNIT)).reshape(part.statistic.size)
            for part, sums in zip(self.parts, self.split(integers), strict=True)
        ]

    def to_message(self, round_number: int) -> query_pb2.Query:
        return query_pb2.Query(
            round=round_number,
            features_hash=b"" if self.features is None else self.features.hash,
            parts=[part.to_message() for part in self.parts],
        )

    @classmethod
    def from_message(
        cls, message: query_pb2.Query, columns: tuple[Column, ...], features: Features | None
    ) -> Self:
        if len(message.parts) > limits.MAX_PARTS:
            raise InputError(f"it has {len(message.parts)} parts, not 1 to {limits.MAX_PARTS}")
        shape = Shape(columns, 0 if features is None else len(features))
        return cls(tuple(Part.from_message(part, shape) for part in message.parts), features)
