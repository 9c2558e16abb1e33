"""The last step, and a covariance that allows for all that is uncertain in it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedss.analyses.regression import fit
from fedss.analyses.regression.ball import completed_probes
from fedss.analyses.regression.belief import Belief
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.matrices import power, squares
from fedss.analyses.regression.steps import Score, pooled_score, prior_precision, solved
from fedss.arrays import Matrix, Vector

# A term has no estimate past these relative errors of its own curvature: as it was measured, and
# as it changes over the term's own noise. For a rare level, they are noise / people and / events.
MOST_DOUBT, MOST_BENDING = 0.7, 0.5
FLOORED = 0.8  # of the doubt that a term has where its curvature rests on the floor alone
BENT, MOST_BENT = 0.42, 3.0  # see `_for_bending`
# A variance with the relative error c needs an interval 1 + 0.6 c² times as wide, as Student's is.
STUDENT = 0.6
ALIGNMENT = 0.6  # of what is clipped off with a term, for each row's length that its probes reach
PRIOR_SD = 3.0
MOST_SHRINKAGE = 0.25  # of a term's noise variance, that the prior may take away


class LastRound(NamedTuple):
    theta: Vector
    ball: Matrix
    error: Matrix  # of its curvature alone, which owes nothing to a guess
    excess: float  # the length clipped off all scores together


def concluded(
    frame: Frame, last: LastRound, curvature: Belief, scores: Sequence[Score], meat: Belief
) -> Fit:
    theta, noise = _last_step(frame, last.theta, curvature, scores)
    transport = frame.transport(last.theta, theta)
    there = transport @ curvature.mean @ transport.T
    bread, to_reported = power(there, -1), frame.to_reported
    sampling, noisy = bread @ meat.mean @ bread, bread @ noise @ bread
    along = to_reported @ bread  # a term's error is this row times the score's
    variances = squares(to_reported, sampling + noisy)

    doubt, unaided = (
        math.sqrt(2) * squares(along, error) / squares(along, curvature.mean)
        for error in (curvature.error, last.error)
    )
    held = power(power(noisy, -1) + prior_precision(frame, there, PRIOR_SD), -1)
    bending = _bending(
        frame, theta, to_reported @ held / np.sqrt(squares(to_reported, sampling + held))[:, None]
    )
    free = squares(to_reported, held) > (1 - MOST_SHRINKAGE) * squares(to_reported, noisy)
    bending *= 1 + doubt
    measured = (unaided < MOST_DOUBT) & (doubt < FLOORED * math.sqrt(2) / least_curvature(frame))
    hidden = ~(free & measured & (bending < MOST_BENDING))
    uncertain = (2 * doubt) ** 2 + 2 * (squares(along, meat.error) / variances) ** 2
    widening = np.sqrt(1 + _clipping_bias(frame, last, there, along) ** 2 / variances)
    widening *= (1 + STUDENT * uncertain) / np.maximum(1 - (bending / BENT) ** 2, 1 / MOST_BENT)
    stretch = np.linalg.solve(to_reported, np.where(hidden, 1, widening)[:, None] * to_reported)
    covariance = stretch @ (sampling + noisy) @ stretch.T
    reasons = tuple(fit.TOO_NOISY * bool(lost) for lost in hidden)
    return Fit(frame.census, theta, covariance, sampling, there, reasons)


def least_curvature(frame: Frame) -> float:
    """In units of its error. Noise alone moves the least of p eigenvalues by a multiple of √p."""
    return 1 + 0.6 * math.sqrt(frame.size)


def _last_step(
    frame: Frame, theta: Vector, curvature: Belief, scores: Sequence[Score]
) -> tuple[Vector, Matrix]:
    """Where the score is zero, and the covariance of that score's error.

    A wide prior about the last θ keeps a term that the noise hides from dragging the others.
    """
    step = np.zeros(frame.size)
    for _ in range(2):  # the error depends on where the step ends
        score, error = pooled_score(frame, theta, curvature, scores, theta + step)
        step = solved(frame, theta, curvature.mean, score, error, theta, PRIOR_SD)[0]
    return theta + step, error


def _bending(frame: Frame, theta: Vector, errors: Matrix) -> Vector:
    """How much each term's curvature changes over its own noise. A Wald interval assumes none."""
    if frame.likelihood.quadratic:
        return np.zeros(frame.size)
    here = frame.foretold(theta)
    along = frame.to_reported @ power(here, -1)
    up, down = (
        np.array(
            [a @ frame.foretold(theta + side * e) @ a for a, e in zip(along, errors, strict=True)]
        )
        for side in (1, -1)
    )
    return np.asarray(np.abs(np.log(up / down)) / 2)


def _clipping_bias(frame: Frame, last: LastRound, curvature: Matrix, along: Matrix) -> Vector:
    """What clipping may cost each term. The clipped gather in rare levels and in long tails."""
    moments = frame.moments(curvature)
    lengths = np.linalg.norm(along @ np.linalg.inv(last.ball), axis=1)
    reach = np.abs(along @ completed_probes(frame, moments, 1).T).max(axis=1) / lengths
    typical = math.sqrt(np.trace(last.ball @ moments @ last.ball))
    return np.asarray(ALIGNMENT * np.maximum(reach / typical, 0.5) * last.excess * lengths)
