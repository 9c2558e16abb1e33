"""Reference rows: public and synthetic rows, weighted to resemble the cohort of Table 1.

They stand in for the private rows wherever the aggregator needs a distribution: to scale the
columns, to choose the features and to guess the curvature. Nothing private is in them.
"""

import math
from dataclasses import dataclass

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.study.frozen import Study
from fedss.summary.description import Description
from fedss.summary.encoding import expand, widths
from fedss.summary.findings import Z95, ColumnSummary, Figure
from fedss.tables.schema import Column

ROWS = 1000
MOST_ROWS = 3000
FEWEST_SYNTHETIC = 200
WORTH = 100
DRIFT = 0.5  # before any total: how many standard deviations a public mean may be off by


@dataclass(frozen=True, eq=False)
class Reference:
    values: Matrix
    weights: Vector  # they add up to 1

    def sample(self, count: int) -> Matrix:
        """Rows of equal weight, by systematic resampling."""
        places = (np.arange(count) + 0.5) / count
        return self.values[np.searchsorted(np.cumsum(self.weights), places)]


def reference_rows(study: Study, known: Description) -> Reference:
    rng, columns = np.random.default_rng(0), study.terms.schema.predictors
    wanted = min(max(ROWS, 3 * sum(widths(columns))), MOST_ROWS)
    public = study.public
    if len(public) > wanted:
        public = public[rng.choice(len(public), wanted, replace=False)]
    count = max(FEWEST_SYNTHETIC, wanted * 7 // 10 - len(public)) if len(public) else wanted
    # A synthetic row is a public one with some cells redrawn: more if the column has drifted.
    synthetic = np.empty((count, len(columns)))
    if len(public):
        synthetic = public[rng.integers(len(public), size=count)]
    chances, drifts = rng.random(count) ** 2 if len(public) else np.ones(count), []
    for at, (column, summary) in enumerate(zip(columns, known.columns, strict=True)):
        draw = _level_draws if column.levels else _number_draws
        cells, drift = draw(column, summary, known, at, rng, count)
        redrawn = rng.random(count) < chances + drift**2
        drifts.append(drift)
        synthetic[redrawn, at] = cells[redrawn]
    values = np.vstack([public, synthetic])
    start = np.ones(len(values))
    if len(public):
        start[len(public) :] = (WORTH + len(public) * min(max(drifts), 2) ** 2) / count
    return Reference(values, _raked(columns, values, start / start.sum(), known))


def believed(figure: Figure, prior: float, doubt: float) -> float:
    """The mean of a prior guess and a released figure, weighted by their precisions."""
    if math.isnan(figure.value):
        return prior
    doubt = max(doubt, abs(figure.value - prior) - figure.margin, 1e-300)  # a clear gap is real
    return prior + (figure.value - prior) / (1 + (figure.margin / Z95 / doubt) ** 2)


def _level_draws(
    column: Column,
    summary: ColumnSummary,
    known: Description,
    at: int,
    rng: np.random.Generator,
    count: int,
) -> tuple[Vector, float]:
    public = np.nan_to_num([level.public for level in summary.levels]) + 0.5
    public /= public.sum()
    doubts = DRIFT * np.sqrt(public * (1 - public)) * known.size
    counts = np.array(list(map(believed, summary.levels, public * known.size, doubts))) + 1e-9
    shares = counts / counts.sum()
    drift = math.sqrt(np.sum((shares - public) ** 2 / public))
    return rng.choice(len(shares), count, p=shares).astype(float), drift


def _number_draws(
    column: Column,
    summary: ColumnSummary,
    known: Description,
    at: int,
    rng: np.random.Generator,
    count: int,
) -> tuple[Vector, float]:
    """From the beta distribution with the cohort's mean and sd: it can be skewed, or two-valued."""
    varies = summary.sd.public > 1e-12 * abs(summary.mean.public)
    centre = summary.mean.public if varies else known.centre[at]
    spread = summary.sd.public if varies else known.scale[at] / 2 or 1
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


def _raked(
    columns: tuple[Column, ...], values: Matrix, start: Vector, known: Description
) -> Vector:
    """Exponential tilting towards Table 1, as far as its noise and the number of rows allow."""
    sides, doubts = [], []
    for column, summary, cells in zip(columns, known.columns, values.T, strict=True):
        for level, figure in enumerate(summary.levels):
            sides.append(
                expand([column], cells[:, None])[:, level] - figure.value / _present(summary)
            )
            doubts.append(figure.margin / _present(summary))
        if not column.levels:
            sides += [
                cells - summary.mean.value,
                (cells - summary.mean.value) ** 2 - summary.sd.value**2,
            ]
            doubts += [
                summary.mean.margin,
                summary.sd.margin * (2 * summary.sd.value + summary.sd.margin),
            ]
    gaps = np.nan_to_num(np.column_stack(sides))
    spread = np.sqrt(start @ (gaps - start @ gaps) ** 2)
    usable = spread > 1e-9 * np.abs(gaps).max(axis=0)
    gaps = (gaps[:, usable] / spread[usable]).clip(-8, 8)
    ridge = (
        (np.array(doubts)[usable] / Z95 / spread[usable] / DRIFT) ** 2
        + 0.02
        + 4 * gaps.shape[1] / len(gaps)
    )
    tilt, weights = np.zeros(gaps.shape[1]), start
    for _ in range(5):
        mean = weights @ gaps
        curvature = (gaps.T * weights) @ gaps - np.outer(mean, mean) + np.diag(ridge)
        step = np.linalg.solve(curvature, mean + ridge * tilt)
        tilt -= step / max(1, np.std(gaps @ step))
        weights = start * np.exp((gaps @ tilt).clip(-30, 30))
        weights /= weights.sum()
        if np.abs(step).max(initial=0) < 0.05:
            break
    capped: Vector = np.minimum(weights, 20 / len(weights))
    return capped / float(capped.sum())


def _present(summary: ColumnSummary) -> float:
    return max(sum(level.value for level in summary.levels), 1)
