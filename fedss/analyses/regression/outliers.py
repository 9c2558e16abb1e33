"""The few people far out in a long-tailed predictor, where a model's line has stopped holding.

Noise hides them, and they all pull one way. So their scores are reckoned from the fit: the bound is
widened to hold them while that is cheap, and the intervals allow for the rest.
"""

import numpy as np

from fedss.analyses.regression.ball import completed_probes
from fedss.analyses.regression.frame import Frame
from fedss.arrays import Matrix, Vector

UNSEEN = 6  # such people for each predictor: 3 pass its far probe, by about as much again
LONGEST = (
    10  # bounds. An exponential mean has longer scores, which would not outlast the pooled fit
)


def far_scores(frame: Frame, theta: Vector, curvature: Matrix, dispersion: float) -> Matrix:
    """One for each end of each numeric predictor."""
    far = completed_probes(frame, frame.moments(curvature), 1)[frame.far]
    residuals = frame.likelihood.far_residuals(theta, far, frame.calm, dispersion)
    return np.asarray(far * residuals[:, None] * frame.weights.mean())


def clipped_off(scores: Matrix, ball: Matrix, bound: float) -> Matrix:
    """What the bound takes from all of the people whom each score stands for."""
    lengths = np.linalg.norm(scores @ ball, axis=1).clip(bound)
    return np.asarray(
        UNSEEN * scores * ((lengths.clip(max=LONGEST * bound) - bound) / lengths)[:, None]
    )
