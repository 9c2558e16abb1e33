"""How the model's prediction moves with each column: partial dependence.

The average is over reference rows, which are public or synthetic, so it costs no privacy.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from fedss.analyses.prediction.model import LINKS, SummaryModel
from fedss.arrays import Matrix, Vector
from fedss.kernels import kernel_matrix
from fedss.queries.encoding import Encoding, widths
from fedss.tables.schema import Column

MOST_ROWS = 200
FEWEST_ROWS = 10
CURVE_POINTS = 25
TAIL = 0.025  # a curve leaves out this share of the rows at each end, where the model knows least
DIRECT_WORK = 2e10  # multiplications, for a kernel that has no shortcut

# Given a column's place and some values for it: each row's prediction with each of those values.
Varying = Callable[[int, Vector], Matrix]


@dataclass(frozen=True, eq=False)
class Effect:
    column: Column
    values: Vector  # numbers, or levels' indices
    shares: Vector  # of the reference rows, nearest to each value
    predictions: Vector  # the mean over the reference rows, with the column set to each value
    importance: float  # the standard deviation of one row's prediction as the column varies


def effects(model: SummaryModel, hidden: Collection[tuple[str, str | None]] = ()) -> list[Effect]:
    """The most important first. A column is left out if it has only one value that may be shown.

    `hidden` has each column and level (None for a number) whose effect would be about a few people.
    """
    if not len(model.coefficients):
        return []
    rows = _spaced(model.findings.reference if model.findings else _public_rows(model), MOST_ROWS)
    varying = _by_factors(model, rows) or _directly(model, rows)
    result = []
    for at, column in enumerate(model.predictors):
        cells = rows[np.isfinite(rows[:, at]), at]
        shown = [(column.name, level) not in hidden for level in column.levels or [None]]
        values, counts = (
            _level_grid(cells, shown)
            if column.levels
            else _number_grid(cells[: len(cells) * shown[0]])
        )
        if len(values) > 1 and counts.any():
            shares, each = counts / counts.sum(), varying(at, values)
            variance = np.square(each - (each @ shares)[:, None]).mean(axis=0) @ shares
            result.append(Effect(column, values, shares, each.mean(axis=0), float(variance**0.5)))
    return sorted(result, key=lambda effect: -effect.importance)


def _level_grid(cells: Vector, shown: list[bool]) -> tuple[Vector, Vector]:
    counts = np.bincount(cells.astype(int), minlength=len(shown)) * np.array(shown, float)
    return np.flatnonzero(counts).astype(float), counts[counts > 0]


def _number_grid(cells: Vector) -> tuple[Vector, Vector]:
    if not len(cells):
        return np.empty(0), np.empty(0)
    ordered, tail = np.sort(cells), int(TAIL * len(cells))
    if ordered[tail] == ordered[-1 - tail]:  # mostly one value: the tails are all that varies
        tail = 0
    low, high = ordered[tail], ordered[-1 - tail]
    values = np.linspace(low, high, CURVE_POINTS if low < high else 1)
    nearest = np.abs(cells[:, None] - values).argmin(axis=1)
    return values, np.bincount(nearest, minlength=len(values)).astype(float)


def _by_factors(model: SummaryModel, rows: Matrix) -> Varying | None:
    """A Gaussian or Laplacian kernel is a product over the columns, so swap one factor.

    The work then grows with the number of columns, and not with its square.
    """
    features = model.features
    encoding, kernel, centres = features.encoding, features.kernel, features.centres
    points = encoding(rows)
    whole = kernel_matrix(kernel, points, centres)
    if not kernel.bounded or whole.min() < 1e-250:  # a factor that underflows cannot be divided out
        return None
    whole *= features.projection @ model.coefficients
    start = model.intercept - features.offset @ model.coefficients
    edges = np.cumsum([0, *widths(encoding.columns)])

    def varying(at: int, values: Vector) -> Matrix:
        part = slice(edges[at], edges[at + 1])
        vectors = encoding.fill, encoding.low, encoding.high, encoding.centre, encoding.weight
        alone = Encoding(encoding.columns[at : at + 1], *(vector[part] for vector in vectors))
        old = kernel_matrix(kernel, points[:, part], centres[:, part])
        new = kernel_matrix(kernel, alone(values[:, None]), centres[:, part])
        return LINKS[model.link](start + (whole / old) @ new.T).clip(model.low, model.high)

    return varying


def _directly(model: SummaryModel, rows: Matrix) -> Varying:
    work = CURVE_POINTS * rows.shape[1] * model.features.centres.size
    rows = _spaced(rows, max(FEWEST_ROWS, int(DIRECT_WORK / work)))

    def varying(at: int, values: Vector) -> Matrix:
        changed = np.repeat(rows, len(values), axis=0)
        changed[:, at] = np.tile(values, len(rows))
        return model.predict(changed).reshape(len(rows), len(values))

    return varying


def _public_rows(model: SummaryModel) -> Matrix:
    """The exact method's centres are the public rows, encoded. Decode them."""
    encoding = model.features.encoding
    wide = model.features.centres / encoding.weight + encoding.centre
    parts = np.split(wide, np.cumsum(widths(encoding.columns))[:-1], axis=1)
    cells = [
        np.where(part.max(axis=1) > 1 - 1e-9, part.argmax(axis=1), np.nan)
        if column.levels
        else part[:, 0]
        for column, part in zip(encoding.columns, parts, strict=True)
    ]
    return np.column_stack(cells)


def _spaced(rows: Matrix, most: int) -> Matrix:
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int), 0)
