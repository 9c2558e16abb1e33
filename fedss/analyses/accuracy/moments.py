"""From the moments of a numeric prediction to its measures.

r is the residual, and u the prediction less a centre.
"""

from typing import NamedTuple

import numpy as np

from fedss.arrays import Vector

MEASURES = ("r2", "observed_over_expected", "slope")
SHIFT_SD = 0.2  # of the residuals' sd: the prior on how far clipping moves a fitted level
UNSEEN = 3  # that sd is taken as at most this many times the one in sight: noise can feign a tail
ONE_SD_BELOW = 0.16  # the quantile
STRETCH_SD = 0.3  # the prior on how far a fitted model's slope is from what its level implies
# A ratio is given if this share of the draws of its denominator are positive. A variance must be,
# so R² may set aside more draws than the others.
POSITIVE = {"r2": 0.75, "observed_over_expected": 0.975, "slope": 0.975}


class Moments(NamedTuple):
    """Each is a vector of draws, over noise, sampling and the tails."""

    mass: Vector
    r: Vector  # means
    u: Vector
    rr: Vector  # variances, and the covariance
    uu: Vector
    ru: Vector

    @property
    def variance(self) -> Vector:
        """The outcome's."""
        return self.rr + self.uu + 2 * self.ru

    def corrected(self, shift: float, stretch: float) -> "Moments":
        """Those of the prediction plus shift + stretch × u."""
        moved, ru = shift + stretch * self.u, self.ru - stretch * self.uu
        rr, factor = self.rr - stretch * (self.ru + ru), 1 + stretch
        return Moments(
            self.mass, self.r - moved, self.u + moved, rr, factor**2 * self.uu, factor * ru
        )

    def correction(
        self, centre: float, low: float, high: float, seen: float, *, trusted: bool
    ) -> tuple[float, float]:
        """The shift and stretch that calibrate a fitted model of an outcome in this range.

        Clipping pulls a skewed outcome's predictions towards the nearer end, in proportion.
        A `trusted` level moves only as far as the evidence carries it. `seen` is the sd of the
        residuals that the noise does not hide.
        """
        r, u, spread = (float(np.median(x)) for x in (self.r, self.u, self.uu))
        if trusted:
            likely = SHIFT_SD**2 * min(float(np.median(np.abs(self.rr))), (UNSEEN * seen) ** 2)
            # A long tail's draws go far up, which is no reason to doubt that there is a tail.
            doubt = (abs(r) - float(np.quantile(self.r * np.sign(r), ONE_SD_BELOW))) ** 2
            r *= likely / (likely + doubt + 1e-300)
        prior = abs(r) / max(abs(centre + u - (low if r > 0 else high)), abs(r), 1e-300)
        spread, doubt = max(spread, 0), float(np.var(self.ru - prior * self.uu))
        gap = float(np.median(self.ru)) - prior * spread
        stretch = max(prior + gap * spread / (spread**2 + doubt / STRETCH_SD**2 + 1e-300), -1)
        return r - stretch * u, stretch

    def measure(self, name: str, centre: float, *, noisy: bool) -> list[float]:
        """Its estimate and 95% limits; or nothing."""
        variance, expected = self.variance, centre + self.u
        above, below, rounding = {
            "r2": (variance - self.rr.clip(0) - self.r**2, variance, self.rr + self.r**2),
            "observed_over_expected": (expected + self.r, expected, self.u),
            "slope": (self.uu + self.ru, self.uu, self.u**2),
        }[name]
        possible = (self.mass > 1e-9) & (below > 1e-9 * np.abs(rounding))
        if possible.mean() < POSITIVE[name] if noisy else not possible[0]:
            return []
        ratios = above[possible] / below[possible]
        values = [np.median(ratios) if noisy else ratios[0], *np.quantile(ratios, [0.025, 0.975])]
        return [min(float(value), 1 if name == "r2" else np.inf) for value in values]
