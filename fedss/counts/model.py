"""A fitted model: what it holds, what it predicts, and its checked form in the model file."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fedss.arrays import Matrix, Vector, pack, unpack
from fedss.counts.cells import Cells
from fedss.counts.groups import MAX_SHOWN, check_groups
from fedss.counts.regression import check_family
from fedss.errors import InputError
from fedss.formulas.formula import FUNCTIONS, MAX_DEPTH, MAX_POWER, MAX_TERMS
from fedss.formulas.terms import Factor, Product
from fedss.models import reading_model
from fedss.tables.schema import Column
from fedss.v1.counts_pb2 import CountsFactor, CountsModel, CountsOptions, CountsTerm


class Coefficient(NamedTuple):
    term: Product
    estimate: float
    se: float


@dataclass(frozen=True)
class Equation:
    """All that a prediction needs."""

    family: str
    columns: tuple[Column, ...]
    count: tuple[Coefficient, ...]
    offsets: tuple[Factor, ...]
    second: tuple[Coefficient, ...]  # the zero part, or log(alpha), or nothing

    def predictors(self, cells: Cells) -> tuple[Vector, Any]:
        """eta and the second predictor, as `families` takes them."""
        eta, offset = _combine(self.count, cells), cells.offset(self.offsets)
        if offset is not None:
            eta += offset
        if self.family == "zip":
            return eta, _combine(self.second, cells)
        return eta, self.second[0].estimate if self.second else None


def _combine(part: tuple[Coefficient, ...], cells: Cells) -> Vector:
    total = np.zeros(cells.rows)
    for term, estimate, _ in part:  # one at a time, so that memory does not grow with the terms
        total += cells.predictors([term]).combine(np.array([estimate]), cells.rows)
    return total


@dataclass(frozen=True)
class Result:
    """See CountsModel in counts.proto."""

    options: CountsOptions
    equation: Equation
    groups: tuple[int, ...]
    finer_answers: bool
    observed: tuple[float, ...]
    expected: tuple[float, ...]
    rows: int
    log_likelihood: float
    null_log_likelihood: float
    notes: tuple[str, ...]
    pilot: Matrix
    standard_errors: str
    clusters: int

    @property
    def fits_poorly(self) -> bool:
        """Whether the shares are apart by far more than chance, and by enough to matter."""
        apart = sum(abs(a - b) for a, b in zip(self.observed, self.expected, strict=True)) / 2
        return apart > max(0.05, math.sqrt(len(self.groups) / self.rows))


def to_message(result: Result) -> CountsModel:
    def factors(found: Iterable[Factor]) -> list[CountsFactor]:
        return [CountsFactor(**vars(factor)) for factor in found]

    def terms(part: Iterable[Coefficient]) -> list[CountsTerm]:
        return [
            CountsTerm(name=term.name, factors=factors(term.factors), estimate=b, standard_error=se)
            for term, b, se in part
        ]

    equation = result.equation
    fields: dict[str, Any] = vars(result) | {"pilot": pack(result.pilot)}
    del fields["equation"]
    return CountsModel(
        **fields,
        columns=[column.to_message() for column in equation.columns],
        count=terms(equation.count),
        offsets=factors(equation.offsets),
        zero=terms(equation.second) if equation.family == "zip" else None,
        log_alpha=terms(equation.second)[0] if equation.family == "negbin" else None,
    )


def from_message(message: CountsModel) -> Result:
    """Read a model from anyone."""
    with reading_model():
        groups = check_groups(message.groups, "its groups")
        shares = [*message.observed, *message.expected]
        _require(len(message.observed) == len(message.expected) == len(groups), "shares")
        _require(len(groups) <= MAX_SHOWN and all(0 <= share < 1.01 for share in shares), "groups")
        logs = message.log_likelihood, message.null_log_likelihood
        _require(message.rows > 0 and all(-math.inf < log < 0 for log in logs), "statistics")
        _require(message.clusters != 1, "clusters")
        return Result(
            message.options,
            _equation(message),
            groups,
            message.finer_answers,
            tuple(message.observed),
            tuple(message.expected),
            message.rows,
            *logs,
            tuple(message.notes),
            unpack(message.pilot, "its pilot", rows=3),
            message.standard_errors
            or ("sandwich" if message.options.weights else "expected information"),
            message.clusters,
        )


def _equation(message: CountsModel) -> Equation:
    check_family(family := message.options.family)
    columns = tuple(map(Column.from_message, message.columns))
    names = {column.name for column in columns}
    _require(len(names) == len(columns) <= 2 * MAX_TERMS and all(names), "columns")

    def factors(found: Iterable[CountsFactor]) -> tuple[Factor, ...]:
        read = tuple(Factor(each.column, each.level, each.function, each.power) for each in found)
        _require(len(read) <= MAX_DEPTH, "terms")
        for each in read:
            _require(each.column < len(columns) and 1 <= each.power <= MAX_POWER, "terms")
            _require(each.level < max(len(columns[each.column].levels), 1), "levels")
            _require(each.function in ("", *FUNCTIONS), "functions")
        return read

    def part(found: Any) -> tuple[Coefficient, ...]:
        _require(0 < len(found) <= MAX_TERMS, "terms")
        _require(all(abs(term.estimate) < 1e200 for term in found), "estimates")
        _require(all(1e-200 < term.standard_error < 1e200 for term in found), "standard errors")
        return tuple(
            Coefficient(Product(t.name, factors(t.factors)), t.estimate, t.standard_error)
            for t in found
        )

    _require(abs(message.log_alpha.estimate) <= 50, "estimates")
    second = {"zip": message.zero, "negbin": [message.log_alpha]}
    return Equation(
        family,
        columns,
        part(message.count),
        factors(message.offsets),
        part(second[family]) if family in second else (),
    )


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise InputError(f"its {what} are not valid")
