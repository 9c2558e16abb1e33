"""Without noise: which counts of a table to hide, so that no small one shows or follows.

A reader may know which hidden counts are small and which are not, and that no zero is hidden.
"""

import numpy as np
from numpy.typing import NDArray

from fedss.analyses.answers import SMALL_COUNT
from fedss.arrays import Matrix, Vector

Mask = NDArray[np.bool_]


def is_small(counts: Matrix | float) -> Mask:
    return np.asarray((counts > 0.5) & (counts < SMALL_COUNT - 0.5))


def hidden_sizes(sizes: Vector, small: Mask) -> Mask:
    """For each group, and then for everyone. A hidden group loses all of its figures.

    The smallest other group goes too, or else everyone, where that leaves more to compare.
    """
    hidden = np.append(small, False)
    if not small.any() or _uncertain(sizes[small]):
        return hidden
    others = np.flatnonzero(~small & (sizes > 0))
    nearest = others[np.argsort(sizes[others], kind="stable")[:1]]
    free = (sizes[nearest] > SMALL_COUNT).all() or sizes[small].max() > 1
    hidden[nearest if len(others) > 2 and free else -1] = True
    return hidden


def _uncertain(counts: Vector) -> bool:
    """Whether the sum of these small counts is not small, and leaves each of them open."""
    return bool(max(len(counts) + 1, SMALL_COUNT) <= counts.sum() < (SMALL_COUNT - 1) * len(counts))


def hidden_cells(counts: Matrix, small: Mask, sizes: Mask) -> Mask:
    """`counts` has a row for each group and then their sum, and `sizes` is from `hidden_sizes`.

    Each row's own sum is public, unless its size is hidden. The last column is hidden last.
    """
    shown, rest = np.flatnonzero(~sizes[:-1]), counts[:-1][sizes[:-1]].sum(axis=0)
    rest *= not sizes[-1]  # what the hidden groups hold together follows from everyone's row
    table = np.vstack([counts[shown], rest, counts[-1]])
    few = np.vstack([small[shown], is_small(rest), small[-1] & ~sizes[-1]])
    found = few.copy()
    found[-2], found[-1] = rest > 0, found[-1] | sizes[-1]
    waiting = [(int(i), int(j)) for i, j in np.argwhere(few)]
    while waiting:
        if not _protect(table, few, found, *waiting.pop()):
            return np.ones_like(small)
        waiting = waiting or _short_lines(table, found)
    hidden = np.ones_like(small)
    hidden[shown], hidden[-1] = found[:-2], found[-1]
    return hidden


def _protect(table: Matrix, small: Mask, hidden: Mask, i: int, j: int) -> bool:
    """Hide the cheapest rectangle about this cell, around which one person could be moved."""
    rows, columns = np.arange(len(table))[:, None], np.arange(table.shape[1])
    up = (table > 0) & ~(small & (table == SMALL_COUNT - 1))
    down = (table > 1) & (small | (table > SMALL_COUNT))
    with_sum = (rows == len(table) - 1) | (i == len(table) - 1)  # which moves as its parts do
    possible = np.zeros_like(small)
    for more, less in ((up, down), (down, up)):
        other = np.where(with_sum, more[:, [j]] & less, less[:, [j]] & more)
        possible |= more[i, j] & less[i] & other & (rows != i) & (columns != j)
    cost = np.where(hidden, 0, 1 + table / table.max() + (columns == columns[-1]))
    cost = np.where(possible, cost + cost[i] + cost[:, [j]], np.inf)
    k, m = divmod(int(cost.argmin()), len(columns))
    hidden[np.ix_([i, k], [j, m])] = True
    return bool(possible[k, m])


def _short_lines(table: Matrix, hidden: Mask) -> list[tuple[int, int]]:
    """One more cell to hide, in a line whose hidden cells are known to add up to a small count."""
    held, shown = table * hidden, np.where(hidden | (table == 0), np.inf, table)
    for i in np.flatnonzero(is_small(held.sum(axis=1)) & np.isfinite(shown).any(axis=1)):
        return [(int(i), int(shown[i].argmin()))]
    for j in np.flatnonzero(is_small(held.sum(axis=0)) & ~hidden[-1]):
        return [(int(shown[:, j].argmin()), int(j))]
    return []
