"""Features of a row: its kernel values at the public rows, times a projection matrix."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np

from fedss import limits
from fedss.arrays import Matrix, Vector, unpack, unpack_vector
from fedss.errors import InputError
from fedss.formulas.expression import tamed
from fedss.kernels import Kernel
from fedss.messages import parse_strictly
from fedss.privacy.clipping import grid_step
from fedss.queries.encoding import Encoding
from fedss.queries.packing import features_message
from fedss.tables.schema import Column
from fedss.tiles import Tiles
from fedss.v1 import query_pb2

# Kernel values of 24 bits, times a column whose magnitudes add up to 29 bits, fit a double's 53.
KERNEL_BITS = 24
PROJECTION_BITS = 29


@dataclass(frozen=True, eq=False)
class Features:
    """K(encoding(row), centres) @ projection − offset.

    Unless `unrounded`, every factor lies on a binary grid, so that each product and sum is exact
    and a row's features depend on that row alone, wherever it stands in a tile.
    """

    encoding: Encoding
    kernel: Kernel
    centres: Matrix
    projection: Matrix
    offset: Vector
    unrounded: bool = False
    places: tuple[int, ...] = ()  # of its columns among the study's

    def __post_init__(self) -> None:
        if not (np.abs(self.projection).max(initial=0) < 1e100 and self.kernel.gamma > 1e-60):
            raise InputError("the features' projection could overflow, or their gamma underflow")
        if not self.unrounded:  # rounding towards zero, so doing it again changes nothing
            step = grid_step(np.abs(self.projection).sum(axis=0), PROJECTION_BITS)
            object.__setattr__(self, "projection", np.trunc(self.projection / step) * step)

    def __len__(self) -> int:
        return len(self.offset)

    def __call__(self, values: Matrix) -> Matrix:
        out = np.empty((len(values), len(self)))
        for rows, tile in self.tiles.each(self.encoding(values)):
            if not self.unrounded:
                largest = 1.0 if self.kernel.bounded else np.abs(tile).max(axis=1, keepdims=True)
                # Adding and removing a large number rounds to a multiple of its last bit.
                large = 1.5 * 2.0**52 * grid_step(largest, KERNEL_BITS)
                tile += large
                tile -= large
            np.matmul(tile, self.projection, out=out[rows])
        out -= self.offset
        return out

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles(self.kernel, self.centres, on_grid=not self.unrounded)

    @cached_property
    def content(self) -> bytes:
        return features_message(self).SerializeToString()

    @cached_property
    def hash(self) -> bytes:
        return sha256(self.content).digest()

    @classmethod
    def parse(cls, content: bytes, columns: tuple[Column, ...]) -> Self:
        features = cls.from_message(parse_strictly(query_pb2.Features, content), columns)
        vars(features)["content"] = content  # so that the hash is of the bytes that were sent
        return features

    @classmethod
    def from_message(cls, message: query_pb2.Features, columns: tuple[Column, ...]) -> Self:
        count, size = message.centres.rows, message.projection.columns
        if not 1 <= count <= limits.MAX_CENTRES or size > limits.MAX_FEATURES:
            raise InputError(f"{size} features of {count} public rows are past the limits")
        places = tuple(message.columns or range(len(columns) - 1))  # format 1 ends with the outcome
        if not all(place < len(columns) for place in places):
            raise InputError("the features use a column that the study does not have")
        encoding = Encoding.from_message(message.encoding, tuple(columns[at] for at in places))
        return cls(
            encoding,
            Kernel.from_message(message.kernel),
            tamed(unpack(message.centres, "the public rows", count, len(encoding.fill))),
            unpack(message.projection, "the projection", count, size),
            tamed(unpack_vector(message.offset, "the offset", size)),
            message.unrounded,
            places,
        )
