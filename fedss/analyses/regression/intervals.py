"""The last step, and a covariance that allows for all that is uncertain in it."""

from collections.abc import Sequence

import numpy as np

from fedss.analyses.regression import fit
from fedss.analyses.regression.belief import Belief
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.matrices import power, squares
from fedss.analyses.regression.steps import Score, pooled_score
from fedss.arrays import Matrix, Vector

MOST_DOUBT = 0.45  # the relative error of a term's own curvature, past which it has no estimate
WIDENING = 1.5


def concluded(
    frame: Frame,
    theta: Vector,
    curvature: Belief,
    measured: Belief,
    scores: Sequence[Score],
    meat: Belief,
) -> Fit:
    """`measured` is the last round's curvature alone, which owes nothing to a guess."""
    bread = power(curvature.mean, -1)
    step = bread @ pooled_score(frame, theta, curvature, scores, theta)[0]
    score, noise = pooled_score(frame, theta, curvature, scores, theta + step)
    step = bread @ score
    sampling, noisy = bread @ meat.mean @ bread, bread @ noise @ bread
    along = frame.to_reported @ bread  # each term is this row times the score
    variances = squares(frame.to_reported, sampling + noisy)

    own = squares(along, curvature.mean)
    doubt = np.sqrt(2) * squares(along, measured.error) / own
    bent = _bending(frame, theta, step, frame.to_reported @ noisy / np.sqrt(variances)[:, None])
    meat_doubt = np.sqrt(2) * squares(along, meat.error) / variances
    widening = 1 + WIDENING * (doubt**2 + bent**2) + 0.6 * meat_doubt**2
    hidden = ~(np.hypot(doubt, bent / 1.5) < MOST_DOUBT)
    stretch = np.linalg.solve(
        frame.to_reported, np.where(hidden, 1, widening)[:, None] * frame.to_reported
    )
    covariance = stretch @ (sampling + noisy) @ stretch.T
    reasons = tuple(fit.TOO_NOISY * bool(lost) for lost in hidden)
    return Fit(frame.census, theta + step, covariance, sampling, curvature.mean, reasons)


def _bending(frame: Frame, theta: Vector, step: Vector, errors: Matrix) -> Vector:
    """How much each term's curvature changes over its own noise, and over half of the last step.

    The step and the interval both take it as constant. For a level with few events, it is not.
    """
    if frame.likelihood.quadratic:
        return np.zeros(frame.size)
    here = frame.guess(theta)
    along = frame.to_reported @ power(here, -1)
    base = squares(along, here)
    stepped = squares(along, frame.guess(theta + step / 2)) / base
    shaken = [
        row @ frame.guess(theta + error) @ row for row, error in zip(along, errors, strict=True)
    ]
    return np.asarray(np.hypot(np.log(stepped), np.log(shaken / base)))
