"""Where a numeric outcome lies. A fit starts at its mean, and clips at about its sd.

The first histogram is cheap, and as a rule enough. But its noise can put a small study's outcome
anywhere in the declared range, and one of its cells can hold all of a narrow outcome.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedss.analyses.accuracy.histogram import Distribution, Histogram
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.seam import Reading, Request
from fedss.formulas.building import once_per_person

CLEAR_SDS = 12  # the people should be this many sd of a cumulative count's noise
MOST_SHARE = 0.6  # of the budget that is left
WORTH = 2  # a look for less noise has at least this many times the last one's budget


class Sight(NamedTuple):
    outcome: Distribution
    people: float
    sd: float  # of the noise on that count
    coarse: bool  # the cell of the median is wider than the outcome's sd


@dataclass(frozen=True)
class Look:
    """One histogram of the outcome. Its cells are finest near `origin`."""

    share: float
    origin: float = 0.0

    def request(self, problem: Problem) -> Request:
        cells = self._histogram(problem).cells(problem.y, once_per_person(1 + 0 * problem.y))
        return Request("outcome", cells, 1, self.share)

    def sight(self, problem: Problem, reading: Reading) -> Sight:
        histogram, (low, high) = self._histogram(problem), problem.range
        sides = np.array([[histogram.origin > low], [True]])  # an empty side is all noise
        reading = Reading(reading.sums * sides, reading.noise)
        middles, shares = histogram.distribution(reading)
        # Two points for each cell, with the variance of values spread evenly over it.
        widths = histogram.widths_at(middles)
        values = middles[:, None] + np.outer(widths, [-1, 1]) / math.sqrt(12)
        found = Distribution(values.ravel().clip(low, high), np.repeat(shares / 2, 2))
        cell = float(histogram.widths_at(np.array([found.median]))[0])
        return Sight(
            found,
            float(histogram.beyond(reading.sums)[:, 0].sum()),
            math.sqrt(sides.sum() * histogram.covariance(reading.noise)[0, 0]),
            coarse=cell > max(found.sd, histogram.rungs[0]),
        )

    def closer(self, sight: Sight, people: float, left: float) -> "Look | None":
        """One with less noise, or with finer cells; or none. `left` is of the budget."""
        most = MOST_SHARE * left
        share = min(self.share * (CLEAR_SDS * sight.sd / max(people, 1)) ** 2, most)
        if share > WORTH * self.share:
            return Look(share, self.origin)
        if sight.sd and sight.coarse and self.share <= most:
            return Look(max(share, self.share), sight.outcome.median)
        return None

    def _histogram(self, problem: Problem) -> Histogram:
        return Histogram.within(*problem.range, self.origin)
