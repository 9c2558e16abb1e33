"""Kernels, and their matrices and products."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.threads import threaded
from fedss.tiles import Floats, Tiles
from fedss.v1 import common_pb2

Result = TypeVar("Result")

KERNELS = ("gaussian", "laplacian", "polynomial", "linear")
MAX_DEGREE = 8
TILES_PER_TASK = 16


@dataclass(frozen=True)
class Kernel:
    """exp(−γ‖x − u‖₂²), exp(−γ‖x − u‖₁), (γ⟨x, u⟩ + 1)^degree, or γ⟨x, u⟩."""

    name: str = "gaussian"
    gamma: float = 1.0
    degree: int = 3

    def __post_init__(self) -> None:
        if self.name not in KERNELS:
            raise InputError(f'"{self.name}" is not a kernel. Choose from {", ".join(KERNELS)}.')
        if not 0 < self.gamma < math.inf:
            raise InputError(f"The kernel's gamma is {self.gamma}. Give a positive number.")
        if not 1 <= self.degree <= MAX_DEGREE:
            raise InputError(f"The kernel's degree is {self.degree}. Give 1 to {MAX_DEGREE}.")

    @property
    def bounded(self) -> bool:
        """Whether all of its values lie between 0 and 1."""
        return self.name in ("gaussian", "laplacian")

    def to_message(self) -> common_pb2.Kernel:
        return common_pb2.Kernel(name=self.name, gamma=self.gamma, degree=self.degree)

    @classmethod
    def from_message(cls, message: common_pb2.Kernel) -> Self:
        return cls(message.name, message.gamma, message.degree)


def map_tiles(
    tiles: Tiles, rows: Floats, use: Callable[[slice, Floats], Result]
) -> Iterator[Result]:
    """Call `use(which rows, their values)` on each tile, over threads; yield in order."""
    height = tiles.height * TILES_PER_TASK

    def task(start: int) -> list[Result]:
        found = tiles.each(rows[start : start + height])
        return [use(slice(start + at.start, start + at.stop), tile) for at, tile in found]

    for results in threaded(task, range(0, len(rows), height)):
        yield from results


def kernel_matrix(kernel: Kernel, rows: Floats, centres: Floats) -> Matrix:
    """K(rows, centres), whole."""
    out = np.empty((len(rows), len(centres)))
    list(map_tiles(Tiles(kernel, centres), rows, out.__setitem__))
    return out


def kernel_product(kernel: Kernel, rows: Floats, centres: Floats, weights: Floats) -> Matrix:
    """K(rows, centres) @ weights, without ever holding K. `weights` is a vector or a matrix."""
    out = np.empty((len(rows), *weights.shape[1:]))
    list(
        map_tiles(
            Tiles(kernel, centres), rows, lambda at, tile: out.__setitem__(at, tile @ weights)
        )
    )
    return out
