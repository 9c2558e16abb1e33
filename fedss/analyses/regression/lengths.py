"""How long people's scores or curvatures are, and so where to clip them.

A bound should clip a few dozen people, and noise hides so few. So a curve is fitted to the counts
that can be seen, and followed outwards: some power λ of the length is taken to have a normal tail.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from fedss.analyses.regression.matrices import squares
from fedss.analyses.seam import Reading
from fedss.analyses.tails import Ladder
from fedss.arrays import Matrix, Vector

SEEN = 4.0  # a count is clear from this many times the noise of one cell
MISFIT = 0.05  # of that count, that the curve may be off by. It may be far more off in the bulk.
# Real tails are near lognormal, and heavier where the declared range leaves room far beyond them.
HEADROOMS, POWERS, POWER_SD = (1, 4, 30), (0.3, 0.08, -0.3), 0.15
LEVERAGE = 3  # nobody is taken to be longer than this many ceilings
SLOPE, LOG_SLOPE_SD = 0.4, 0.5
# The curves: the logarithm of the length that the clear count passes, less its first reading; that
# logarithm's slope against the normal score; and λ, which is 0 for a lognormal tail.
_SHIFT, _SLOPE, _POWER = (
    grid.reshape(-1, 1)
    for grid in np.meshgrid(
        np.linspace(-0.7, 0.7, 21), np.geomspace(0.08, 2, 16), [-0.6, -0.35, -0.1, 0.15, 0.4]
    )
)
_SCORES = np.linspace(-5, 9, 141)
_LOG_TAIL = np.log([math.erfc(z / math.sqrt(2)) / 2 for z in _SCORES])


@dataclass(frozen=True, eq=False)
class Lengths:
    """The people `beyond` each length."""

    lengths: Vector
    beyond: Vector

    @classmethod
    def read(
        cls,
        ladder: Ladder,
        reading: Reading,
        people: float,
        one_event: float = 0,
        ceiling: float = 0,
    ) -> Self:
        """Lengths below `one_event` are those of people without one, and tell nothing of a tail.

        `ceiling` is the length of a typical row with the most extreme outcome that it may have.
        """
        rungs, (raw, covariance) = ladder.rungs, ladder.unsmoothed(*reading)
        counts = ladder.beyond(reading.sums).clip(max=people)
        clear = min(max(SEEN * reading.noise, 20), people / 4)
        anchor = max(ladder.bound(reading.sums, clear), min(one_event, rungs[-1]))
        if anchor == one_event:
            clear = max(float(np.interp(anchor, rungs, counts)), min(reading.noise, clear))
        score = NormalDist().inv_cdf(1 - max(min(clear / people, 0.4), 1e-12))

        used = (rungs >= min(one_event, rungs[-1])) & (counts <= max(0.6 * people, counts[-1]))
        errors = covariance[np.ix_(used, used)]
        errors += np.diag((MISFIT * counts[used] * (1 + counts[used] / clear) ** 0.8) ** 2 + 1)
        gaps = people * np.exp(_log_shares(rungs[used] / anchor, score)) - raw[used]
        power = np.interp(math.log(max(ceiling / anchor, 1)), np.log(HEADROOMS), POWERS)
        prior = (np.log(_SLOPE / SLOPE) / LOG_SLOPE_SD) ** 2 + ((_POWER - power) / POWER_SD) ** 2
        fit = -(prior.ravel() + squares(gaps, np.linalg.inv(errors).astype(float))) / 2
        weights = np.exp(fit - fit.max())
        likely = weights > 0.01

        lengths = np.geomspace(rungs[0], np.clip(LEVERAGE * ceiling, 8 * anchor, 256 * anchor), 200)
        shares = np.exp(_log_shares(lengths / anchor, score, likely))
        fitted = people * np.average(shares, axis=0, weights=weights[likely])
        seen = np.interp(np.log(lengths), np.log(rungs), counts)
        return cls(lengths, np.where(lengths < anchor / 1.5, seen, fitted))

    def total(self, exponent: int, bound: float = math.inf) -> float:
        """Σ min(length, bound) ^ exponent."""
        steps = np.diff(self.lengths.clip(max=bound) ** exponent)
        return float(steps @ (self.beyond[1:] + self.beyond[:-1]) / 2) + 1e-100

    def passed_by(self, people: float) -> float:
        return float(self.lengths[np.argmax(self.beyond <= people)])

    def excess(self, bound: float) -> float:
        """Σ of what is clipped off."""
        return self.total(1) - self.total(1, bound)

    def bound(self, noise: float, alignment: float) -> float:
        """The one that minimises (noise × bound)² + (alignment × excess)²."""
        pieces = np.diff(self.lengths) * (self.beyond[1:] + self.beyond[:-1]) / 2
        excess = np.append(pieces[::-1].cumsum()[::-1], 0)
        return float(self.lengths[np.argmin(np.hypot(noise * self.lengths, alignment * excess))])


def _log_shares(lengths: Vector, score: float, curves: np.ndarray | slice = slice(None)) -> Matrix:
    """For each curve, the logarithm of the share of people beyond each length."""
    shift, slope, power = _SHIFT[curves], _SLOPE[curves], _POWER[curves]
    scores = score + np.expm1(power * (np.log(lengths) - shift)) / (power * slope)
    return np.asarray(np.interp(scores, _SCORES, _LOG_TAIL))
