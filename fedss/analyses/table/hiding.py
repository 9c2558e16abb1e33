"""Without noise: taking small counts, and the figures that would give them away, out of a table."""

import numpy as np

from fedss.analyses.suppression import Mask, hidden_cells, hidden_sizes, is_small
from fedss.analyses.table.intervals import Figures
from fedss.analyses.table.quantiles import RANKS
from fedss.analyses.table.summaries import Summary
from fedss.arrays import Matrix

COARSE = 1.1  # a mean's margin is rounded up to a power of this, where it would tell a count


def hide_sizes(sizes: Summary, groups: Summary | None, people: Matrix) -> Mask:
    """`people` has the people in each group and in all. Return the rows that are hidden whole."""
    small = is_small(people)
    hidden: Mask = small.copy() if groups is None else hidden_sizes(sizes.cells[:-1, 0], small[:-1])
    hidden |= small | small[-1]
    for measure in sizes.figures:
        _hide(sizes, measure, hidden[:, None], small[:, None])
    for measure in groups.figures if groups else ():
        assert groups is not None
        more = hidden[-1] and measure == "share"
        _hide(groups, measure, hidden[None, :-1] | more, small[None, :-1])
    return hidden


def hide_column(summary: Summary, people: Matrix, sizes: Mask, weighted: bool) -> None:
    """`people` has the people in each of the summary's cells."""
    small, rows = is_small(people) & ~sizes[:, None], slice(None)
    if len(sizes) == 1:  # one group, which is also everyone
        rows, sizes = slice(1), sizes.repeat(2)
    count = len(sizes) // len(small)
    hidden = hidden_cells(summary.cells.repeat(count, 0), small.repeat(count, 0), sizes)[rows]
    _hide(summary, "count", hidden[:, :-1], small[:, :-1])
    _hide(summary, "missing", hidden[:, -1:], small[:, -1:])
    if summary.levels:
        # A share and its count would give the denominator, and so the missing.
        _hide(summary, "share", hidden[:, :-1] | hidden[:, -1:])
        _hide(summary, "total", hidden[:, :-1])
    else:
        _hide_number(summary, people[:, 0], sizes[rows], weighted)
        if not weighted:
            summary.figures["mean"] = _coarse(summary.figures["mean"], hidden[:, -1:])


def _hide_number(summary: Summary, people: Matrix, sizes: Mask, weighted: bool) -> None:
    """A mean and an sd are sums over the few who have a value, or who differ from all the rest."""
    ties = summary.sample.weights.counts[:, 1:-1:2].max(axis=1)
    few = is_small(people)
    telling = people if weighted else np.where(few, people, summary.cells[:, 0] - ties)
    hidden = sizes | is_small(telling)
    hidden[-1] |= is_small(telling[:-1][hidden[:-1]].sum())
    for measure in ("mean", "sd", "total"):
        _hide(summary, measure, hidden[:, None])
    for measure in RANKS:
        _hide(summary, measure, (sizes | few)[:, None])


def _coarse(mean: Figures, where: Mask) -> Figures:
    def margin(gap: Matrix) -> Matrix:
        return np.where(where, COARSE ** np.ceil(np.log(gap) / np.log(COARSE)), gap)

    low = mean.estimate - margin(mean.estimate - mean.low)
    high = mean.estimate + margin(mean.high - mean.estimate)
    return Figures(mean.estimate, np.where(mean.low >= 0, low.clip(0), low), high)


def _hide(summary: Summary, measure: str, hidden: Mask, small: Mask | bool = False) -> None:
    if measure in summary.figures:
        summary.figures[measure] = summary.figures[measure].without(hidden)
        summary.hidden[measure] = hidden * (1.0 + small)
