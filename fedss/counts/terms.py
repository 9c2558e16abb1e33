"""From a formula's terms to coefficients, each a product of numbers made from a row's cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from fedss.arrays import Vector
from fedss.counts.formula import MAX_TERMS, Part, Term, Variable
from fedss.counts.places import BadValue
from fedss.counts.whitening import INTERCEPT, Predictors
from fedss.errors import InputError
from fedss.tables.schema import Column

_FUNCTIONS = {"log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "sqrt": np.sqrt}


@dataclass(frozen=True)
class Factor:
    """See CountsFactor in counts.proto."""

    column: int
    level: int = 0
    function: str = ""
    power: int = 1


@dataclass(frozen=True)
class Product:
    name: str
    factors: tuple[Factor, ...]  # none for the intercept


@dataclass(frozen=True)
class Cells:
    """A vector for each column. A categorical cell is its level's index; a missing one is NaN."""

    columns: Sequence[Column]
    values: Sequence[Vector]
    rows: int

    def factor(self, factor: Factor) -> Vector:
        column, values = self.columns[factor.column], self.values[factor.column]
        if column.levels:
            return np.where(np.isnan(values), np.nan, values == factor.level)
        with np.errstate(all="ignore"):
            result = _FUNCTIONS[factor.function](values) if factor.function else values
            result = result if factor.power == 1 else result**factor.power
        if factor.function and (bad := ~np.isfinite(result) & ~np.isnan(values)).any():
            raise BadValue(
                f'"{column.name}" has the value {values[bad][0]:g}, which has no finite '
                f"{factor.function}. An exposure, or a column under log(), must be above 0. "
                "Correct or drop those rows.",
                values[bad][0],
                column.name,
            )
        return result

    def predictors(self, products: Sequence[Product]) -> Predictors:
        named = [product for product in products if product.factors]
        with np.errstate(all="ignore"):
            columns = [reduce(np.multiply, map(self.factor, each.factors)) for each in named]
        return Predictors([each.name for each in named], columns, len(named) < len(products))

    def offset(self, factors: Sequence[Factor]) -> Vector | None:
        return reduce(np.add, map(self.factor, factors)) if factors else None


def expand(part: Part, columns: Sequence[Column]) -> list[Product]:
    """The part's coefficients. As in R, a factor drops its reference level from a term when the
    rest of that term is in the model too."""
    present = {frozenset(term) for term in part.terms}
    products = [Product(INTERCEPT, ())] * part.intercept
    spanned = part.intercept  # whether the columns so far can add up to a constant
    for term in part.terms:
        choices, whole = [], True
        for variable in term:
            rest = frozenset(term) - {variable}
            contrast = rest in present if rest else spanned
            choices.append(_choices(variable, columns, contrast))
            whole = whole and not contrast and len(choices[-1]) > 1
        _check_size(term, len(products) + math.prod(map(len, choices)))
        # The cells of a whole table of factors add up to a constant, so one may have to go.
        for chosen in list(product(*choices))[whole and spanned :]:
            names, factors = zip(*chosen, strict=True)
            products.append(Product(":".join(names), factors))
        spanned = spanned or whole
    if len({each.name for each in products}) < len(products):
        raise InputError(f'Two terms have one name, such as "{INTERCEPT}". Rename the column.')
    return products


def numeric_factor(variable: Variable, columns: Sequence[Column]) -> Factor:
    index = [column.name for column in columns].index(variable.column)
    return Factor(index, function=variable.function, power=variable.power)


def _choices(
    variable: Variable, columns: Sequence[Column], contrast: bool
) -> list[tuple[str, Factor]]:
    factor = numeric_factor(variable, columns)
    levels = columns[factor.column].levels
    if not levels:
        return [(variable.name, factor)]
    if len(levels) == 1:
        raise InputError(
            f'"{variable.column}" is "{levels[0]}" in every row, so it is collinear with the '
            "intercept and has no effect to estimate. Drop that term."
        )
    reference = levels[0] if variable.reference is None else variable.reference
    if reference not in levels:
        raise InputError(
            f'"{variable.column}" has no level "{reference}". '
            f"Choose ref from: {', '.join(levels[:20])}."
        )
    return [
        (f"{variable.name}[{'T.' * contrast}{level}]", Factor(factor.column, index))
        for index, level in enumerate(levels)
        if not (contrast and level == reference)
    ]


def _check_size(term: Term, size: int) -> None:
    if size > MAX_TERMS:
        raise InputError(
            f'With "{":".join(variable.name for variable in term)}", the model has {size:,} '
            f"coefficients, and the limit is {MAX_TERMS}. Each different text in a column adds "
            "one: drop identifiers, or merge levels."
        )
