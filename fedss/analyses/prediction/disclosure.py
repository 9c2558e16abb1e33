"""Without noise, a shared model file must not hold small counts, or numbers that give them away."""

import math
from dataclasses import replace

import numpy as np

from fedss.analyses.prediction.findings import SMALL_COUNT, ColumnSummary, Figure
from fedss.tables.schema import Column


def disclosed(column: Column, summary: ColumnSummary, people: float) -> ColumnSummary:
    """The part of an exact row of Table 1 that may be shown."""
    present = people - np.nan_to_num(summary.missing.value)
    if column.levels:
        *levels, missing = _counts([*summary.levels, summary.missing])
        mean = _hidden(summary.mean) if any(level.hidden for level in levels) else summary.mean
        return replace(summary, levels=tuple(levels), missing=missing, mean=mean)
    if _small(present) or _small(summary.missing.value):
        summary = replace(summary, missing=_hidden(summary.missing))
    if _small(present) or _rare_value(column, summary, present):
        summary = replace(summary, mean=_hidden(summary.mean), sd=_hidden(summary.sd))
    return summary


def _counts(cells: list[Figure]) -> list[Figure]:
    """The cells add up to a known total, so hide the next smallest until none would follow."""
    if not any(_small(cell.value) for cell in cells):
        return cells
    hidden: list[float] = []
    for at in sorted(range(len(cells)), key=lambda at: np.nan_to_num(cells[at].value)):
        count = cells[at].value
        # A sum of several hidden cells tells nothing certain unless each must be 1, or each 4.
        enough = 1 < len(hidden) < sum(hidden) != 4 * len(hidden) and sum(hidden) >= SMALL_COUNT
        if count > 0 and (_small(count) or not enough):
            hidden.append(count)
            cells[at] = _hidden(cells[at])
    return cells


def _rare_value(column: Column, summary: ColumnSummary, present: float) -> bool:
    """Whether a mean and sd would count the few people who differ from all the others."""
    mean, variance = summary.mean.value, summary.sd.value**2
    # Among whole numbers, such small sums about the common value are that count.
    whole = _small(present * variance) and _small(present * abs(mean - np.rint(mean)))
    below, above = mean - column.low, column.high - mean
    two_values = math.isclose(variance, below * above, rel_tol=0.05)
    return whole or (two_values and _small(present * min(below, above) / (below + above or 1)))


def _small(count: float) -> bool:
    return 0.5 <= count < SMALL_COUNT - 0.5


def _hidden(figure: Figure) -> Figure:
    return replace(figure, value=math.nan, hidden=True)
