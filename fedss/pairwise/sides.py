"""One side of the pairs: how a new object is compared with those that were trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.errors import InputError
from fedss.kernels import Kernel, kernel_matrix
from fedss.options import one_of
from fedss.pairwise import checks
from fedss.pairwise.gram import Gram, Identity, checked_similarities

KERNELS = ("rbf", "linear", "laplacian", "polynomial", "precomputed")
BY_ID = "ids"  # the kernel of a side that has no table


@dataclass(frozen=True)
class FeatureSide:
    kernel: Kernel
    centres: Matrix

    @property
    def width(self) -> int:
        return int(self.centres.shape[1])

    def compare(self, objects: Matrix) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            values = kernel_matrix(self.kernel, objects, self.centres)
        if not values.max(initial=0) <= checks.MAX_MAGNITUDE**2:
            raise InputError("The kernel's values overflow. Rescale the features, or lower gamma.")
        return values


@dataclass(frozen=True)
class SimilaritySide:
    width: int
    labelled: Integers
    negative: Matrix | None = None  # directions that were taken out of the Gram matrix

    def compare(self, objects: Matrix) -> Matrix:
        if len(self.labelled) < self.width:
            objects = objects[:, self.labelled]
        if self.negative is None:
            return objects
        return objects - objects @ self.negative @ self.negative.T


@dataclass(frozen=True)
class IdSide:
    """An object is a number in a column of its own, and is like no other."""

    labelled: Vector
    width = 1

    def compare(self, objects: Matrix) -> Matrix:
        return np.equal(objects, self.labelled).astype(float)


Side = FeatureSide | SimilaritySide | IdSide


def id_values(count: int) -> Matrix:
    return np.arange(count, dtype=float)[:, None]


def fit_side(
    objects: Matrix, labelled: Integers, kernel: str, gamma: Any, name: str
) -> tuple[Side, Gram]:
    """Objects without a label have no coefficient, so only the `labelled` ones are kept."""
    if kernel == BY_ID:
        return IdSide(objects[labelled, 0]), Identity(len(labelled))
    one_of(kernel, "kernel", KERNELS)
    if len(labelled) > checks.MAX_OBJECTS:
        raise InputError(
            f"{name} has {len(labelled):,} labelled objects, and the limit is "
            f"{checks.MAX_OBJECTS:,}. Fit on fewer."
        )
    if kernel == "precomputed":
        square = objects.shape[0] == objects.shape[1]
        matrix = Gram(objects).subset(labelled).matrix if square else objects
        ids = [str(row) for row in labelled]
        matrix, negative = checked_similarities(matrix, f"The Gram matrix of {name}", ids)
        return SimilaritySide(len(objects), labelled, negative), Gram(matrix)
    centres = objects[labelled]
    gamma = _default_gamma(kernel, centres) if gamma is None else checks.positive(gamma, "gamma")
    side = FeatureSide(Kernel("gaussian" if kernel == "rbf" else kernel, gamma), centres)
    return side, Gram(side.compare(centres))


def new_objects(side: Side, objects: Any, name: str) -> Matrix:
    rows = checks.object_rows(objects, name)
    if rows.shape[1] != side.width:
        each = "feature" if isinstance(side, FeatureSide) else "object"
        raise InputError(
            f"{name} has {rows.shape[1]} columns. Give {side.width}: one for each {each} that "
            "fit was given."
        )
    return rows


def _default_gamma(kernel: str, centres: Matrix) -> float:
    """One over the data's own spread, so that the features' common unit does not matter."""
    if kernel == "linear":
        return 1.0
    if kernel == "polynomial":
        spread = np.square(centres).mean(axis=0).sum()
    else:
        offsets = centres - centres[0]  # exactly 0 in a constant column
        offsets -= offsets.mean(axis=0)
        spread = (np.square(offsets) if kernel == "rbf" else np.abs(offsets)).mean(axis=0).sum()
    return float(1 / spread) if spread > 1e-90 else 1.0
