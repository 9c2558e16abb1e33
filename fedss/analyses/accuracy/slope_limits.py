"""How far the noise may have moved a calibration slope.

Where predictions are near 0 or 1, a few people with the unexpected outcome decide the slope, and
noise can feign them. The slope then comes out too low, and its derivative in the counts too small.
But at any given slope the score is a weighted sum of the counts, whose noise is known. So the
limits are where a score test begins to reject, as in Fieller's interval.
"""

import math
from collections.abc import Callable

import numpy as np

from fedss.analyses.accuracy.two_classes import OUTCOMES, expit, levels, logit
from fedss.analyses.answers import Z95
from fedss.arrays import Matrix, Vector

STEPS = np.geomspace(1e-4, 10, 100)  # from the estimate. A limit past the last counts as none.


def noise_margins(
    table: Matrix, predicted: Vector, slope: float, noise_variance: Callable[[Matrix], Vector]
) -> Vector:
    """From the estimate down to its lower 95% limit, and up to its upper. Each may be infinite."""
    margins = np.full(2, math.inf)
    for at, sign in enumerate((-1, 1)):
        weights = _score_weights(table, logit(predicted), slope + sign * STEPS)
        sds = -sign * np.sum(table * weights, axis=(1, 2)) / np.sqrt(noise_variance(weights))
        margins[at] = np.interp(Z95, np.maximum.accumulate(sds), STEPS, right=math.inf)
    return margins


def _score_weights(table: Matrix, logits: Vector, slopes: Vector) -> Matrix:
    """Each count's, at each of these slopes, with the level fitted again."""
    people, scores = table.sum(axis=0), np.outer(slopes, logits)
    fitted = expit(scores + levels(scores, people, table[1].sum())[:, None])
    information = people.clip(1e-9) * fitted * (1 - fitted)
    centred = logits - (information @ logits / information.sum(axis=1))[:, None]
    weights: Matrix = (OUTCOMES - fitted[:, None]) * centred[:, None]
    return weights
