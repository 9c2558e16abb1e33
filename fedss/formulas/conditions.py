"""Parse "age >= 18 and sex == 'female'" or "weight / (height / 100)^2". Nothing is ever run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_, or_
from typing import TypeVar

from fedss.errors import InputError
from fedss.formulas import values
from fedss.formulas.building import Expression, apply
from fedss.formulas.tokens import KEYWORDS, Tokens
from fedss.formulas.values import Value, condition, truth
from fedss.tables.schema import Column
from fedss.tables.spelling import listed, name_key, nearest, quoted

MAX_TOKENS = 2000
MAX_DEPTH = 20  # of brackets, signs and powers
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# function -> the fewest and the most arguments
FUNCTIONS = dict.fromkeys(("log", "exp", "sqrt", "abs", "missing"), (1, 1))
FUNCTIONS |= dict.fromkeys(("days", "years"), (2, 2))
FUNCTIONS |= dict.fromkeys(("min", "max", "coalesce", "cut"), (2, 100))
_NUMBER = re.compile(r"(\d+\.?|\.\d)\d*([eE][-+]?\d+)?", re.ASCII)
_SPELT = {"=": "==", "&": "and", "|": "or", "!": "not", "%": "in", "<>": "!="}

Scope = Sequence[tuple[Column, Expression]]
Result = TypeVar("Result")


def parse_value(text: str, scope: Scope, place: str) -> Value:
    parser = _Parser(text, scope, place)
    value = parser.finished(parser.either(0))
    return parser.made(values.number, value) if value.is_text else value


def criteria(text: str, scope: Scope, place: str) -> list[tuple[str, Expression]]:
    """The conditions that its outermost `and` joins, each with its text."""
    parser = _Parser(text, scope, place)
    parts = parser.conjuncts(0)
    if parser.tokens:
        parts = [(text, parse_value(text, scope, place))]
    return [(own, parser.made(condition, value)) for own, value in parts]


def parse_condition(text: str, scope: Scope, place: str) -> Expression:
    return joined(and_, [one for _, one in criteria(text, scope, place)])


def derived_value(column: Column, text: str, scope: Scope) -> Expression:
    """Within its declared range. Where that range has no negative number, one is missing."""
    value = parse_value(text, scope, place := f"the derived column {quoted(column.name)}")
    if value.kind.date or column.date:
        raise InputError(
            f"In {place}: it is a date, and a study holds none. Write it inside days() or years()."
        )
    if column.levels or value.kind.levels:
        if len(column.levels) != len(value.kind.levels):
            raise InputError(
                f"In {place}: it has {len(value.kind.levels) or 'no'} levels, and is declared with "
                f"{len(column.levels) or 'none'}. Correct its row in the dictionary."
            )
        return values.relabelled(value, column.levels)
    number = value.expression
    if column.low >= 0 and (column.declared or (value.kind.declared and value.kind.low >= 0)):
        number = number.only_if(number >= 0)
    return number.clip(column.low, column.high) if column.declared else number


def find_column(name: str, columns: Sequence[Column]) -> int:
    """The place of the column so named, whatever its case and its joints."""
    names = [column.name for column in columns]
    keys = list(map(name_key, names))
    if name in names or keys.count(name_key(name)) == 1:
        return names.index(name) if name in names else keys.index(name_key(name))
    near = nearest(name, names)
    hint = f"The nearest is {quoted(near)}." if near else f"It has {listed(names, 20)}."
    if name_key(name) == "site":
        hint = "Only a study made with `init --by-site` has one."
    raise InputError(f"the study has no column {quoted(name)}. {hint}")


def _named(name: str, columns: Sequence[Column]) -> int:
    """`find_column`, with the cure for a word that was never meant as a column."""
    try:
        return find_column(name, columns)
    except InputError:
        words = name.lower().split()
        if any(name in column.levels for column in columns):
            cure = f"Put a level in quotes: '{name}'."
        elif "is" in words[1:]:
            cure = "Compare with ==, and test for a gap with missing()."
        elif set(words) & set(KEYWORDS) - set(name.split()):
            cure = f"Write {listed(KEYWORDS)} in small letters."
        else:
            raise
        raise InputError(f"the study has no column {quoted(name)}. {cure}") from None


def joined(
    op: Callable[[Expression, Expression], Expression], parts: list[Expression]
) -> Expression:
    """By halves, so that a long list makes a shallow tree."""
    if len(parts) <= 2:
        return reduce(op, parts)
    return op(joined(op, parts[: len(parts) // 2]), joined(op, parts[len(parts) // 2 :]))


class _Parser:
    """From loosest to tightest: or, and, not, comparisons, + -, * /, signs, ^."""

    def __init__(self, text: str, scope: Scope, place: str) -> None:
        self.tokens, self.scope = Tokens(text, place, keywords=True), scope
        if len(self.tokens) > MAX_TOKENS:
            raise self.tokens.fault(f"it has over {MAX_TOKENS:,} parts. Shorten it.", MAX_TOKENS)

    def finished(self, value: Value) -> Value:
        if self.tokens:
            raise self.unexpected(self.tokens.take())
        return value

    def either(self, depth: int) -> Value:
        parts = [self.logic(and_, [value for _, value in self.conjuncts(depth)])]
        while self.tokens.accept("or"):
            parts.append(self.logic(and_, [value for _, value in self.conjuncts(depth)]))
        return self.logic(or_, parts)

    def conjuncts(self, depth: int) -> list[tuple[str, Value]]:
        parts: list[tuple[str, Value]] = []
        while not parts or self.tokens.accept("and"):
            start, value = self.tokens.at, self.negation(depth)
            parts.append((self.tokens.since(start), value))
        return parts

    def logic(
        self, op: Callable[[Expression, Expression], Expression], parts: list[Value]
    ) -> Value:
        if len(parts) == 1:
            return parts[0]
        return truth(self.made(joined, op, [self.made(condition, part) for part in parts]))

    def negation(self, depth: int) -> Value:
        if self.tokens.accept("not"):
            return truth(~self.made(condition, self.negation(self.deeper(depth))))
        left, found = self.sum(depth), []
        if word := self.tokens.accept("in", "not"):
            return self.member(left, word == "not", depth)
        while op := self.tokens.accept(*COMPARISONS):
            right = self.sum(depth)
            found.append(self.made(values.compared, op, left, right))
            left = right
        return self.logic(and_, found) if found else left

    def member(self, left: Value, negated: bool, depth: int) -> Value:
        if negated:
            self.expect("in")
        listed = self.arguments(")" if self.expect("(", "[") == "(" else "]", depth)
        found = self.logic(or_, [self.made(values.compared, "==", left, one) for one in listed])
        return truth(~found.expression) if negated else found

    def sum(self, depth: int) -> Value:
        value = self.product(depth)
        while op := self.tokens.accept("+", "-"):
            value = self.made(values.arithmetic, op, value, self.product(depth))
        return value

    def product(self, depth: int) -> Value:
        value = self.signed(depth)
        while op := self.tokens.accept("*", "/"):
            value = self.made(values.arithmetic, op, value, self.signed(depth))
        return value

    def signed(self, depth: int) -> Value:
        if sign := self.tokens.accept("-", "+"):
            value = self.signed(self.deeper(depth))
            return self.made(values.arithmetic, sign, values.number_literal("0"), value)
        value = self.atom(depth)
        if self.tokens.accept("^", "**"):
            return self.made(values.power, value, self.signed(self.deeper(depth)))
        return value

    def atom(self, depth: int) -> Value:
        if self.tokens.accept("("):
            value = self.either(self.deeper(depth))
            self.expect(")")
            return value
        start = self.tokens.at
        if function := self.tokens.accept_call(*FUNCTIONS):
            value = self.call(function, self.arguments(")", depth))
            return replace(value, kind=replace(value.kind, name=self.tokens.since(start)))
        token = self.tokens.take()
        if _NUMBER.fullmatch(token):
            return values.number_literal(token)
        if token[0] in "\"'" and len(token) > 1:
            return values.text_literal(token[1:-1])
        if token in KEYWORDS or not re.match(r"[\w.]|`.", token):
            raise self.unexpected(token)
        if self.tokens.peek() == "(":
            raise self.tokens.fault(f"there is no {token}(). There are {', '.join(FUNCTIONS)}.")
        place = self.made(_named, token.strip("`"), [column for column, _ in self.scope])
        return Value(self.scope[place][1], self.scope[place][0])

    def arguments(self, closing: str, depth: int) -> list[Value]:
        """A list in square brackets, as in cut(age, [40, 65]), stands for its items."""
        found: list[Value] = []
        while not found or self.tokens.accept(","):
            inner = self.deeper(depth)
            found += self.arguments("]", inner) if self.tokens.accept("[") else [self.either(inner)]
        self.expect(closing)
        return found

    def call(self, name: str, given: list[Value]) -> Value:
        fewest, most = FUNCTIONS[name]
        if not fewest <= len(given) <= most:
            wanted = f"{fewest} to {most}" if fewest < most else fewest
            raise self.tokens.fault(f"{name}() has {len(given)} arguments, and takes {wanted}.")
        if name == "missing":
            value = self.made(values.number, given[0]) if given[0].is_text else given[0]
            return truth(apply("missing", value.expression))
        if name == "cut":
            return self.made(values.cut, given[0], given[1:])
        if name in ("days", "years"):
            return self.made(values.elapsed, name, *given)
        if most == 1:
            return self.made(values.elementary, name, given[0])
        return self.made(values.among, name, given)

    def made(self, make: Callable[..., Result], *arguments: object) -> Result:
        """Give any fault its place."""
        try:
            return make(*arguments)
        except InputError as error:
            raise self.tokens.fault(str(error)) from None

    def deeper(self, depth: int) -> int:
        if depth == MAX_DEPTH:
            raise self.tokens.fault(f"it is nested over {MAX_DEPTH} deep. Simplify it.")
        return depth + 1

    def expect(self, *tokens: str) -> str:
        if (token := self.tokens.take()) not in tokens:
            raise self.unexpected(token)
        return token

    def unexpected(self, token: str) -> InputError:
        cure = "Put text in 'quotes', and a name with punctuation or a keyword in `backticks`."
        if token in _SPELT:
            cure = f'Write "{_SPELT[token]}".'
        return self.tokens.fault(f"{quoted(token)} is not allowed where it stands. {cure}")
