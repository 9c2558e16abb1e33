"""Whether a numeric prediction's figures could rest on people whom the noise hides.

A model that fits everyone in sight may still fail on the few largest outcomes, and no total shows
it. Past an ordinary tail those few count for little. Past a very long one they can decide R², and
beside a majority who share one value they are all of the outcome's variance.
"""

import math
from collections.abc import Sequence

import numpy as np

from fedss.analyses.accuracy.census import VISIBLE
from fedss.analyses.accuracy.excess import GROUP_SDS
from fedss.analyses.accuracy.histogram import Distribution
from fedss.analyses.accuracy.moments import ONE_SD_BELOW, Moments
from fedss.analyses.answers import Z95
from fedss.arrays import Vector

# The sd over the mean distance from the median. It is 1.25 for a normal, 1.44 for an exponential,
# and 1.9 for a lognormal whose logarithm has an sd of 1. Noise lifts it a little.
LONG_TAIL = 2.25
TOLERANCE = 0.05  # of R², below its interval: the range's very end is a harsh place to put them
LONG_TAIL_NOTE = (
    "The outcome has a very long tail. A few people near the end of its range, whom the noise "
    "would hide, could overturn these figures. Its logarithm, or a narrower range, would help."
)
MARGINS = 3  # likewise for the mean residual, in halves of its interval
FLAT_NOTE = (
    "The noise hides whether the outcome varies at all. A few people far from the rest, whom it "
    "would also hide, could overturn these figures. More people, or a narrower range, would help."
)


def is_long_tailed(groups: Sequence[Moments], parts: Sequence[Distribution]) -> bool:
    """`parts` are the histograms of r and u, for all of the groups together."""
    squares = sum(np.median(x.mass * x.variance) for x in groups)
    mass = sum(np.median(x.mass) for x in groups)
    return bool(squares > mass * (LONG_TAIL * math.hypot(*(x.deviation for x in parts))) ** 2)


def is_overturned(moments: Moments, r2: Sequence[float], people: float, distance: float) -> bool:
    """By so many more people, this far from the mean, of whom the model explains nothing.

    `r2` is the estimate and its limits, if it has any.
    """
    if not r2:
        return True
    squares = max(float(np.median(moments.mass * moments.variance)), 0)
    return r2[0] * squares / (squares + people * distance**2) < r2[1] - TOLERANCE


def is_flat(groups: Sequence[Moments]) -> bool:
    """Whether, for all that the sums show, everyone in sight may have the same outcome.

    A group that the histogram missed adds to the variance, so that must stand out by as much more.
    """
    varies = _stands_out([x.mass * x.variance for x in groups], VISIBLE + GROUP_SDS)
    follows = _stands_out([x.mass * (x.uu + x.ru) for x in groups], Z95)
    return not (varies or follows)


def is_displaced(moments: Moments, people: float, distance: float) -> bool:
    """Whether so many people, this far off, would move the mean residual far past its interval."""
    low, high = np.quantile(moments.r, [0.025, 0.975])
    return bool(people * distance > MARGINS * np.median(moments.mass) * (high - low) / 2)


def _stands_out(draws: Sequence[Vector], sds: float) -> bool:
    """Whether the sum of the groups' figures is this many sd above zero."""
    low, middle = np.quantile(draws, [ONE_SD_BELOW, 0.5], axis=1)
    return bool(middle.sum() > sds * np.linalg.norm(middle - low))
