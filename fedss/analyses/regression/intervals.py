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
from fedss.analyses.regression.rim import Rim
from fedss.analyses.regression.steps import (
    Score,
    alike,
    pooled_score,
    prior_precision,
    solved,
    unfinished,
)
from fedss.arrays import Matrix, Vector
from fedss.privacy.clipping import DIRECTION_BITS

# A term has no estimate past these relative errors of its own curvature: as it was measured, and
# as it changes over the term's own noise. For a rare level, they are noise / people and / events.
MOST_DOUBT, MOST_BENDING = 0.7, 0.5
MOST_AIDED = 0.45  # the same, for all rounds and the guess together
FLOORED = 0.92  # of the doubt that a term has where its curvature rests on the floor alone
BENT, MOST_BENT = 0.48, 3.0
# A variance with the relative error c needs an interval 1 + 0.6 c² times as wide, as Student's is.
STUDENT = 0.6
ALIGNMENT = 0.6  # of what is clipped off with a term, for each row's length that its probes reach
ROUNDED = 2.0**-DIRECTION_BITS / 2  # of a design row, at a site
PRIOR_SD = 3.0
# A term is given only if its curvature seems large enough, and then its steps tend to fall short.
SHORTFALL = 3  # of the last step, for each unit of that curvature's relative error
MOST_SHRINKAGE = 0.2  # of a term's last step, that the prior may take away


class LastRound(NamedTuple):
    theta: Vector
    ball: Matrix
    error: Matrix  # of its curvature alone, which owes nothing to a guess
    excess: float  # the length clipped off all scores together
    rim: Rim | None
    unseen: Matrix  # what may be clipped off those far out in each predictor


def concluded(
    frame: Frame, last: LastRound, curvature: Belief, scores: Sequence[Score], meat: Belief
) -> Fit:
    theta, error, correction = _last_step(frame, last.theta, curvature, scores)
    # A guess never narrows an interval.
    transport = frame.transport(curvature.mean, last.theta, theta, most=1)
    there, to_reported = transport @ curvature.mean @ transport.T, frame.to_reported
    prior, weight = prior_precision(frame, there, PRIOR_SD), power(error, -1)
    noisy = power(there @ weight @ there + prior, -1)
    bread = noisy @ there @ weight  # the inverse curvature, but where the prior holds a term
    sampling, along = bread @ meat.mean @ bread.T, to_reported @ bread
    variances = squares(to_reported, sampling + noisy)

    shrinkage = squares(to_reported, noisy) / squares(to_reported, power(prior, -1))
    doubt, unaided = (
        math.sqrt(2) * squares(along, one) / squares(along, curvature.mean)
        for one in (curvature.error, last.error)
    )
    errors = to_reported @ noisy / np.sqrt(squares(to_reported, noisy))[:, None]
    bending = _bending(frame, theta, errors) * (1 + doubt)
    floored = min(FLOORED * math.sqrt(2) / least_curvature(frame), MOST_AIDED)
    known = (shrinkage < MOST_SHRINKAGE) & (bending < MOST_BENDING)
    known &= (unaided < MOST_DOUBT) & (doubt < floored)

    uncertain = (2 * doubt) ** 2 + 2 * (squares(along, meat.error) / variances) ** 2
    bias = np.hypot(_clipping_bias(frame, last, there, along), to_reported @ correction / 2)
    bias = np.hypot(bias, np.linalg.norm(along @ last.unseen.T, axis=1))
    bias = np.hypot(bias, _rounding_bias(frame, theta, there))
    step = theta - last.theta
    wrong = np.hypot(SHORTFALL * doubt, unfinished(step, curvature.mean, scores))
    bias = np.hypot(bias, wrong * (to_reported @ step))
    widening = np.sqrt(1 + bias**2 / variances)
    widening *= (1 + STUDENT * uncertain) / (1 - shrinkage)
    # With m events and noise s, a Wald interval for log m reaches m − 2s only if it is this wide.
    widening /= np.maximum(1 - (bending / BENT) ** 2, 1 / MOST_BENT)
    stretch = np.linalg.solve(to_reported, np.where(known, widening, 1)[:, None] * to_reported)
    covariance = stretch @ (sampling + noisy) @ stretch.T
    reasons = tuple("" if one else fit.TOO_NOISY for one in known)
    return Fit(frame.census, theta, covariance, sampling, there, reasons)


def least_curvature(frame: Frame) -> float:
    """In units of its error. Noise alone moves the least of p eigenvalues by a multiple of √p."""
    return 1 + 0.6 * math.sqrt(frame.size)


def _last_step(
    frame: Frame, theta: Vector, curvature: Belief, scores: Sequence[Score]
) -> tuple[Vector, Matrix, Vector]:
    """Where the score is zero; the covariance of that score's error; and how much of the step is
    owed to the foretold change of the curvature, which may be wrong.

    A wide prior about the last θ keeps a term that the noise hides from dragging the others.
    """
    step, like = np.zeros(frame.size), alike(scores)
    for _ in range(2):  # the error depends on where the step ends
        score, error = pooled_score(frame, theta, curvature, like, theta + step)
        step = solved(frame, theta, curvature.mean, score, error, theta, PRIOR_SD)[0]
    plain = solved(frame, theta, curvature.mean, score, error, theta, PRIOR_SD, corrections=0)[0]
    return theta + step, error, step - plain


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


def _rounding_bias(frame: Frame, theta: Vector, curvature: Matrix) -> Vector:
    """Sites round each design row. That shows where the terms give the outcome almost exactly."""
    spread = (frame.reference.x @ theta[: frame.design.width]).std()
    per_unit = np.sqrt(squares(frame.to_reported, power(frame.moments(curvature), -1)))
    return np.asarray(ROUNDED * spread * per_unit)


def _clipping_bias(frame: Frame, last: LastRound, curvature: Matrix, along: Matrix) -> Vector:
    """What clipping may cost each term. The clipped gather in rare levels and in long tails."""
    moments = frame.moments(curvature)
    in_ball = along @ np.linalg.inv(last.ball)
    lengths = np.linalg.norm(in_ball, axis=1)
    reach = np.abs(along @ completed_probes(frame, moments, 1).T).max(axis=1) / lengths
    typical = math.sqrt(np.trace(last.ball @ moments @ last.ball))
    likely = ALIGNMENT * np.maximum(reach / typical, 0.5) * last.excess * lengths
    return np.asarray(np.hypot(likely, last.rim.bias(in_ball) if last.rim else 0))
