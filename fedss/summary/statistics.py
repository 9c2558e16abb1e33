"""The fixed set of statistics that a site computes: each is a vector for each row.

A statistic gives scalars (a column for each of its `copies`) and a direction (of its `width`),
and a row's vectors are their products. It must work row by row: elementwise arithmetic and
`Directions.times` only, since a floating-point matrix product rounds by a row's place.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from fedss.arrays import Matrix, Vector, pack, unpack, unpack_vector
from fedss.errors import InputError
from fedss.privacy.clipping import Directions
from fedss.summary.encoding import Encoding
from fedss.tables.schema import Column
from fedss.v1 import query_pb2

LINKS: dict[str, Callable[[Matrix], Matrix]] = {
    "identity": lambda score: score,
    "logistic": lambda score: 0.5 + 0.5 * np.tanh(score / 2),
}


@dataclass(frozen=True)
class Block:
    """Some of a site's rows."""

    values: Matrix
    outcome: Vector
    shares: Vector  # how many rows each row's person has
    features: Directions


@dataclass(frozen=True)
class Shape:
    """What a statistic must fit: the study's predictors, and the number of the query's features."""

    columns: tuple[Column, ...]
    features: int


class Statistic(Protocol):
    field: ClassVar[str]  # its name in the Part message

    @property
    def size(self) -> tuple[int, int]:
        """(copies, width). Each copy is clipped, noised and charged on its own."""

    def __call__(self, block: Block) -> tuple[Matrix, Directions]: ...

    def to_message(self) -> Any: ...

    @classmethod
    def from_message(cls, message: Any, shape: Shape) -> Self: ...


@dataclass(frozen=True)
class Models:
    """prediction = link(intercept + coefficients · features), for each row of `coefficients`."""

    link: str
    intercepts: Vector
    coefficients: Matrix

    def __call__(self, block: Block) -> Matrix:
        return LINKS[self.link](self.intercepts + block.features.times(self.coefficients))

    def to_message(self) -> query_pb2.Models:
        return query_pb2.Models(
            link=self.link, intercepts=pack(self.intercepts), coefficients=pack(self.coefficients)
        )

    @classmethod
    def from_message(cls, message: query_pb2.Models, shape: Shape) -> Self:
        if message.link not in LINKS or not shape.features:
            raise InputError("a model has an unknown link, or no features")
        coefficients = unpack(message.coefficients, "the coefficients", None, shape.features)
        intercepts = unpack_vector(message.intercepts, "the intercepts", len(coefficients))
        return cls(message.link, intercepts, coefficients)


@dataclass(frozen=True)
class Count:
    field: ClassVar[str] = "count"
    size = (1, 1)

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        return _plain(np.ones((len(block.outcome), 1)))

    def to_message(self) -> query_pb2.Count:
        return query_pb2.Count()

    @classmethod
    def from_message(cls, message: query_pb2.Count, shape: Shape) -> Self:
        return cls()


@dataclass(frozen=True)
class Columns:
    field: ClassVar[str] = "columns"
    encoding: Encoding

    @property
    def size(self) -> tuple[int, int]:
        return 1, len(self.encoding.fill)

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        return _plain(self.encoding(block.values))

    def to_message(self) -> query_pb2.Columns:
        return query_pb2.Columns(encoding=self.encoding.to_message())

    @classmethod
    def from_message(cls, message: query_pb2.Columns, shape: Shape) -> Self:
        return cls(Encoding.from_message(message.encoding, shape.columns))


@dataclass(frozen=True)
class Outcome:
    field: ClassVar[str] = "outcome"
    size = (1, 2)
    centre: float
    scale: float

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        scaled = (block.outcome - self.centre) / self.scale
        return _plain(np.column_stack([scaled, scaled * scaled]))

    def to_message(self) -> query_pb2.Outcome:
        return query_pb2.Outcome(centre=self.centre, scale=self.scale)

    @classmethod
    def from_message(cls, message: query_pb2.Outcome, shape: Shape) -> Self:
        if not (math.isfinite(message.centre) and 0 < message.scale < math.inf):
            raise InputError("the outcome's centre or scale is out of range")
        return cls(message.centre, message.scale)


@dataclass(frozen=True)
class Residuals:
    """m × d(c). At c = 0 that is the thesis's summary statistic (Wang 2021, equation 3.1)."""

    field: ClassVar[str] = "residuals"
    models: Models

    @property
    def size(self) -> tuple[int, int]:
        copies, width = self.models.coefficients.shape
        return copies, width

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        return block.outcome[:, None] - self.models(block), block.features

    def to_message(self) -> query_pb2.Residuals:
        return query_pb2.Residuals(models=self.models.to_message())

    @classmethod
    def from_message(cls, message: query_pb2.Residuals, shape: Shape) -> Self:
        return cls(Models.from_message(message.models, shape))


_ALL: list[type[Statistic]] = [Count, Columns, Outcome, Residuals]
STATISTICS = {statistic.field: statistic for statistic in _ALL}


def _plain(vectors: Matrix) -> tuple[Matrix, Directions]:
    return np.ones((len(vectors), 1)), Directions.rounded(vectors)
