"""How long people's scores or curvatures are, and so where to clip them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.analyses.seam import Reading
from fedss.analyses.tails import Ladder
from fedss.arrays import Vector

SEEN = 3.5  # a count is believed from this many times the noise of one cell
APART = 4  # the tail's index comes from two counts, one this many times the other
HEAVIEST, USUAL, LIGHTEST = 1.5, 4.0, 12.0  # indices of a Pareto tail
FREE = 0.3  # noise of this share of another error widens it by 4%, so a bound may be that wide


@dataclass(frozen=True, eq=False)
class Lengths:
    """The people `beyond` each length. Where noise hides them, a Pareto tail goes on."""

    lengths: Vector
    beyond: Vector

    @classmethod
    def read(cls, ladder: Ladder, reading: Reading, people: float, one_event: float = 0) -> Self:
        """Lengths below `one_event` are those of people without one, and tell nothing of a tail."""
        rungs, counts = ladder.rungs, ladder.beyond(reading.sums).clip(max=people)
        few = min(max(SEEN * reading.noise, 10), people / (1.5 * APART))
        last = ladder.bound(reading.sums, few)
        inner = max(ladder.bound(reading.sums, APART * few), one_event)
        many = float(np.interp(math.log(inner), np.log(rungs), counts))
        index = USUAL
        if inner < last and many > 1.5 * few:
            index = min(max(math.log(many / few) / math.log(last / inner), HEAVIEST), LIGHTEST)
        lengths = np.geomspace(rungs[0], 64 * last, 200)
        seen = np.interp(np.log(lengths), np.log(rungs), counts)
        return cls(lengths, np.where(lengths < last, seen, few * (lengths / last) ** -index))

    def total(self, exponent: int, bound: float = math.inf) -> float:
        """Σ min(length, bound) ^ exponent."""
        steps = np.diff(self.lengths.clip(max=bound) ** exponent)
        return float(steps @ (self.beyond[1:] + self.beyond[:-1]) / 2) + 1e-100

    def bound(self, noise: float, other_error: float, bias: float) -> float:
        """The least at which all that is clipped off is at most `bias` times a sum's whole error.

        That is its noise, which is `noise` times the bound, and the `other_error` together.
        """
        pieces = np.diff(self.lengths) * (self.beyond[1:] + self.beyond[:-1]) / 2
        excess = np.append(pieces[::-1].cumsum()[::-1], 0)
        allowed = bias * np.hypot(noise * self.lengths, other_error)
        least = np.interp(0, allowed - excess, self.lengths)
        return max(float(least), FREE * other_error / noise)
