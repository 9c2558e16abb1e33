"""An expression is data: a tree of fixed operations that gives some numbers for each row.

It never fails. A bad operation gives NaN, which is a missing value. Every operation runs on every
row, and reads that row alone; only `person_sum` reads the same person's other rows.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fedss import limits
from fedss.arrays import Integers, Matrix, Vector
from fedss.errors import InputError
from fedss.privacy.clipping import Directions, People

# Processors are slow on subnormal numbers, so time would tell of a row's values. Results are held
# within ±LARGEST and rounded at TINY's last bit, and then no product or quotient is subnormal.
LARGEST, TINY = 2.0**300, 2.0**-250
MAX_EXPONENT = 200
NO_CONSTANT = np.empty((0, 0))


def tamed(values: Matrix) -> Matrix:
    values = values.clip(-LARGEST, LARGEST)
    values += TINY
    values -= TINY
    return values


def _unless(bad: NDArray[np.bool_]) -> Matrix:
    """What to add to a result, to make it missing where `bad` holds. It takes no branch."""
    return np.asarray(np.divide(0, ~bad, dtype=float))


def _logic(pick: np.ufunc) -> Callable[[Matrix, Matrix], Matrix]:
    """As in R and SQL, an unknown lies between false and true."""

    def combined(a: Matrix, b: Matrix) -> Matrix:
        result: Matrix = pick(np.nan_to_num(a, nan=0.5), np.nan_to_num(b, nan=0.5))
        return result + _unless(result == 0.5)

    return combined


UNARY: dict[str, Callable[[Matrix], Matrix]] = {
    "abs": np.abs,
    "floor": np.floor,
    "sqrt": np.sqrt,
    "log": lambda x: np.log(np.fmax(x, TINY)) + _unless(~(x > 0)),
    "exp": lambda x: tamed(np.exp(np.fmin(np.fmax(x, -MAX_EXPONENT), MAX_EXPONENT))) + 0 * x,
    "missing": lambda x: np.isnan(x).astype(float),
}
BINARY: dict[str, Callable[[Matrix, Matrix], Matrix]] = {
    "+": np.add,
    "-": np.subtract,
    "*": lambda a, b: tamed(a * b),
    "/": lambda a, b: tamed(a / (b + 0 / b)),
    "min": np.minimum,
    "max": np.maximum,
    "<": lambda a, b: (a < b) + 0 * (a + b),
    "==": lambda a, b: (a == b) + 0 * (a + b),
    "and": _logic(np.minimum),
    "or": _logic(np.maximum),
    "fill": lambda a, b: np.where(np.isnan(a), b, a),
}


@dataclass(frozen=True, eq=False)
class Node:
    """See Node in query.proto. Making one checks its shape."""

    op: str
    operands: "tuple[Node, ...]" = ()
    constant: Matrix = field(default_factory=lambda: NO_CONSTANT)
    width: int = field(init=False)
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        width = _width(self.op, [node.width for node in self.operands], self.constant)
        depth = 1 + max((node.depth for node in self.operands), default=0)
        if not 1 <= width <= limits.MAX_NODE_WIDTH or depth > limits.MAX_NODE_DEPTH:
            raise InputError(f"an expression is {width:,} wide and {depth} deep, past the limits")
        vars(self).update(width=width, depth=depth)


def _width(op: str, widths: list[int], constant: Matrix) -> int:
    (rows, columns), plain = constant.shape, not constant.size
    places = rows == 1 and bool((constant == np.abs(constant).round()).all())
    match op, widths:
        case "constant", [] if rows == 1:
            return int(columns)
        case "columns" | "features", [] if places:
            return int(columns)
        case "take", [width] if places and constant.max(initial=0) < width:
            return int(columns)
        case _, [width] if plain and (op in UNARY or op in ("person_sum", "length")):
            return 1 if op == "length" else width
        case _, [a, b] if plain and op in BINARY and (a == b or 1 in (a, b)):
            return max(a, b)
        case "stack", _ if plain:
            return sum(widths)
        case "product", [width] if rows == width:
            return int(columns)
        case "bin", [1] if rows == 1 and (np.diff(constant) >= 0).all():
            return 1
        case "lookup", [1] if rows:
            return int(columns)
    raise InputError(f'an expression has "{op[:20]}", which is unknown or does not fit there')


@dataclass
class Block:
    """Some rows, and the value of each node on them: a matrix with a row for each, or one for all.

    Use it where numpy's floating-point warnings are off.
    """

    table: Matrix
    kept: Vector
    people: People
    rounded: bool
    features: Directions | None = None
    uses: Counter[Node] = field(default_factory=Counter)  # a value is let go after its last

    def __post_init__(self) -> None:
        self.kept = 1 + _unless(self.kept == 0)  # as a factor: missing for a row that is left out
        self._values: dict[Node, Matrix] = {}
        self._directions: dict[Node, Directions] = {}

    def __getitem__(self, node: Node) -> Matrix:
        if node not in self._values:
            self._values[node] = self._computed(node)
            self.used(*node.operands)
        return self._values[node]

    def used(self, *nodes: Node) -> None:
        for node in nodes:
            self.uses[node] -= 1
            if not self.uses[node]:
                self._values.pop(node, None)
                self._directions.pop(node, None)

    def whole(self, node: Node) -> Matrix:
        return np.broadcast_to(self[node], (len(self.table), node.width))

    def directions(self, node: Node) -> Directions:
        if node.op == "features" and self.features:
            return self.features
        if node not in self._directions:
            self._directions[node] = Directions.of(self[node], self.rounded)
        return self._directions[node]

    def narrow(self, condition: Node) -> None:
        self.kept = self.kept + _unless(self[condition][:, 0] != 1)

    def _computed(self, node: Node) -> Matrix:
        op, operands, constant = node.op, node.operands, node.constant
        if op in UNARY:
            return UNARY[op](self[operands[0]])
        if op in BINARY:
            return BINARY[op](self[operands[0]], self[operands[1]])
        if op == "constant":
            return constant
        if op == "columns":
            return self.table[:, constant[0].astype(int)]
        if op == "features":
            assert self.features is not None
            return self.features.steps * self.features.step[:, None]
        if op == "stack":
            return np.concatenate([self.whole(one).T for one in operands]).T
        [operand] = operands
        if op == "product":
            return tamed(self.directions(operand).times(constant))
        if op == "length":
            return tamed(self.directions(operand).length * self.directions(operand).step)[:, None]
        values, people = self[operand], self.people
        if op == "person_sum":
            counts = self.kept + 0 * (largest := np.abs(values).max(axis=1))
            values, alone = np.where(np.isnan(counts)[:, None], 0, values), people.starts is None
            return tamed(values if alone else people.spread(people.sums(counts, values, largest)))
        if op == "take":
            return values[:, constant[0].astype(int)]
        if op == "bin":
            return _bins(values, constant[0]) + 0 * values
        places, outside = row_numbers(values[:, 0], len(constant))
        return (constant.T.take(places, axis=1) + outside).T


def _bins(values: Matrix, edges: Vector) -> Integers:
    """A binary search that takes no branch: faster than numpy's, and as fast for any values."""
    size, found = 1 << len(edges).bit_length(), np.zeros(values.shape, np.int64)
    edges = np.append(edges, np.full(size - len(edges), np.inf))
    while size := size // 2:
        found += found + (values >= edges[size - 1 :: 2 * size].take(found))
    return found


def row_numbers(index: Vector, count: int) -> tuple[Integers, Vector]:
    """Places from 0 to `count` − 1, and what to add to make a result missing at any other."""
    places = np.fmin(np.fmax(index, 0), count - 1).astype(np.int64)
    return places, _unless(places != index)
