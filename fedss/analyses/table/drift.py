"""The public rows' own figures, and how the cohort differs from them.

It reads only figures that are published, so it tells nothing more about the cohort.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from fedss.analyses.answers import Z95, Row
from fedss.analyses.table.intervals import Figures
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.quantiles import RANKS
from fedss.analyses.table.summaries import Summary
from fedss.arrays import Vector
from fedss.formulas.building import evaluate

NOTABLE = 0.1  # the customary threshold for a standardised difference
FALSE_ALARMS = 0.05  # of all reports, however many columns and levels they have
FEWEST_ROWS = 10


def comparison(layout: Layout, summaries: Sequence[Summary], repeats: float) -> dict[str, Any]:
    """`repeats` is how many rows count as one, where a person has several."""
    rows: list[Row] = []
    gaps: list[tuple[Row, float, float]] = []
    weights = evaluate([layout.subject.weight], layout.public)[0][:, 0]
    for place, summary in zip(layout.places, summaries, strict=True):
        cells = layout.public[:, place]
        known = ~np.isnan(cells) & (weights > 0)
        if known.sum() >= FEWEST_ROWS:
            values, parts = cells[known], weights[known] / weights[known].sum()
            own = _figures(summary, values, parts)
            own.append((None, "missing", np.isnan(cells).sum()))
            rows += [
                {"column": summary.name, "level": level, "measure": measure, "estimate": estimate}
                for level, measure, estimate in own
            ]
            public = {(level, measure): x for level, measure, x in own}
            gaps += _gaps(summary, public, _effective_sizes(summary, values, parts) / repeats)
    critical = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(len(gaps), 1))
    differences = [
        row
        | {"estimate": gap, "low": gap - Z95 * se, "high": gap + Z95 * se}
        | {"clear": abs(gap) > max(critical * se, NOTABLE)}
        for row, gap, se in gaps
    ]
    return {"people": len(layout.public), "rows": rows, "differences": differences}


def _figures(summary: Summary, values: Vector, weights: Vector) -> list[tuple[Any, str, float]]:
    if summary.levels:
        inside = [values == at for at in range(len(summary.levels))]
        return [
            figure
            for level, mask in zip(summary.levels, inside, strict=True)
            for figure in ((level, "count", mask.sum()), (level, "share", weights[mask].sum()))
        ]
    order = np.argsort(values)
    ranks = values[order][np.searchsorted(weights[order].cumsum(), list(RANKS.values()))]
    floor, cap = summary.floor, summary.cap
    held = values.clip(-np.inf if floor is None else floor, np.inf if cap is None else cap)
    mean = weights @ held
    sd = np.sqrt(weights @ (held - mean) ** 2 * len(held) / (len(held) - 1))
    each = {"mean": mean, "sd": sd} | dict(zip(RANKS, ranks, strict=True))
    return [(None, measure, estimate) for measure, estimate in each.items()]


def _effective_sizes(summary: Summary, values: Vector, weights: Vector) -> Vector:
    """For each level, or the mean: Kish's, or less where the unusual rows are the heavy ones."""
    each = np.array([values == at for at in range(len(summary.levels))] or [values], float)
    squares = (each - (each @ weights)[:, None]) ** 2
    sizes: Vector = np.fmin(squares @ weights / (squares @ weights**2), 1 / (weights @ weights))
    return sizes


def _gaps(
    summary: Summary, public: dict[tuple[Any, str], float], sizes: Vector
) -> list[tuple[Row, float, float]]:
    """Cohort less public, in standard deviations, with its standard error."""
    found, cohort = [], summary.figures["share" if summary.levels else "mean"][-1]
    for at, level in list(enumerate(summary.levels or [None]))[len(summary.levels) == 2 :]:
        ours: Figures = cohort[at]
        theirs = public[level, "share" if summary.levels else "mean"]
        if summary.levels:
            variances: list[Any] = [ours.estimate * (1 - ours.estimate), theirs * (1 - theirs)]
        else:
            variances = [summary.figures["sd"].estimate[-1, 0] ** 2, public[None, "sd"] ** 2]
        sd = np.sqrt(np.mean(variances))
        # The larger variance, or one rare row among the public ones would raise an alarm.
        se = np.sqrt(ours.se**2 + np.max(variances) / sizes[at])
        if sd > 1e-9 * abs(theirs) and np.isfinite(se):
            row = {"column": summary.name, "level": level}
            found.append((row, float((ours.estimate - theirs) / sd), float(se / sd)))
    return found
