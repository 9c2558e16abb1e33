"""A table's columns as the predictors of a formula's coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fedss.arrays import Vector
from fedss.counts.places import BadValue
from fedss.counts.whitening import Predictors
from fedss.formulas.terms import Factor, Product
from fedss.tables.schema import Column

_FUNCTIONS = {"log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "sqrt": np.sqrt}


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
