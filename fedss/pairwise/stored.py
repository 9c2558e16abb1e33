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
from fedss.pairwise.checks import METHODS
from fedss.pairwise.ids import Ids
from fedss.pairwise.products import blocks, row_products
from fedss.pairwise.ranking import ScoreFunction
from fedss.pairwise.sides import FeatureSide, IdSide, Side, SimilaritySide, id_values
from fedss.pairwise.systems import PairFunction
from fedss.v1.pairwise_pb2 import PairwiseModel, PairwiseSide

NEW = -1  # the place of an object that the model does not list
KEPT_DOUBLES = 2**26  # of kernel values, between one block of rows and the next


@dataclass(frozen=True)
class StoredSide:
    column: str
    ids: Ids
    values: Matrix
    side: Side
    labelled: Integers
    effects: Vector  # for each id, then for a new object

    @classmethod
    def from_message(cls, message: PairwiseSide) -> Self:
        labelled, count = np.array(message.labelled, np.int64), len(message.ids)
        if not 0 < len(labelled) <= count or labelled.max() >= count:
            raise InputError("its labelled objects are not among its ids")
        side: Side
        if message.by_id:
            values = id_values(count)
            side = IdSide(values[labelled, 0])
        elif message.HasField("kernel"):
            values = unpack(message.values, "the features", count)
            side = FeatureSide(Kernel.from_message(message.kernel), values[labelled])
        else:
            values = unpack(message.values, "the similarities", count, len(labelled))
            side = SimilaritySide(len(labelled), np.arange(len(labelled)))
        effects = np.zeros(count + 1)
        if message.HasField("effects"):
            effects[:count] = unpack_vector(message.effects, "the effects", count)
        return cls(message.column, Ids(message.ids, "the model"), values, side, labelled, effects)

    @cached_property
    def typical(self) -> Vector:
        """The kernel's values for a new object. With no table's row, it is the average one."""
        count = len(self.labelled)
        if isinstance(self.side, IdSide):
            return np.zeros(count)
        parts = (self.values[self.labelled[part]] for part in blocks(count, 2**22 // count))
        return np.asarray(sum(self.side.compare(part).sum(axis=0) for part in parts) / count)

    def combined(self, weights: Vector) -> Vector:
        """The kernel's values times `weights`: for each id, then for a new object."""
        return np.append(ScoreFunction(self.side, weights, 0)(self.values), self.typical @ weights)


def side_message(
    column: str, ids: Ids, values: Matrix, side: Side, labelled: Integers
) -> PairwiseSide:
    message = PairwiseSide(column=column, ids=ids.names, labelled=labelled.tolist())
    if isinstance(side, IdSide):
        message.by_id = True
        return message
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
    """Predicts for objects by their places among the model's ids, or NEW."""

    def __init__(self, message: PairwiseModel) -> None:
        with reading_model():
            one_of(message.method, "method", METHODS)
            one_of(message.symmetry or None, "symmetry", checks.SIGNS)
            if not math.isfinite(message.intercept + message.effects_mean):
                raise InputError("its intercept is NaN or infinite")
            if not message.left.column or message.right.column in ("", message.left.column):
                raise InputError("it does not name two columns of ids")
            self.left = StoredSide.from_message(message.left)
            if message.symmetry:
                effects = checks.SIGNS[message.symmetry] * self.left.effects
                self.right = replace(self.left, column=message.right.column, effects=effects)
            else:
                self.right = StoredSide.from_message(message.right)
            if message.method == "scores" and message.symmetry != "skew":
                raise InputError("its scores are not skew")
            self.function = self._function(message)
            if len(message.known_pairs) % 8:
                raise InputError("its known pairs are cut short")
        self.message = message

    def at(self, rows: Integers, columns: Integers) -> Vector:
        if self.message.method == "scores":
            return self.scores[rows] - self.scores[columns]
        found: Vector = (
            self.message.effects_mean + self.left.effects[rows] + self.right.effects[columns]
        )
        if isinstance(self.function, PairFunction):
            new = (rows == NEW) | (columns == NEW)
            if new.any():
                on_left, on_right = self._with_new
                found[new] += np.where(rows == NEW, on_left[columns], on_right[rows])[new]
            if not new.all():
                found[~new] += self._listed(self.function, rows[~new], columns[~new])
        return found

    @cached_property
    def scores(self) -> Vector:
        """For each id, then for a new object."""
        if not isinstance(self.function, ScoreFunction):
            return self.left.effects
        return np.asarray(self.left.effects + np.append(self.function(self.left.values), 0))

    def known_partners(self, place: int, on_left: bool) -> Integers:
        """The objects with which this one has a label."""
        own, other = (self.left, self.right) if on_left else (self.right, self.left)
        if self.message.all_pairs_known:
            return other.labelled if place in own.labelled else other.labelled[:0]
        if not self.message.known_pairs:
            raise InputError("This model is from fedss 0.1.0, and lists no pairs. Fit it again.")
        cells = np.frombuffer(self.message.known_pairs, "<i8")
        rows, columns = np.divmod(cells, len(self.right.ids))
        if self.message.symmetry:
            return np.append(columns[rows == place], rows[columns == place])
        return np.asarray(columns[rows == place] if on_left else rows[columns == place])

    def _listed(self, function: PairFunction, rows: Integers, columns: Integers) -> Vector:
        left, right = self.left, self.right
        objects = len(left.ids) + len(right.ids)
        if len(rows) > objects and objects * max(function.coefficients.shape) <= KEPT_DOUBLES:
            return row_products(*self._halves, rows, columns) + function.mean
        return function.at(left.values, right.values, rows, columns)

    @cached_property
    def _with_new(self) -> tuple[Vector, Vector]:
        """The kernel's part for a new left object with each right one, and the reverse."""
        assert isinstance(self.function, PairFunction)
        c, mean = self.function.coefficients, self.function.mean
        on_left = self.right.combined(c.T @ self.left.typical)
        return on_left + mean, self.left.combined(c @ self.right.typical) + mean

    @cached_property
    def _halves(self) -> tuple[Matrix, Matrix]:
        """A long table names the same objects in block after block."""
        assert isinstance(self.function, PairFunction)
        k, g = (side.side.compare(side.values) for side in (self.left, self.right))
        c = self.function.coefficients
        half, other = (k @ c, g) if c.shape[1] <= c.shape[0] else (k, g @ c.T)
        return np.ascontiguousarray(half), np.ascontiguousarray(other)

    def _function(self, message: PairwiseModel) -> ScoreFunction | PairFunction | None:
        height, width = len(self.left.labelled), len(self.right.labelled)
        if message.left.HasField("effects") and not message.HasField("coefficients"):
            return None
        if max(height, width) > checks.MAX_OBJECTS:
            raise InputError("it has too many labelled objects")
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
