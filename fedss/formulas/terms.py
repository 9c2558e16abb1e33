"""From a formula's terms to coefficients, each a product of numbers made from a row's cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from fedss.errors import InputError
from fedss.formulas.formula import MAX_TERMS, Part, Term, Variable
from fedss.tables.schema import Column

INTERCEPT = "Intercept"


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
            whole = whole and not contrast and not variable.df and len(choices[-1]) > 1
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
    if variable.df:
        return [(f"{variable.name}[{k + 1}]", Factor(factor.column, k)) for k in range(variable.df)]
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
