"""Which way the clipped people pull, as told by those near the bound, who are enough to be seen.

The rim is the part of each score between half the bound and the bound. Where its sum leans along a
term by more than noise would, what is clipped off is taken to lean with it.
"""

from typing import NamedTuple

import numpy as np

from fedss.analyses.regression.lengths import Lengths
from fedss.analyses.regression.sums import Sums
from fedss.analyses.seam import Reading, Request
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import apply

INNER = 0.5  # of the bound: where the rim begins
FEARED = 8.0  # times the fitted excess. A tail that leans is far longer than its curve foretells.
STRAYS = 6.0  # bounds, added to both: where the curve has nobody, the excess is as large as the rim


class Rim(NamedTuple):
    """Its sum and that sum's noise, scaled to stand for what is clipped off."""

    pull: Vector
    noise: float

    def bias(self, along: Matrix) -> Vector:
        """For terms that are read along these rows, in the ball's coordinates."""
        chance = self.noise * np.linalg.norm(along, axis=1)
        return np.asarray(np.sqrt(((along @ self.pull) ** 2 - chance**2).clip(0)))


def rim_request(sums: Sums, bound: float, share: float) -> Request:
    past = 1 - INNER * bound / apply("max", sums.score_length, INNER * bound)
    return Request("rim", sums.scores(past), (1 - INNER) * bound, share)


def read_rim(reading: Reading, lengths: Lengths, bound: float) -> Rim:
    beyond, strays = lengths.excess(bound), STRAYS * bound
    ratio = (FEARED * beyond + strays) / (lengths.excess(INNER * bound) - beyond + strays)
    return Rim(ratio * reading.sums[0], ratio * reading.noise)
