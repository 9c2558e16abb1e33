"""An allowance for what the baseline's polynomial misses.

It shows in how far the coefficients would move without the polynomial's last term. That is next to
nothing, unless a strong term nearly orders the times.
"""

from dataclasses import replace

import numpy as np

from fedss.analyses.regression.cox.likelihood import Cox
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.matrices import power

FURTHER = 0.6  # of that move: what all further terms together may add


def with_truncation(cox: Cox, fit: Fit) -> Fit:
    ends = cox.size + np.cumsum(cox.baseline.terms) - 1
    last = ends[np.array(cox.baseline.terms) > 1]
    if not len(last):
        return fit
    inverse = power(fit.curvature, -1)
    move = FURTHER * inverse[:, last] @ power(inverse[np.ix_(last, last)], -1) @ fit.theta[last]
    return replace(fit, covariance=fit.covariance + np.outer(move, move))
