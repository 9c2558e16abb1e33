"""Standardised differences from the first group, and tests that all groups are alike."""

import math
from collections.abc import Sequence

import numpy as np

from fedss.analyses.answers import Z95, Row
from fedss.analyses.distributions import chi_square_p, wald_test
from fedss.analyses.table.intervals import LEAST_SIZE, Figures, Sample, score_interval
from fedss.analyses.table.summaries import Summary
from fedss.arrays import Integers, Matrix

ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None, None]
LARGEST = 100  # a standardised difference past this is a division by nearly zero
MOST_CELLS = 1000  # for Rao and Scott's test, which inverts a matrix of that size


def standardised_differences(summary: Summary) -> Figures:
    """Each later group less the first, over the root of their mean variance.

    The interval is the range over an ellipse whose axes are the intervals of the two parts.
    """
    if summary.levels:
        shares = _uncut(summary.figures["share"], 1)
        a = _around(shares[:1], np.cos(ANGLES)).clip(0, 1)
        b = _around(shares[1:-1], np.sin(ANGLES)).clip(0, 1)
        found = (b - a) / np.sqrt((a * (1 - a) + b * (1 - b)) / 2 + (a == b))
    else:
        mean, sd = summary.figures["mean"], summary.figures["sd"]
        squares = _uncut(Figures(sd.estimate**2, sd.low**2, sd.high**2), np.inf)
        middle = mean.estimate[1:-1] - mean.estimate[0]
        margin = Z95 * np.hypot(mean.se[1:-1], mean.se[0])
        gap = Figures(middle, middle - margin, middle + margin)
        variance = _around(_sum(squares[1:-1], squares[:1]), np.sin(ANGLES))
        variance = variance.clip(sd.low[1:-1] ** 2 + sd.low[0] ** 2)
        found = _around(gap, np.cos(ANGLES)) / np.sqrt(variance / 2 + 1e-300)
        found = found.clip(*_widest_differences(summary.sample))
    figures = Figures(found[0], found.min(axis=0), found.max(axis=0))
    return figures.without(~(np.abs(found) < LARGEST).all(axis=0))


def _widest_differences(sample: Sample) -> tuple[Matrix, Matrix]:
    """Bounds that need no sd, which noise may hide where most values are one tie.

    By Cantelli's inequality, a mean lies at most sd × √(odds of passing c) above any c.
    """
    tally = sample.weights
    if tally.covariance is None:
        return np.array(-np.inf), np.array(np.inf)
    cells, size = np.arange(tally.counts.shape[1]), tally.present[:, None]
    middle = np.argmax(tally.counts[-1].cumsum() >= size[-1] / 2) | 1  # a tie near the median
    sides = 1.0 * np.array([cells < middle, (cells > middle) & (cells < cells[-1])])
    noise, weight = tally.noise(sides), sample.mean_weight(sides)
    most = (score_interval(tally.counts @ sides.T, noise, weight)[1] / size).clip(0, 1)
    below, above = (most / (1 - most))[:-1].T[:, :, None]
    return -np.sqrt(2 * (below[1:] + above[0])), np.sqrt(2 * (above[1:] + below[0]))


def _uncut(figures: Figures, most: float) -> Figures:
    """An end that was cut at 0 or `most` is likelier than an end should be, so it moves past."""
    estimate, width = figures.estimate, figures.high - figures.low
    low = np.where(figures.low > 0, figures.low, estimate - width)
    return Figures(estimate, low, np.where(figures.high < most, figures.high, estimate + width))


def _around(figures: Figures, steps: Matrix) -> Matrix:
    """The estimate, and then points that part of the way to either end."""
    steps = np.concatenate([0 * steps[:1], steps])
    reach = np.where(steps > 0, figures.high - figures.estimate, figures.estimate - figures.low)
    found: Matrix = figures.estimate + steps * reach
    return found


def _sum(a: Figures, b: Figures) -> Figures:
    """Of independent figures, from their intervals (Zou and Donner's MOVER)."""
    total = a.estimate + b.estimate
    below = np.hypot(a.estimate - a.low, b.estimate - b.low)
    return Figures(total, total - below, total + np.hypot(a.high - a.estimate, b.high - b.estimate))


def group_test(summary: Summary, survey: bool) -> Row:
    """`survey` asks for the test of R's `svychisq`, which cannot allow for noise."""
    row: Row = {"column": summary.name, "test": "independence" if summary.levels else "equal means"}
    row |= {"statistic": math.nan, "df": math.nan, "denominator_df": math.nan, "p": math.nan}
    if not summary.levels:
        return row | _equal_means(summary.figures["mean"][:-1, 0])
    if "count" in summary.hidden and summary.hidden["count"].any():
        return row  # with the margins, the statistic would give a hidden count away
    tally = summary.sample.weights
    groups = np.flatnonzero((tally.present > LEAST_SIZE * np.sqrt(tally.present_noise))[:-1])
    levels = np.flatnonzero((tally.counts[-1, :-1] > 0) | (tally.covariance is not None))
    if len(groups) < 2 or len(levels) < 2:
        return row
    small = len(groups) * len(levels) <= MOST_CELLS
    return row | (_rao_scott if survey and small else _independence)(summary.sample, groups, levels)


def _equal_means(means: Figures) -> Row:
    means = means[np.isfinite(means.estimate)]
    if len(means.estimate) < 2:
        return {}
    variances = means.se**2
    return wald_test(means.estimate[1:] - means.estimate[0], np.diag(variances[1:]) + variances[0])


def _independence(sample: Sample, groups: Integers, levels: Integers) -> Row:
    """The least χ² over all common shares. Without noise or weights, it is Pearson's."""
    tally = sample.weights
    counts = tally.counts[np.ix_(groups, levels)]
    p = counts.sum(axis=0).clip(0) / counts.sum(axis=0).clip(0).sum()
    weights = sample.mean_weight(np.eye(tally.counts.shape[1])[levels])[groups]
    centring = (np.eye(len(p)) - p[:, None])[1:]
    noise = 0 if tally.covariance is None else tally.covariance[np.ix_(levels, levels)]
    statistic, pull, information = 0.0, np.zeros(len(p) - 1), np.zeros((len(p) - 1, len(p) - 1))
    for row, weight in zip(counts, weights, strict=True):
        size, gap = row.sum(), centring @ row
        precision = _inverse(centring @ (np.diag(size * p * weight) + noise) @ centring.T)
        statistic += gap @ precision @ gap
        pull, information = pull + size * precision @ gap, information + size**2 * precision
    statistic = max(float(statistic - pull @ _inverse(information) @ pull), 0)
    df = (len(groups) - 1) * (len(levels) - 1)
    return {"statistic": statistic, "df": df, "p": chi_square_p(statistic, df)}


def _rao_scott(sample: Sample, groups: Integers, levels: Integers) -> Row:
    """Pearson's χ² with the second-order correction, as an F statistic (Rao and Scott, 1984)."""
    from scipy.special import fdtrc

    assert sample.squares is not None
    table, squares = (x.counts[np.ix_(groups, levels)] for x in (sample.weights, sample.squares))
    p, squares = (table / table.sum()).ravel(), squares.ravel() / table.sum() ** 2
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)).ravel() / table.sum() ** 2
    centring = np.eye(len(p)) - p[:, None]
    covariance = (centring * squares) @ centring.T * sample.correction
    contrasts = np.kron(*(np.diff(np.eye(count)) for count in table.shape))
    scaled = contrasts * np.where(p > 0, 1 / p, 0)[:, None]
    effects = _inverse(contrasts.T @ scaled) @ scaled.T @ covariance @ scaled
    statistic = float(((p - expected) ** 2 / expected).sum() / effects.trace())
    df = float(effects.trace() ** 2 / (effects @ effects).trace())
    more = df * (sample.drawn - 1)
    return {
        "statistic": statistic,
        "df": df,
        "denominator_df": more,
        "p": fdtrc(df, more, statistic),
    }


def _inverse(matrix: Matrix) -> Matrix:
    if not np.isfinite(matrix).all():
        return matrix * np.nan
    return np.linalg.pinv(matrix, 1e-13, hermitian=True).astype(float)


def with_holm(tests: Sequence[Row]) -> list[Row]:
    """`p_adjusted` allows for testing every column (Holm, 1979)."""
    p = np.array([test["p"] for test in tests], float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(0, 1)
    return [test | {"p_adjusted": adjusted} for test, adjusted in zip(tests, p, strict=True)]
