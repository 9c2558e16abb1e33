"""The few people far out in a long-tailed predictor, where a model's line has stopped holding.

Noise hides them, and they all pull one way. So their scores are reckoned from the fit: the bound is
widened to hold them while that is cheap, and the intervals allow for the rest.
"""

import numpy as np

from fedss.analyses.regression.ball import completed_rows
from fedss.analyses.regression.frame import Frame
from fedss.arrays import Matrix, Vector

UNSEEN, FURTHER = 3, 2  # so many people pass a far probe, with scores so many times as long
LONGEST = 10  # bounds. An exponential mean gives longer scores, but they would bend the pooled fit.


def far_scores(frame: Frame, theta: Vector, curvature: Matrix, dispersion: float) -> Matrix:
    """One for each end of each numeric predictor."""
    far = completed_rows(frame, frame.moments(curvature), 1)[frame.far]
    residuals = frame.likelihood.far_residuals(theta, far, frame.calm, dispersion)
    return np.asarray(far * residuals[:, None] * frame.weights.mean())


def clipped_off(scores: Matrix, ball: Matrix, bound: float) -> Matrix:
    """What the bound takes from all of the people whom each score stands for."""
    lengths = FURTHER * np.linalg.norm(scores @ ball, axis=1).clip(bound / FURTHER)
    shares = (lengths.clip(max=LONGEST * bound) - bound) / lengths
    return np.asarray(UNSEEN * FURTHER * scores * shares[:, None])
