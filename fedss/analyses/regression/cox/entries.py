"""What the life table's noise does to a term, where people enter late.

A term's score is off by the hazard's error, times what the polynomial misses of the term's mean
among those at risk. With entries both can be large: those at risk are a difference of two noised
counts, and a term such as the year of birth can go with time itself.
"""

from dataclasses import replace

import numpy as np

from fedss.analyses.regression.cox.likelihood import Cox
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.matrices import power
from fedss.arrays import Matrix

MISPLACED = 1.0  # events, for each person of the noise on those at risk
MOST_OVER_TIME = 0.2  # of a term's variance. Past it, that error has a very long tail.
SLIGHT = 0.25  # of the sampling variance: so little is let be, as in a very large study
GOES_WITH_TIME = (
    "It seems to go with the time scale itself, as age at entry does with age, and the noise hides "
    "what is its own. Drop the term, or count time from each person's entry."
)


def with_table_noise(cox: Cox, fit: Fit) -> Fit:
    """Each misplaced event is as far off in a term as that term's mean varies over time."""
    curvature, own = fit.curvature, slice(cox.size)
    if not cox.spells.entry:
        return fit

    def explained(extras: list[int]) -> Matrix:
        mixed = curvature[own, extras]
        return mixed @ power(curvature[np.ix_(extras, extras)], -1) @ mixed.T

    by_strata = explained(cox.levels)
    over_time = explained(list(range(cox.size, len(curvature)))) - by_strata
    shares = over_time.diagonal() / (curvature[own, own] - by_strata).diagonal()
    bread = MISPLACED * cox.baseline.risk_sd * power(curvature, -1)[:, own]
    added = bread @ over_time @ bread.T / cox.expected(curvature)
    lost = np.flatnonzero(
        (shares > MOST_OVER_TIME) & (added > SLIGHT * fit.sampling).diagonal()[own]
    )
    reasons = tuple(GOES_WITH_TIME if at in lost else one for at, one in enumerate(fit.reasons))
    return replace(fit, covariance=fit.covariance + added, reasons=reasons)
