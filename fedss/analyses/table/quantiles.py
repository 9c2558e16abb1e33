"""Quartiles from a column's cells, with intervals that hold whatever ties there are.

An interval ends at edges, never between them: it is the edges at which the share below cannot be
told from the quantile's rank (Woodruff's interval, with the noise added).
"""

import numpy as np

from fedss.analyses.answers import Z95
from fedss.analyses.cumulative import rising
from fedss.analyses.table.intervals import LEAST_SIZE, Figures, Sample
from fedss.analyses.table.shapes import rounded
from fedss.arrays import Integers, Matrix, Vector

RANKS = {"q25": 0.25, "median": 0.5, "q75": 0.75}
ONE_SIDED = 1.7  # a little over the 95% point of one tail
TOLERANCE = 0.004  # without noise, of the middle range: the widest cell that may hold a quartile
SPLIT = 16  # parts, of a cell that is wider


def quartiles(sample: Sample, edges: Vector, ends: tuple[float, float], plain: bool) -> Figures:
    """`ends` close an interval that passes all edges. Without weights or noise it is `plain`, and
    the estimates are those of R's `quantile`; otherwise those of `svyquantile`."""
    tally, ranks = sample.weights, np.array(list(RANKS.values()))
    size, cells = tally.present, tally.counts.shape[1]
    running = np.array([rising(row) for row in tally.counts[:, :-2].cumsum(axis=1)])
    present = 1.0 * (np.arange(cells) < cells - 1)
    shape = len(size), len(ranks)
    low, high, known = np.empty(shape), np.empty(shape), np.empty(shape, bool)
    for at, rank in enumerate(ranks):
        gaps = running - rank * size[:, None]
        nearest = np.abs(gaps).argmin(axis=1)
        before = 1.0 * (np.arange(cells) <= nearest[:, None])
        noise = tally.noise(before - rank * present).diagonal()
        sides = (sample.mean_weight(side).diagonal() for side in (before, present - before))
        weight = (1 - rank) * next(sides) + rank * next(sides)
        sd = np.sqrt(noise + rank * (1 - rank) * weight * size.clip(0))
        margin = (_critical(running, rank * size, sd) * sd + plain / 2)[:, None]
        low[:, at] = np.append(ends[0], edges.repeat(2))[(gaps < -margin).sum(axis=1)]
        high[:, at] = np.append(edges.repeat(2), ends[1])[(gaps <= margin).sum(axis=1)]
        known[:, at] = size > LEAST_SIZE * np.sqrt(np.maximum(noise, tally.present_noise))
    estimate = np.array(
        [_estimates(row, total, edges, plain) for row, total in zip(running, size, strict=True)]
    )
    if tally.covariance is not None and tally.counts[-1, 1:-1:2].sum() > size[-1] / 2:
        # Most values are ties on edges, so an estimate between two is the noise's doing.
        estimate = edges[np.abs(estimate[..., None] - edges).argmin(axis=-1)]
    found = Figures.of(estimate, low, high, *ends)
    return found.without(~known | ~np.isfinite(found.high - found.low))


def _critical(running: Matrix, target: Vector, sd: Vector) -> Vector:
    """The truth cannot lie near both ends of its cell. Where cells are as large as the error, only
    one end can be missed, and a one-sided margin suffices (Imbens and Manski, 2004)."""
    near = np.abs(running - target[:, None]) < 4 * sd[:, None]
    cell = 8 / (near.sum(axis=1) / 2 + 1)  # in standard deviations
    critical: Vector = np.interp(cell, [0, 1], [Z95, ONE_SIDED])
    return critical


def _targets(size: float, plain: bool) -> tuple[Vector, Vector, Vector]:
    """For each quartile, the two running sums whose values it lies between, and how far along."""
    ranks = np.array(list(RANKS.values()))
    if not plain:
        reached = ranks * size * (1 - 1e-10)  # so that rounding does not step past an exact tie
        return reached, reached, 0 * ranks
    first, part = np.divmod((size - 1) * ranks, 1)
    return first + 0.5, first + 0.5 + (part > 0), part


def _estimates(running: Vector, size: float, edges: Vector, plain: bool) -> Vector:
    first, second, part = _targets(size, plain)
    values = np.interp([first, second], running, edges.repeat(2))
    found: Vector = values[0] + part * (values[1] - values[0])
    return found


def finer(counts: Matrix, edges: Vector, plain: bool) -> Vector:
    """Without noise: more edges, inside any cell that holds a quartile and is too wide."""
    wide: list[Integers] = []
    for row in counts:
        running, size = row[:-2].cumsum(), row[:-1].sum()
        low, _, high = _estimates(running, size, edges, plain)
        cells = np.searchsorted(running, np.concatenate(_targets(size, plain)[:2]))
        gaps = cells[(cells % 2 == 0) & (cells > 0) & (cells < len(running))] // 2
        least = max(TOLERANCE * (high - low), 1e-9 * abs(low))
        wide += [gaps[edges[gaps] - edges[gaps - 1] > least]] * bool(size)
    parts = [
        rounded(np.linspace(edges[at - 1], edges[at], SPLIT + 1))[1:-1]
        for at in np.unique(np.concatenate([*wide, []]).astype(int))
    ]
    return np.unique(np.concatenate([edges, *parts]))
