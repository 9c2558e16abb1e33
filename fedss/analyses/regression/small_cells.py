"""Without noise, the coefficient of a level with a few people gives away their outcomes."""

import math

import numpy as np

from fedss.analyses.answers import SMALL_COUNT
from fedss.analyses.regression.census import Census, complete
from fedss.analyses.regression.likelihood import Likelihood
from fedss.analyses.seam import Readings, Request, Subject
from fedss.analyses.suppression import is_small
from fedss.formulas.building import constant
from fedss.formulas.design import Formula
from fedss.queries.statistics import Products


def cell_requests(subject: Subject, likelihood: Likelihood) -> list[Request]:
    """For each term, the people in each cell of its factors. A number from 0 to 1 is a factor."""
    formula, whole, requests = likelihood.formula, complete(likelihood), []
    for term in _tables(formula):
        index = constant(0)
        for at, size in zip(term, _shape(formula, term), strict=True):
            index = index * size + (
                formula.variables[at].expression
                if size > 2
                else formula.variables[at].expression > 0
            )
        cells = math.prod(_shape(formula, term))
        inside = (index * whole).equals(np.arange(cells, dtype=float))
        # A person counts once in each cell that any of their rows is in.
        once = (inside / inside.person_sum()).fill(0)
        requests.append(Request(f"cells {term}", Products(whole, once), cells, 0))
    return requests


def hidden_terms(
    subject: Subject, likelihood: Likelihood, census: Census, readings: Readings
) -> tuple[int, ...]:
    """The parameters that could not be estimated without the people of some small cell."""
    formula, size = likelihood.formula, len(likelihood.formula.products) + len(likelihood.extras)
    sides = np.array([census.events, census.analysed - census.events])
    if census.analysed < size + SMALL_COUNT - 0.5 or is_small(sides).any():
        return tuple(range(size))
    hidden = set[int]()
    for term in _tables(formula):
        counts = readings[f"cells {term}"].sums.round().reshape(_shape(formula, term))
        for cell in np.argwhere(is_small(counts)):
            hidden |= _resting_on(formula, dict(zip(term, cell.tolist(), strict=True)))
    return tuple(sorted(hidden))


def _resting_on(formula: Formula, cell: dict[int, int]) -> set[int]:
    """The coefficients that hold all of the cell's levels but its reference levels.

    Under treatment contrasts, each is a difference of cells of which this is one.
    """
    coded = [
        {one.column: one.level if formula.variables[one.column].kind.levels else 1 for one in own}
        for own in (product.factors for product in formula.products)
    ]
    marked = {item for own in coded for item in own.items()} & cell.items()
    return {
        at
        for at, own in enumerate(coded)
        if marked <= own.items()
        and all(column in cell or not _is_factor(formula, column) for column in own)
        and (marked or own.keys() <= cell.keys())
    }


def _tables(formula: Formula) -> list[tuple[int, ...]]:
    found = (tuple(at for at in term if _is_factor(formula, at)) for term in formula.terms)
    return list(dict.fromkeys(filter(None, found)))


def _is_factor(formula: Formula, at: int) -> bool:
    kind = formula.variables[at].kind
    return bool(kind.levels) or (kind.low, kind.high) == (0, 1)


def _shape(formula: Formula, term: tuple[int, ...]) -> list[int]:
    return [len(formula.variables[at].kind.levels) or 2 for at in term]
