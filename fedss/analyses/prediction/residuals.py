"""A row's term in the statistic d: its residual, clipped and weighted so that it has a bound."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedss.analyses.accuracy.census import VISIBLE, Census
from fedss.analyses.accuracy.histogram import Distribution
from fedss.analyses.seam import Reading, Readings
from fedss.formulas.building import Expression

CLIPS = np.geomspace(0.5, 30, 40)  # tried, in sd of the outcome
EXACT_CLIP = 1000  # sd, without noise: it clips nobody, and the sums still round finely
LASTING_BIAS = 0.5  # of clipping's squared bias: the rest is level and slope, which are corrected
TIGHTEST = 0.5  # the loss over the clip's square: that of normal residuals clipped at their sd
CLIPPED_POWER = 1.7  # that ratio to this power is about the share of normal residuals clipped
LOSS_SD = 0.3  # how far the loss may have moved in a round, relatively
FASTEST_FALL = 0.15  # of the loss in a round, under noise


@dataclass(frozen=True)
class Huber:
    """Residuals count up to `clip`. It follows their size, so that the share within it stays."""

    clip: float
    loss: float  # the mean square of the clipped residuals
    within: float  # the share that are not clipped

    @classmethod
    def exact(cls, outcome: Distribution, width: float) -> Self:
        return cls(min(EXACT_CLIP * outcome.sd, width) or width, outcome.sd**2 or width**2, 1)

    @classmethod
    def of(cls, outcome: Distribution, width: float, sampling: float, noise: float) -> Self:
        """With the least expected error. A model's is `sampling` × loss + `noise` × clip²."""
        clips, gaps = CLIPS[:, None] * (outcome.sd or 1e-6 * width), outcome.values - outcome.mean
        clipped, within = gaps.clip(-clips, clips), (np.abs(gaps) < clips) @ outcome.shares
        losses, biases, clips = clipped**2 @ outcome.shares, clipped @ outcome.shares, clips[:, 0]
        errors = sampling * losses + noise * clips**2 + LASTING_BIAS * biases**2
        best = np.argmin(errors / (within**2 + 1e-300))
        return cls(clips[best], losses[best] or clips[best] ** 2 / 2, within[best])

    def term(self, residual: Expression) -> Expression:
        """From −1 to 1."""
        return (residual / self.clip).clip(-1, 1)

    def measured(self, reading: Reading, mass: float) -> Self:
        found, noise = (x * self.clip**2 / mass for x in (reading.sums.item(), reading.noise))
        moved = (found - self.loss) / (1 + (noise / (LOSS_SD * self.loss)) ** 2)
        loss = max(self.loss + moved, self.loss * (FASTEST_FALL if noise else 1e-9))
        clipped = min(loss / self.clip**2, (1 + TIGHTEST) / 2) ** CLIPPED_POWER
        return replace(self, loss=loss, within=1 - clipped if noise else 1)

    def following(self, before: "Huber") -> Self:
        """With the clip for the next round."""
        clip = max(self.clip * math.sqrt(self.loss / before.loss), math.sqrt(self.loss / TIGHTEST))
        return replace(self, clip=clip)


def design_effect(census: Census, readings: Readings) -> float:
    """The variance of a sum of terms, over what independent rows of weight 1 would give.

    Where it is not measured, or the noise hides it, a person's rows are taken to be all alike.
    """
    alike = census.square / census.mass
    if "meat" not in readings:
        return alike
    meat, loss = (max(readings[name].sums.item(), 0) for name in ("meat", "loss"))
    doubt = VISIBLE * readings["meat"].noise + 1e-9
    return (meat + doubt * alike) / (loss + doubt)
