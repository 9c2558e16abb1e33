"""A study's formula: its outcome, and its design row, as expressions over the study's columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add, mul

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.formulas import values
from fedss.formulas.building import ONE, Expression, columns_of, evaluate, stack
from fedss.formulas.conditions import Scope, find_column, parse_value
from fedss.formulas.formula import FUNCTIONS, Part, Variable, argument, read_terms
from fedss.formulas.splines import knots_for, natural_spline
from fedss.formulas.terms import INTERCEPT, Factor, Product, expand
from fedss.formulas.tokens import Tokens
from fedss.formulas.values import Value
from fedss.tables.schema import Column

PLACE = "the formula"
MAX_WHOLE_LEVELS = 50  # that C() makes of a numeric column

Knots = Mapping[str, Vector]  # by a spline's name


@dataclass(frozen=True, eq=False)
class Formula:
    outcome: str  # its text
    outcomes: tuple[Value, ...]  # one; or the two or three arguments of Surv()
    variables: tuple[Value, ...]  # named as the terms name them. A Factor's column is a place here.
    splines: Mapping[str, int]  # the degrees of freedom of those variables that are splines
    products: tuple[Product, ...]  # a coefficient for each
    offset: Expression | None
    strata: tuple[Value, ...]

    @property
    def is_survival(self) -> bool:
        return len(self.outcomes) > 1

    @property
    def has_intercept(self) -> bool:
        return any(not product.factors for product in self.products)

    def without_intercept(self) -> "Formula":
        """For a model whose own parameters take its place. Factors keep their reference levels."""
        if not self.has_intercept:
            raise InputError(
                f'In {PLACE}: this model has no intercept to remove. Drop "0" or "- 1".'
            )
        return replace(self, products=self.products[1:])

    @cached_property
    def terms(self) -> dict[tuple[int, ...], list[int]]:
        """For each term's variables, the places of its coefficients. The intercept has none."""
        found: dict[tuple[int, ...], list[int]] = {}
        for at, product in enumerate(self.products):
            found.setdefault(tuple(factor.column for factor in product.factors), []).append(at)
        return found

    def term_name(self, term: Sequence[int]) -> str:
        return ":".join(self.variables[at].kind.name for at in term) or INTERCEPT

    def reads(self, term: Sequence[int]) -> set[int]:
        """The places of the study's columns that these variables come from."""
        return {place for at in term for place in columns_of(self.variables[at].expression)}

    def knots(self, rows: Matrix) -> Knots:
        """At the quantiles of these rows of the study's columns."""
        bent = [one for one in self.variables if one.kind.name in self.splines]
        cells = evaluate([one.expression for one in bent], rows)
        return {
            one.kind.name: knots_for(own[np.isfinite(own)], self.splines[one.kind.name])
            for one, own in zip(bent, cells, strict=True)
        }

    def design(self, knots: Knots) -> Expression:
        """A number for each coefficient, in the columns' own units."""
        bases = {
            one.kind.name: natural_spline(one.expression, knots[one.kind.name])
            for one in self.variables
            if one.kind.name in self.splines
        }

        def block(factors: Sequence[Factor]) -> Expression:
            variable, levels = self.variables[factors[0].column], [one.level for one in factors]
            if variable.kind.name in bases:
                return bases[variable.kind.name].take(levels)
            if variable.kind.levels:
                return variable.expression.equals(np.array(levels, float))
            return variable.expression

        by_term = ([self.products[at].factors for at in own] for own in self.terms.values())
        return stack([reduce(mul, map(block, zip(*own, strict=True)), ONE) for own in by_term])


def parse_formula(text: str, scope: Scope, apart: Sequence[str] = ()) -> Formula:
    """ "." stands for the columns that are neither in the outcome nor named `apart`."""
    tokens, held = Tokens(text, PLACE), [column for column, _ in scope]
    outcome, outcomes = _outcomes(tokens, scope)
    used = {held[at].name for one in outcomes for at in columns_of(one.expression)} | {*apart}
    part = read_terms(
        tokens,
        lambda name: held[find_column(name, held)].name,
        lambda: [column.name for column in held if column.name not in used],
        calculations=True,
    )
    variables = {one.name: one for term in part.terms for one in term}
    found = tuple(_value(one, scope) for one in variables.values())
    # To `expand`, each variable is a plain column of its own name.
    terms = tuple(
        tuple(Variable(one.name, reference=one.reference, df=one.df) for one in term)
        for term in part.terms
    )
    products = expand(Part(terms, part.intercept, ()), [one.kind for one in found])
    offsets = [values.number(_value(one, scope)).expression for one in part.offsets]
    return Formula(
        outcome,
        outcomes,
        found,
        {name: one.df for name, one in variables.items() if one.df},
        tuple(products),
        reduce(add, offsets) if offsets else None,
        tuple(_as_factor(_value(one, scope)) for one in part.strata),
    )


def _outcomes(tokens: Tokens, scope: Scope) -> tuple[str, tuple[Value, ...]]:
    if "~" not in tokens.all()[1:]:
        raise InputError('The formula needs an outcome, "~" and terms, as in "died ~ age + sex".')
    texts = list[str]()
    if tokens.accept_call("Surv"):
        while not texts or tokens.accept(","):
            texts.append(argument(tokens))
        if len(texts) not in (2, 3) or tokens.take() != ")" or tokens.peek() != "~":
            raise tokens.fault("write Surv(time, event) or Surv(start, stop, event) before the ~.")
    elif tokens.peek() == "I" and tokens.peek(1) == "(":
        tokens.take()
    start = tokens.at
    while tokens.peek() != "~":
        tokens.take()
    texts, outcome = texts or [tokens.since(start)], tokens.since(0)
    tokens.take()
    return outcome, tuple(_outcome(text, scope) for text in texts)


def _outcome(text: str, scope: Scope) -> Value:
    tokens = Tokens(text, PLACE)
    function = tokens.accept_call(*FUNCTIONS)
    if function and (inner := argument(tokens)) and tokens.accept(")") and not tokens:
        return _value(Variable(inner, function, calculated=True), scope)
    return _value(Variable(text, calculated=not any(text == one.name for one, _ in scope)), scope)


def _value(variable: Variable, scope: Scope) -> Value:
    if variable.calculated:
        value = parse_value(variable.column, scope, PLACE)
    else:
        value = next(Value(own, column) for column, own in scope if column.name == variable.column)
    try:
        value = _transformed(value, variable)
    except InputError as error:
        raise InputError(f'In {PLACE}, at "{variable.name}": {error}') from None
    return Value(value.expression, replace(value.kind, name=variable.name))


def _transformed(value: Value, variable: Variable) -> Value:
    function, literal = variable.function, values.number_literal
    if variable.power != 1:
        return values.power(value, literal(str(variable.power)))
    if function in ("log", "sqrt"):
        return values.elementary(function, value)
    if function == "log1p":
        return values.elementary("log", values.arithmetic("+", value, literal("1")))
    if function in FUNCTIONS:
        base = literal(repr(math.log(int(function.removeprefix("log")))))
        return values.arithmetic("/", values.elementary("log", value), base)
    return {"C": _as_factor, "ns": values.number}.get(function, lambda same: same)(value)


def _as_factor(value: Value) -> Value:
    """The levels of a numeric column are the whole numbers in its range. Others are missing."""
    kind = value.kind
    if kind.levels:
        return value
    if not 1 <= kind.high - kind.low < MAX_WHOLE_LEVELS:
        raise InputError(
            f'"{kind.name}" is a number from {kind.low:g} to {kind.high:g}, so its levels are not '
            "known. Declare them in the dictionary, or use cut()."
        )
    whole = np.arange(math.ceil(kind.low), math.floor(kind.high) + 1)
    expression = (value.expression - float(whole[0])).lookup(np.arange(len(whole), dtype=float))
    return Value(expression, Column(kind.name, tuple(map(str, whole)), 0, len(whole) - 1))
