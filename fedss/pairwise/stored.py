"""A fitted model with its objects' ids, and its form in the model file."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fedss.arrays import Integers, Matrix, Vector, pack, unpack, unpack_vector
from fedss.errors import InputError
from fedss.kernels import Kernel
from fedss.models import reading_model
from fedss.options import one_of
from fedss.pairwise import checks
from fedss.pairwise.ids import Ids
from fedss.pairwise.products import row_products
from fedss.pairwise.ranking import ScoreFunction
from fedss.pairwise.sides import FeatureSide, Side, SimilaritySide
from fedss.pairwise.systems import PairFunction
from fedss.v1.pairwise_pb2 import PairwiseModel, PairwiseSide

METHODS = ("kronecker", "scores", "bilinear")
KEPT_DOUBLES = 2**26  # of kernel values, between one block of rows and the next


@dataclass(frozen=True)
class StoredSide:
    column: str
    ids: Ids
    values: Matrix
    side: Side
    labelled: int

    @classmethod
    def from_message(cls, message: PairwiseSide) -> Self:
        labelled, count = np.array(message.labelled, np.int64), len(message.ids)
        if not 0 < len(labelled) <= checks.MAX_OBJECTS or labelled.max() >= count:
            raise InputError("its labelled objects are not among its ids")
        side: Side
        if message.HasField("kernel"):
            values = unpack(message.values, "the features", count)
            side = FeatureSide(Kernel.from_message(message.kernel), values[labelled])
        else:
            values = unpack(message.values, "the similarities", count, len(labelled))
            side = SimilaritySide(len(labelled), np.arange(len(labelled)))
        return cls(message.column, Ids(message.ids, "the model"), values, side, len(labelled))


def side_message(
    column: str, ids: Ids, values: Matrix, side: Side, labelled: Integers
) -> PairwiseSide:
    message = PairwiseSide(column=column, ids=ids.names, labelled=labelled.tolist())
    if isinstance(side, FeatureSide):
        message.kernel.CopyFrom(side.kernel.to_message())
    else:
        values = side.compare(values)
    message.values.CopyFrom(pack(values))
    return message


def store_coefficients(message: PairwiseModel, coefficients: Any) -> None:
    if not isinstance(coefficients, np.ndarray):
        cells = coefficients.tocoo()
        if cells.nnz:
            message.cells.extend((cells.row.astype(np.int64) * cells.shape[1] + cells.col).tolist())
        coefficients = cells.data if cells.nnz else cells.toarray()
    message.coefficients.CopyFrom(pack(coefficients))


class StoredModel:
    """Predicts for objects by their places among the model's ids."""

    def __init__(self, message: PairwiseModel) -> None:
        with reading_model():
            one_of(message.method, "method", METHODS)
            one_of(message.symmetry or None, "symmetry", checks.SIGNS)
            if not math.isfinite(message.intercept):
                raise InputError("its intercept is NaN or infinite")
            if not message.left.column or message.right.column in ("", message.left.column):
                raise InputError("it does not name two columns of ids")
            self.left = StoredSide.from_message(message.left)
            if message.symmetry:
                self.right = replace(self.left, column=message.right.column)
            else:
                self.right = StoredSide.from_message(message.right)
            if message.method == "scores" and message.symmetry != "skew":
                raise InputError("its scores are not skew")
            self.function = self._function(message)
        self.one_set = message.one_set

    def at(self, rows: Integers, columns: Integers) -> Vector:
        function, left, right = self.function, self.left, self.right
        if isinstance(function, ScoreFunction):
            return self.scores[rows] - self.scores[columns]
        objects = len(left.ids) + len(right.ids)
        if len(rows) > objects and objects * max(left.labelled, right.labelled) <= KEPT_DOUBLES:
            return row_products(*self._halves, rows, columns) + function.mean
        return function.at(left.values, right.values, rows, columns)

    @cached_property
    def scores(self) -> Vector:
        assert isinstance(self.function, ScoreFunction)
        return self.function(self.left.values)

    @cached_property
    def _halves(self) -> tuple[Matrix, Matrix]:
        """A long table names the same objects in block after block."""
        assert isinstance(self.function, PairFunction)
        k, g = (side.side.compare(side.values) for side in (self.left, self.right))
        c = self.function.coefficients
        half, other = (k @ c, g) if c.shape[1] <= c.shape[0] else (k, g @ c.T)
        return np.ascontiguousarray(half), np.ascontiguousarray(other)

    def _function(self, message: PairwiseModel) -> ScoreFunction | PairFunction:
        height, width = self.left.labelled, self.right.labelled
        if message.method == "scores":
            weights = unpack_vector(message.coefficients, "the coefficients", height)
            return ScoreFunction(self.left.side, weights, message.intercept)
        coefficients: Any
        if message.cells:
            from scipy.sparse import csr_array

            cells = np.array(message.cells, np.uint64)
            if cells.max() >= height * width:
                raise InputError("a coefficient lies outside its matrix")
            values = unpack_vector(message.coefficients, "the coefficients", len(cells))
            places = np.divmod(cells.astype(np.int64), width)
            coefficients = csr_array((values, places), (height, width))
        else:
            coefficients = unpack(message.coefficients, "the coefficients", height, width)
        return PairFunction(self.left.side, self.right.side, coefficients, message.intercept)
