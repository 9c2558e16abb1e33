"""Writing expressions as arithmetic, for the grammar and the analyses. A site trusts none of it."""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fedss.arrays import Matrix
from fedss.formulas.expression import Block, Node, tamed
from fedss.privacy.clipping import People

MAX_NUMBERS = 2**23  # that `evaluate` holds at a time, more or less
FEW_ROWS = 512  # are evaluated at once, unmeasured

Operand: TypeAlias = "Expression | float | Matrix"


class Expression(Node):
    """A node with operators. A number, or a vector of the same width, may stand for an operand.

    Comparisons give 1, 0 or missing. `==` keeps Python's meaning: use `equals`.
    """

    __array_ufunc__ = None  # so that `vector * expression` comes here

    def __add__(self, other: Operand) -> "Expression":
        return apply("+", self, other)

    def __sub__(self, other: Operand) -> "Expression":
        return apply("-", self, other)

    def __rsub__(self, other: Operand) -> "Expression":
        return apply("-", other, self)

    def __mul__(self, other: Operand) -> "Expression":
        other = _operand(other)
        return other if self is ONE else self if other is ONE else apply("*", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Operand) -> "Expression":
        return apply("/", self, other)

    def __rtruediv__(self, other: Operand) -> "Expression":
        return apply("/", other, self)

    def __neg__(self) -> "Expression":
        return 0 - self

    def __pow__(self, power: int) -> "Expression":
        """For a small whole power, from 0 up."""
        return reduce(Expression.__mul__, [self] * power, ONE)

    def __lt__(self, other: Operand) -> "Expression":
        return apply("<", self, other)

    def __gt__(self, other: Operand) -> "Expression":
        return apply("<", other, self)

    def __le__(self, other: Operand) -> "Expression":
        return ~(self > other)

    def __ge__(self, other: Operand) -> "Expression":
        return ~(self < other)

    def __and__(self, other: Operand) -> "Expression":
        return apply("and", self, other)

    def __or__(self, other: Operand) -> "Expression":
        return apply("or", self, other)

    def __invert__(self) -> "Expression":
        return 1 - self

    def __matmul__(self, matrix: Matrix) -> "Expression":
        """Times a public matrix or vector. With noise, each row is first rounded to 14 bits of its
        largest entry, so centre and scale the entries. It is missing if any entry is."""
        return Expression("product", (self,), tamed(matrix.reshape(len(matrix), -1).astype(float)))

    def equals(self, other: Operand) -> "Expression":
        return apply("==", self, other)

    def fill(self, other: Operand) -> "Expression":
        """`other` where this is missing."""
        return apply("fill", self, other)

    def only_if(self, condition: "Expression") -> "Expression":
        """Missing unless the condition is true."""
        return self + 0 / condition

    def clip(self, low: Operand, high: Operand) -> "Expression":
        return apply("min", apply("max", self, low), high)

    def take(self, places: ArrayLike) -> "Expression":
        """Some of its entries."""
        return Expression("take", (self,), _row(places))

    def length(self) -> "Expression":
        """The L2 norm of a row's entries, as clipping measures it. Missing if any entry is."""
        return apply("length", self)

    def person_sum(self) -> "Expression":
        """In each row, the sum over that person's kept rows that have no missing entry."""
        return apply("person_sum", self)

    def bin(self, edges: ArrayLike) -> "Expression":
        """How many of the rising edges are at or below the value."""
        return Expression("bin", (self,), _row(edges))

    def lookup(self, table: Matrix) -> "Expression":
        """The row of a public matrix (or the entry of a vector) with this number, from 0."""
        return Expression("lookup", (self,), tamed(table.reshape(len(table), -1).astype(float)))


def apply(op: str, *operands: Operand) -> Expression:
    """Any operation with no constant: "abs", "floor", "sqrt", "log", "exp", "missing", "min"…"""
    return Expression(op, tuple(map(_operand, operands)))


def constant(values: ArrayLike) -> Expression:
    return Expression("constant", (), _row(values))


def columns(*places: int) -> Expression:
    """The row's values in these of the study's columns."""
    return Expression("columns", (), _row(places))


def features(count: int) -> Expression:
    """All of the query's features."""
    return Expression("features", (), _row(range(count)))


def stack(parts: Sequence[Operand]) -> Expression:
    """Plain columns are fetched together, which is faster."""
    operands: list[Expression] = []
    for plain, run in groupby(map(_operand, parts), lambda part: part.op == "columns"):
        own = list(run)
        operands += [columns(*np.hstack([part.constant[0] for part in own]))] if plain else own
    return operands[0] if len(operands) == 1 else apply("stack", *operands)


def logistic(score: Expression) -> Expression:
    return 1 / (1 + apply("exp", -score))


def once_per_person(counted: Expression) -> Expression:
    """Shares that add up to 1 over each person's rows, where `counted` is 1 or missing."""
    return counted / counted.person_sum()


def evaluate(nodes: Sequence[Node], values: Matrix) -> list[Matrix]:
    """Each node on rows that are at hand, such as the public ones. Each row is a person."""
    if len(values) > FEW_ROWS:
        width = sum(node.width for node in nodes_of(nodes))
        if (count := len(values) * width // MAX_NUMBERS) > 1:
            pieces = (evaluate(nodes, rows) for rows in np.array_split(values, count))
            return [np.vstack(own) for own in zip(*pieces, strict=True)]
    ones = np.ones(len(values))
    with np.errstate(all="ignore"):
        block = Block(values, ones, People(None, ones), rounded=False)
        return [block.whole(node) for node in nodes]


def nodes_of(roots: Sequence[Node]) -> list[Node]:
    """Each once, and after its operands."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for operand in node.operands:
                visit(operand)
            found[node] = None

    for root in roots:
        visit(root)
    return list(found)


def columns_of(node: Node) -> set[int]:
    """The places of the columns that it reads."""
    return {int(at) for one in nodes_of([node]) if one.op == "columns" for at in one.constant[0]}


def _operand(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else constant(value)


def _row(values: ArrayLike) -> Matrix:
    return tamed(np.array(values, float).reshape(1, -1))


ONE = constant(1)
