"""The shape of the clipping ball. Scores are multiplied by this matrix before they are clipped.

Noise is the same in every direction of the ball, so its shape decides which terms pay.
"""

import numpy as np

from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.matrices import power, squares, symmetric
from fedss.arrays import Matrix, Vector

UNWANTED = 0.15  # what any direction weighs, beside a term's 1, so that none is left unmeasured
FAR_OUT = 0.75  # of a column's extremes, which few reach: so far the ball must hold
ROOM = 4.0  # a probe's square may pass a typical row's by that of this many directions
SWEEPS = 3
LEAST_MOMENT = 2e-5  # stretching a flatter direction would only magnify a site's rounding


def ball_for(frame: Frame, curvature: Matrix, wanted: Vector) -> Matrix:
    """`wanted` weighs each parameter's variance. A typical row has a length of about 1."""
    moments = frame.widened(frame.moments(curvature)) + LEAST_MOMENT * np.eye(frame.size)
    inverse = _holding(_least_variance(moments, frame.to_reported, wanted), frame, moments)
    return power(inverse / np.sum(inverse * moments), 0.5)


def _least_variance(moments: Matrix, to_reported: Matrix, wanted: Vector) -> Matrix:
    """The ball's square that minimises Σ wanted × noise variance / sampling variance.

    For whitened rows and a fixed mean square length, it is the root of Σ wanted a aᵀ, where a is
    the unit vector along which a term is read.
    """
    inward = power(moments, -0.5)
    along = to_reported @ inward
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    weight = (along.T * wanted) @ along + UNWANTED * wanted.mean() * np.eye(len(moments))
    return symmetric(inward @ power(weight, 0.5) @ inward)


def _holding(inverse: Matrix, frame: Frame, moments: Matrix) -> Matrix:
    """Shrunk just enough that no probe sticks out.

    Whitening alone makes the rows of a rare level long. They would all be clipped, which biases its
    term, and shrinks its measured curvature further in each round.
    """
    spread = inverse @ moments
    typical = np.trace(spread)
    limit = typical + ROOM * np.sum(spread * spread.T) / typical
    probes = completed_probes(frame, moments, FAR_OUT)
    probes = probes[squares(probes, inverse) > limit]
    ridges = np.zeros(len(probes))
    for at in [*range(len(probes))] * SWEEPS:
        pulled = inverse @ probes[at]
        square = probes[at] @ pulled
        change = max(1 / limit - 1 / square, -ridges[at])
        inverse = inverse - np.outer(pulled, pulled) * change / (1 + change * square)
        ridges[at] += change
    return inverse


def completed_probes(frame: Frame, moments: Matrix, far_out: float) -> Matrix:
    """The scores that the ball must hold."""
    return frame.likelihood.held(completed_rows(frame, moments, far_out), moments)


def completed_rows(frame: Frame, moments: Matrix, far_out: float) -> Matrix:
    """Someone far out in one column is also out in those that go with it."""
    probes, mean = frame.probes.copy(), frame.probes[0]
    for at in np.flatnonzero(frame.far):
        own = np.flatnonzero(frame.moved[at] | (np.abs(mean[: frame.design.width]) == 1))
        expected = moments[:, own] @ power(moments[np.ix_(own, own)], -1) @ probes[at, own]
        probes[at] = mean + far_out * (expected - mean)
    return probes
