"""Rare values far beyond the rest of their column, such as 999 for a missing age."""

import numpy as np
from numpy.typing import NDArray

from fedss.arrays import Matrix

WILD_WIDTHS = 10  # of a column's middle 90%


def is_wild(values: Matrix) -> NDArray[np.bool_]:
    ordered, known = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    if not len(values):
        return np.zeros(values.shape, bool)
    columns = np.arange(values.shape[1])
    low, high = ordered[known // 20, columns], ordered[known - 1 - known // 20, columns]
    reach = WILD_WIDTHS * (high - low)
    wild: NDArray[np.bool_] = (reach > 0) & ((values < low - reach) | (values > high + reach))
    return wild
