"""An allowance for the few people far out in a long-tailed predictor.

The model gives them a very high hazard. If they live on, each outweighs dozens of others in the
pooled fit. They are clipped, and are too few to be seen through the noise.
"""

import math
from dataclasses import replace

import numpy as np

from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.matrices import power

LONG_TAIL = 4.0  # sds from the mean, which a normal column's extremes do not reach
# Such people, and the most events that each is taken to be short of. With no people, a term of
# benchmarks/survival_cox.py was covered 70% of the time; with 6, the intervals doubled.
UNSEEN, MOST_EXPECTED = 3, 6
CHANCE = 0.3  # of the pull on its own term: so much on another is the curvature's noise


def with_outliers(frame: Frame, fit: Fit) -> Fit:
    """The square of their pull on θ is added to its covariance."""
    size, far = frame.design.width, frame.probes[frame.far]
    known = np.array([not reason or at >= size for at, reason in enumerate(fit.reasons)])
    far = far[np.abs(far).max(axis=1) > LONG_TAIL]
    if not (len(far) and known[:size].any()):
        return fit
    hazard = -math.log1p(-frame.reference.event_share)
    expected = np.exp((math.log(hazard) + far @ fit.theta).clip(max=math.log(MOST_EXPECTED)))
    pulls = np.zeros_like(far)
    pulls[:, known] = far[:, known] @ power(fit.curvature[np.ix_(known, known)], -1)
    pulls *= np.abs(pulls) > CHANCE * np.abs(pulls).max(axis=1, keepdims=True)
    pulls *= UNSEEN * float(frame.weights.mean()) * expected[:, None]
    return replace(fit, covariance=fit.covariance + pulls.T @ pulls)
