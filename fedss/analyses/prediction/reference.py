"""Reference rows: public rows, with some cells redrawn so that they resemble Table 1's cohort.

They stand in for the private rows wherever the aggregator needs a distribution: to scale the
columns, to choose the features and to guess the curvature. Nothing private is in them.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fedss.analyses.answers import Z95, Row
from fedss.analyses.prediction.problem import Problem
from fedss.arrays import Matrix, Vector
from fedss.study.outliers import is_wild
from fedss.tables.schema import Column

ROWS, ROWS_PER_COLUMN, MOST_ROWS = 800, 3, 3000
FEW_ROWS = 50  # with only this many public rows, a repeated row has half of its cells redrawn
DRIFT = 0.25  # the prior on how far the cohort's mean is from the public one, in sd
UNSEEN_SDS = 2  # how far the cohort goes beyond a handful of public rows
FAR_SHARE, FAR_FACTOR = 0.05, 3  # real tails are longer than a beta distribution's
NO_PUBLIC_SD = 0.25  # of a column's range: its sd before any total, and how far off that may be

Figures = Mapping[tuple[str, str | None], tuple[float, float]]  # measure, level: estimate and error


def reference_rows(problem: Problem, table: Sequence[Row]) -> Matrix:
    rng, count = (
        np.random.default_rng(0),
        min(max(ROWS, ROWS_PER_COLUMN * problem.width), MOST_ROWS),
    )
    numeric = np.array([not column.levels for column in problem.predictors])
    public = np.where(is_wild(problem.public) & numeric, np.nan, problem.public)
    figures = table_figures(table)
    everyone = figures.get("", {}).get(("count", None), (math.inf, 0))[0]
    rows = np.full((count, len(numeric)), np.nan)
    if len(public):
        rows = public[np.resize(rng.permutation(len(public)), count)]
    # Repeats would add nothing, and few rows overstate their correlations.
    repeats = (np.arange(count) >= len(public)) * FEW_ROWS / (FEW_ROWS + len(public))
    for at, column in enumerate(problem.predictors):
        own, cells = figures.get(column.name, {}), public[~np.isnan(public[:, at]), at]
        drawn, drift = (_levels if column.levels else _numbers)(column, cells, own, rng, count)
        gaps = own.get(("missing", None), (0, 0))
        drawn[rng.random(count) * everyone < gaps[0] - Z95 * gaps[1]] = np.nan
        redrawn = rng.random(count) < (repeats + drift if len(cells) else 1)
        rows[redrawn, at] = drawn[redrawn]
    return rows


def posterior_mean(prior: float, prior_sd: float, found: tuple[float, float] | None) -> float:
    """Of a guess and an estimate with its error. A gap well beyond that error is real."""
    if found is None:
        return prior
    gap, error = found[0] - prior, found[1]
    return prior + gap / (1 + (error / max(prior_sd, abs(gap) - Z95 * error, 1e-100)) ** 2)


def table_figures(table: Sequence[Row]) -> dict[str, Figures]:
    """By column, and "" for the count of rows. Of two rows for one figure, the surer stands."""
    figures: dict[str, dict[tuple[str, str | None], tuple[float, float]]] = {}
    for row in table:
        if row["estimate"] is not None and math.isfinite(row["estimate"]):
            error = max(row["high"] - row["estimate"], row["estimate"] - row["low"]) / Z95
            own, key = figures.setdefault(row["column"] or "", {}), (row["measure"], row["level"])
            if error < own.get(key, (0, math.inf))[1]:
                own[key] = row["estimate"], error
    return dict(figures)


def _levels(
    column: Column, public: Vector, figures: Figures, rng: np.random.Generator, count: int
) -> tuple[Vector, float]:
    """Cells like the cohort's, and the share of the public cells that they should replace."""
    prior = np.bincount(public.astype(int), minlength=len(column.levels)) + 1 / len(column.levels)
    prior = prior / prior.sum()
    doubts = np.sqrt(prior * (1 - prior)) * (DRIFT if len(public) else 1)
    found = (figures.get(("share", level)) for level in column.levels)
    shares = np.array(list(map(posterior_mean, prior, doubts, found))) + 1e-9
    shares /= shares.sum()
    drift = float(np.sum((shares - prior) ** 2 / (shares + prior)))
    return rng.choice(len(shares), count, p=shares).astype(float), 2 * drift


def _numbers(
    column: Column, public: Vector, figures: Figures, rng: np.random.Generator, count: int
) -> tuple[Vector, float]:
    """From the beta distribution with the cohort's mean and sd: it can be skewed, or two-valued."""
    low, high = (public.min(), public.max()) if len(public) else (0, 0)
    if varies := low < high:
        centre, spread, doubt = public.mean(), public.std(), DRIFT * public.std()
        room = UNSEEN_SDS * spread * FEW_ROWS / (FEW_ROWS + len(public))
        low, high = max(low - room, 0 if low >= 0 else -math.inf), high + room
    else:
        low, high = column.low, column.high
        low, high = (low, high) if 0 < high - low < math.inf else (np.nan_to_num(column.mean),) * 2
        centre, spread = (low + high) / 2, NO_PUBLIC_SD * (high - low) or 1
        doubt = spread
    found = figures.get(("mean", None)) or figures.get(("share", "1"))
    mean = posterior_mean(centre, doubt, found)
    spreads = figures.get(("sd", None))
    sd = max(posterior_mean(spread, doubt, spreads), spreads[1] if spreads else 0, 1e-9 * spread)
    if spreads and not varies:  # rows beyond the reference cost more than a reference too wide
        sd += spreads[1] / 2
    if varies and sd > high - low:  # only wild values, such as 999s, can do that
        mean, sd = centre, spread
    if not low < mean < high:
        low, high = mean - 3 * sd, mean + 3 * sd
    share = (mean - low) / (high - low)
    size = max(share * (1 - share) * ((high - low) / sd) ** 2 - 1, 0.01)
    cells = low + (high - low) * rng.beta(share * size, (1 - share) * size, count)
    far = rng.random(count) < FAR_SHARE
    cells[far] = (mean + FAR_FACTOR * (cells[far] - mean)).clip(low, high)
    return cells, ((mean - centre) / spread) ** 2 + 2 * math.log(sd / spread) ** 2 if varies else 1
