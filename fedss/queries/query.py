"""What the aggregator asks in a round, and how a site reads it from the wire."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss import limits
from fedss.arrays import Integers, unpack
from fedss.errors import InputError
from fedss.formulas.building import ONE
from fedss.formulas.expression import Node, tamed
from fedss.queries.features import Features
from fedss.queries.statistics import Cells, Products, Statistic
from fedss.v1 import query_pb2

MAX_NOISE_MULTIPLIER = 2.0**20  # so that noise cannot wrap around 2^63
MAX_BOUND = 1e60  # and its inverse the least, so that scaling by it stays far from subnormals


@dataclass(frozen=True)
class Part:
    statistic: Statistic
    bound: float
    noise_multiplier: float = 0.0  # σ / bound, for the noise of h sites together

    def __post_init__(self) -> None:
        if not 1 / MAX_BOUND < self.bound < MAX_BOUND:
            raise InputError(f"the bound {self.bound} is out of range")
        if not 0 <= self.noise_multiplier <= MAX_NOISE_MULTIPLIER:
            raise InputError(f"the noise multiplier {self.noise_multiplier} is out of range")

    @property
    def size(self) -> int:
        return math.prod(self.statistic.shape)


@dataclass(frozen=True)
class Query:
    parts: tuple[Part, ...]
    features: Features | None = None
    where: Node = ONE  # a row is left out unless this is 1

    def __post_init__(self) -> None:
        if not self.parts or self.size > limits.MAX_WORDS or self.where.width != 1:
            raise InputError(f"it asks for {self.size} numbers, not 1 to {limits.MAX_WORDS}")

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def multipliers(self) -> list[float]:
        return [part.noise_multiplier for part in self.parts]

    def split(self, integers: Integers) -> list[Integers]:
        return np.split(integers, np.cumsum([part.size for part in self.parts])[:-1])

    @classmethod
    def from_message(
        cls, message: query_pb2.Query, columns: int, features: Features | None
    ) -> Self:
        if len(message.parts) > limits.MAX_PARTS or len(message.nodes) > limits.MAX_NODES:
            raise InputError("it has too many parts, or too many nodes in its expressions")
        nodes: list[Node] = []
        for one in message.nodes:
            constant = tamed(unpack(one.constant, "a constant"))
            nodes.append(node := Node(one.op, tuple(_at(nodes, i) for i in one.operands), constant))
            if node.op == "columns" and constant.max() >= columns:
                raise InputError("it asks for a column that the terms do not have")
            if node.op == "features" and node.width != len(features or ()):
                raise InputError("an expression does not fit its features")
        if sum(node.width for node in nodes) > limits.MAX_ROW_NUMBERS:
            raise InputError("its expressions are too large")
        parts = (Part(_statistic(p, nodes), p.bound, p.noise_multiplier) for p in message.parts)
        return cls(tuple(parts), features, _at(nodes, message.where))


def _statistic(part: query_pb2.Part, nodes: Sequence[Node]) -> Statistic:
    if part.HasField("products"):
        return Products(_at(nodes, part.products.left), _at(nodes, part.products.right))
    if not part.HasField("cells"):
        raise InputError("it asks for a statistic that this version of fedss does not have")
    cells = part.cells
    matrix = tamed(unpack(cells.matrix, "a matrix")) if cells.matrix.values else None
    index, value = _at(nodes, cells.index), _at(nodes, cells.value)
    return Cells(index, cells.cells, cells.groups, value, matrix)


def _at(nodes: Sequence[Node], place: int) -> Node:
    if place >= len(nodes):
        raise InputError("it names a node that does not come before")
    return nodes[place]
