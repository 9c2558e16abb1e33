"""An allowance for the life table's noise, where people enter late.

A term's score is off by the hazard's error, times what the polynomial misses of the term's mean
among those at risk. With entries both can be large: those at risk are a difference of two noised
counts, and a term such as the year of birth can go with time itself.
"""

from dataclasses import replace

import numpy as np

from fedss.analyses.regression.cox.likelihood import Cox
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.matrices import power

MISPLACED = 1.2  # events, for each person of the noise on those at risk


def with_table_noise(cox: Cox, fit: Fit) -> Fit:
    """Each misplaced event is as far off in a term as that term's mean varies over time."""
    if not (cox.spells.entry and fit.curvature.any()):
        return fit

    def explained(extras: list[int]) -> np.ndarray:
        mixed = fit.curvature[: cox.size, extras]
        return np.asarray(mixed @ power(fit.curvature[np.ix_(extras, extras)], -1) @ mixed.T)

    extras = list(enumerate(cox.extras, cox.size))
    levels = [at for at, extra in extras if extra.level]
    over_time = explained([at for at, _ in extras]) - explained(levels)
    scores = over_time / np.trace(fit.curvature[np.ix_(levels, levels)])
    bread = MISPLACED * cox.baseline.risk_sd * power(fit.curvature, -1)[:, : cox.size]
    return replace(fit, covariance=fit.covariance + bread @ scores @ bread.T)
