"""Reference rows: public and synthetic rows, weighted to resemble the cohort of Table 1.

They stand in for the private rows wherever the aggregator needs a distribution: to scale the
columns, to choose the features and to guess the curvature. Nothing private is in them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.prediction.description import Description
from fedss.analyses.prediction.findings import Z95, ColumnSummary, Figure
from fedss.analyses.prediction.problem import Problem
from fedss.arrays import Matrix, Vector
from fedss.queries.encoding import widths
from fedss.tables.schema import Column

ROWS = 1000
MOST_ROWS = 3000
FEWEST_SYNTHETIC = 200
FEW_ROWS = 70  # this many public rows count as much as the synthetic ones
MOST_TARGETS = 100  # the figures of Table 1 that the weights aim at: those most missed
DRIFT = 0.5  # before any total: how many standard deviations a public mean may be off by


@dataclass(frozen=True, eq=False)
class Reference:
    values: Matrix
    weights: Vector  # they add up to 1

    def sample(self, count: int) -> Matrix:
        """Rows of equal weight, by systematic resampling."""
        places = (np.arange(count) + 0.5) / count
        return self.values[np.searchsorted(np.cumsum(self.weights), places)]


def reference_rows(problem: Problem, known: Description) -> Reference:
    rng, columns = np.random.default_rng(0), problem.predictors
    known = replace(known, columns=tuple(map(_unless_wild, columns, known.columns)))
    wanted = min(max(ROWS, 3 * sum(widths(columns))), MOST_ROWS)
    public = problem.public
    if len(public) > wanted:
        public = public[rng.choice(len(public), wanted, replace=False)]
    count = max(FEWEST_SYNTHETIC, wanted * 7 // 10 - len(public)) if len(public) else wanted
    draws = [
        _level_draws(summary, known.size, rng, count)
        if column.levels
        else _number_draws(column, summary, (centre, scale), rng, count)
        for column, summary, centre, scale in zip(
            columns, known.columns, known.centre, known.scale, strict=True
        )
    ]
    values, drifts = np.column_stack([cells for cells, _ in draws]), np.array([d for _, d in draws])
    start = np.ones(count)
    if len(public):
        # A synthetic row is a public one with some cells redrawn: more where a column has drifted.
        redrawn = rng.random(values.shape) < rng.random((count, 1)) ** 2 + drifts**2
        synthetic = np.where(redrawn, values, public[rng.integers(len(public), size=count)])
        # They blur the correlations, so they count only where public rows are few or far off.
        worth = FEW_ROWS**2 / len(public) + len(public) * min(drifts.max(), 2) ** 2
        values = np.vstack([public, synthetic])
        start = np.append(np.ones(len(public)), start * worth / count)
    return Reference(values, _raked(values, start / start.sum(), known))


def believed(figure: Figure, prior: float, doubt: float) -> float:
    """The mean of a prior guess and a released figure, weighted by their precisions."""
    if math.isnan(figure.value):
        return prior
    doubt = max(doubt, abs(figure.value - prior) - figure.margin, 1e-100)  # a clear gap is real
    return prior + (figure.value - prior) / (1 + (figure.margin / Z95 / doubt) ** 2)


def _unless_wild(column: Column, summary: ColumnSummary) -> ColumnSummary:
    """An sd wider than the column's whole range comes from a few wild values, such as 999s."""
    if not summary.sd.value - summary.sd.margin > column.high - column.low > 0:
        return summary
    mean, sd = (replace(figure, value=math.nan) for figure in (summary.mean, summary.sd))
    return replace(summary, mean=mean, sd=sd)


def _level_draws(
    summary: ColumnSummary, people: float, rng: np.random.Generator, count: int
) -> tuple[Vector, float]:
    """Cells like the cohort's, and how many standard deviations it has drifted from the public."""
    public = np.nan_to_num([level.public for level in summary.levels]) + 0.5
    public /= public.sum()
    doubts = DRIFT * np.sqrt(public * (1 - public)) * people
    counts = np.array(list(map(believed, summary.levels, public * people, doubts))) + 1e-9
    shares = counts / counts.sum()
    drift = math.sqrt(np.sum((shares - public) ** 2 / public))
    return rng.choice(len(shares), count, p=shares).astype(float), drift


def _number_draws(
    column: Column,
    summary: ColumnSummary,
    asked: tuple[float, float],
    rng: np.random.Generator,
    count: int,
) -> tuple[Vector, float]:
    """From the beta distribution with the cohort's mean and sd: it can be skewed, or two-valued."""
    centre, spread = summary.mean.public, summary.sd.public
    varies = spread > 1e-12 * abs(centre)
    if not varies:  # the public rows say nothing, so start from the scale that was asked on
        centre, spread = asked[0], asked[1] / 2 or 1
    mean = believed(summary.mean, centre, spread * (DRIFT if varies else 1))
    sd = max(believed(summary.sd, spread, spread * DRIFT / 2), 1e-3 * spread)
    low, high = column.low, column.high
    if not 0 < high - low < math.inf:
        low, high = mean - 4 * sd, mean + 4 * sd
    elif varies:  # the public range, stretched as far as the cohort has moved
        low += min(0, mean - 2 * sd - (centre - 2 * spread) + spread / 4)
        high += max(0, mean + 2 * sd - (centre + 2 * spread) - spread / 4)
    share = min(max((mean - low) / (high - low), 1e-3), 1 - 1e-3)
    size = max(share * (1 - share) * ((high - low) / sd) ** 2 - 1, 0.01)
    cells = low + (high - low) * rng.beta(share * size, (1 - share) * size, count)
    return cells, math.hypot(mean - centre, 2 * (sd - spread)) / spread if varies else 1


def _raked(values: Matrix, start: Vector, known: Description) -> Vector:
    """Exponential tilting towards Table 1, as far as its noise and the number of rows allow."""
    pairs = [pair for both in zip(known.columns, values.T, strict=True) for pair in _gaps(*both)]
    gaps = np.nan_to_num(np.column_stack([gap for gap, _ in pairs]))
    margins, mean = np.array([margin for _, margin in pairs]), start @ gaps
    spread = np.sqrt(start @ (gaps - mean) ** 2)
    usable = np.flatnonzero(spread > 1e-9 * np.abs(gaps).max(axis=0))
    usable = usable[np.argsort(-np.abs(mean[usable]) / (spread + margins)[usable])[:MOST_TARGETS]]
    gaps = (gaps[:, usable] / spread[usable]).clip(-8, 8)
    ridge = (
        (margins[usable] / Z95 / spread[usable] / DRIFT) ** 2 + 0.02 + 4 * len(usable) / len(gaps)
    )
    tilt, weights = np.zeros(len(usable)), start
    for _ in range(5):  # Newton's method
        mean = weights @ gaps
        curvature = (gaps.T * weights) @ gaps - np.outer(mean, mean) + np.diag(ridge)
        step = np.linalg.solve(curvature, mean + ridge * tilt)
        tilt -= step / max(1, float(np.std(gaps @ step)))
        weights = start * np.exp((gaps @ tilt).clip(-30, 30))
        weights /= weights.sum()
    capped: Vector = weights.clip(1e-12, 20 / len(weights))
    return capped / float(capped.sum())


def _gaps(summary: ColumnSummary, cells: Vector) -> Iterator[tuple[Vector, float]]:
    """For each figure of a column: what would average 0 in the cohort, and the noise's margin."""
    mean, sd = summary.mean, summary.sd
    present = max(np.nansum([level.value for level in summary.levels]), 1)
    for level, figure in enumerate(summary.levels):
        marks = np.where(np.isnan(cells), np.nan, cells == level)
        yield marks - figure.value / present, figure.margin / present
    if not summary.levels:
        yield cells - mean.value, mean.margin
        yield (cells - mean.value) ** 2 - sd.value**2, sd.margin * (2 * sd.value + sd.margin)
