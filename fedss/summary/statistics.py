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
from numpy.typing import NDArray

from fedss.arrays import Matrix, Vector, pack, unpack, unpack_vector
from fedss.errors import InputError
from fedss.privacy.clipping import Directions
from fedss.tables.schema import Column
from fedss.v1 import query_pb2

MAX_EDGES = 63
LINKS: dict[str, Callable[[Matrix], Matrix]] = {
    "identity": lambda score: score,
    "logistic": lambda score: 0.5 + 0.5 * np.tanh(score / 2),
    "log": lambda score: np.exp(score.clip(-200, 200)),
}


@dataclass
class Block:
    """Some of a site's rows."""

    values: Matrix
    outcome: Vector
    shares: Vector  # how many rows each row's person has
    features: Directions
    _latest: tuple[Matrix, Matrix] | None = None

    def scores(self, coefficients: Matrix) -> Matrix:
        """A query's statistics mostly share one model, so the latest product is kept."""
        if self._latest is None or not np.array_equal(self._latest[0], coefficients):
            self._latest = coefficients, self.features.times(coefficients)
        return self._latest[1]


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
    coefficients: Matrix  # with no columns, the models are constants

    def __call__(self, block: Block) -> Matrix:
        if not self.coefficients.size:
            return LINKS[self.link](self.intercepts * _ones(block))
        return LINKS[self.link](self.intercepts + block.scores(self.coefficients))

    def to_message(self) -> query_pb2.Models:
        return query_pb2.Models(
            link=self.link, intercepts=pack(self.intercepts), coefficients=pack(self.coefficients)
        )

    @classmethod
    def from_message(cls, message: query_pb2.Models, shape: Shape) -> Self:
        if message.link not in LINKS:
            raise InputError("a model has an unknown link")
        width = shape.features if message.coefficients.columns else 0
        coefficients = unpack(message.coefficients, "the coefficients", None, width)
        intercepts = unpack_vector(message.intercepts, "the intercepts", len(coefficients))
        return cls(message.link, intercepts, coefficients)


@dataclass(frozen=True)
class Count:
    field: ClassVar[str] = "count"
    size = (1, 1)

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        return _ones(block), _marks(_ones(block) > 0)

    def to_message(self) -> query_pb2.Count:
        return query_pb2.Count()

    @classmethod
    def from_message(cls, message: query_pb2.Count, shape: Shape) -> Self:
        return cls()


@dataclass(frozen=True)
class Tallies:
    """For each predictor, a 1 at the row's level if it has levels, then a 1 for an empty cell."""

    field: ClassVar[str] = "tallies"
    columns: tuple[Column, ...]

    @property
    def size(self) -> tuple[int, int]:
        return 1, sum(len(column.levels) + 1 for column in self.columns)

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        level = np.concatenate([[*range(len(column.levels)), np.nan] for column in self.columns])
        cells = np.repeat(block.values, [len(column.levels) + 1 for column in self.columns], axis=1)
        return _ones(block), _marks((cells == level) | (np.isnan(cells) & np.isnan(level)))

    def to_message(self) -> query_pb2.Tallies:
        return query_pb2.Tallies()

    @classmethod
    def from_message(cls, message: query_pb2.Tallies, shape: Shape) -> Self:
        return cls(shape.columns)


@dataclass(frozen=True)
class Numbers:
    """z = (value − centre) × weight for each predictor, or z² − 1. 0 for a gap or a weight of 0."""

    field: ClassVar[str] = "numbers"
    centre: Vector
    weight: Vector
    squared: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return 1, len(self.centre)

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        z = (block.values - self.centre) * self.weight
        z = z * z - (self.weight != 0) if self.squared else z
        z[np.isnan(z)] = 0
        return _ones(block), Directions.rounded(z)

    def to_message(self) -> query_pb2.Numbers:
        centre, weight = pack(self.centre), pack(self.weight)
        return query_pb2.Numbers(centre=centre, weight=weight, squared=self.squared)

    @classmethod
    def from_message(cls, message: query_pb2.Numbers, shape: Shape) -> Self:
        centre = unpack_vector(message.centre, "the centres", len(shape.columns))
        weight = unpack_vector(message.weight, "the weights", len(shape.columns))
        return cls(centre, weight, message.squared)


@dataclass(frozen=True)
class Moment:
    """(y − prediction)^a × (prediction − centre)^b, in the bin of `edges` that holds prediction."""

    field: ClassVar[str] = "moment"
    model: Models
    powers: tuple[int, int]  # a and b
    centre: float = 0.0
    edges: tuple[float, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        return 1, len(self.edges) + 1

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        prediction, (a, b) = self.model(block), self.powers
        scalars = (block.outcome[:, None] - prediction) ** a * (prediction - self.centre) ** b
        bins = np.sum(prediction >= np.array(self.edges), axis=1, keepdims=True)
        return scalars, _marks(bins == np.arange(len(self.edges) + 1))

    def to_message(self) -> query_pb2.Moment:
        return query_pb2.Moment(
            model=self.model.to_message(), powers=self.powers, centre=self.centre, edges=self.edges
        )

    @classmethod
    def from_message(cls, message: query_pb2.Moment, shape: Shape) -> Self:
        model, powers = Models.from_message(message.model, shape), message.powers
        if len(model.intercepts) != 1 or len(powers) != 2 or sum(powers) > 2:
            raise InputError("a moment needs one model, and two powers that add up to at most 2")
        if (
            len(message.edges) > MAX_EDGES
            or not np.isfinite([message.centre, *message.edges]).all()
        ):
            raise InputError(f"a moment needs a finite centre and at most {MAX_EDGES} finite edges")
        return cls(model, (powers[0], powers[1]), message.centre, tuple(message.edges))


@dataclass(frozen=True)
class Residuals:
    """m × d(c). At c = 0 that is the thesis's summary statistic (Wang 2021, equation 3.1)."""

    field: ClassVar[str] = "residuals"
    models: Models
    reach: float = 0.0  # unless 0, weigh each row by `even_weights`

    @property
    def size(self) -> tuple[int, int]:
        copies, width = self.models.coefficients.shape
        return copies, width

    def __call__(self, block: Block) -> tuple[Matrix, Directions]:
        prediction, features = self.models(block), block.features
        residuals = block.outcome[:, None] - prediction
        if self.models.link == "log":  # large predictions have large errors
            residuals /= np.sqrt(prediction)
        if self.reach:
            norms = features.length * features.step
            residuals *= even_weights(self.models.link, prediction, norms[:, None], self.reach)
        return residuals, features

    def to_message(self) -> query_pb2.Residuals:
        return query_pb2.Residuals(models=self.models.to_message(), reach=self.reach)

    @classmethod
    def from_message(cls, message: query_pb2.Residuals, shape: Shape) -> Self:
        models = Models.from_message(message.models, shape)
        if not models.coefficients.shape[1] or not 0 <= message.reach < math.inf:
            raise InputError("residuals need features, and a finite reach of 0 or more")
        return cls(models, message.reach)


_ALL: list[type[Statistic]] = [Count, Tallies, Numbers, Moment, Residuals]
STATISTICS = {statistic.field: statistic for statistic in _ALL}


def even_weights(link: str, prediction: Matrix, norms: Matrix, reach: float) -> Matrix:
    """Weights that shorten a row whose vector may be long, whatever its outcome turns out to be.

    Clipping shortens the surprising outcomes alone, and so would bias such rows' predictions.
    """
    largest = np.sqrt(prediction) if link == "log" else np.maximum(prediction, 1 - prediction)
    weights: Matrix = reach / np.maximum(norms * largest, reach)
    return weights


def _ones(block: Block) -> Matrix:
    return np.ones((len(block.outcome), 1))


def _marks(marked: NDArray[np.bool_]) -> Directions:
    steps = marked.astype(float)
    return Directions(steps, np.ones(len(steps)), np.ceil(np.sqrt(steps.sum(axis=1)) * 64) / 64)
