"""From noisy scores, measured at several θ, to a step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.regression.belief import Belief
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.matrices import power, symmetric
from fedss.arrays import Matrix, Vector

PRIOR_SD = 2.0  # of an effect on the linear predictor, in units. It steers steps, never estimates.
SETTLING, LEAST_SD = 0.5, 0.2  # a second prior, about the last θ, narrows so in each round, to this
CAUTION = 1.5  # of its errors are added to the curvature of a step: too little would overshoot
SHORT_STEP, LONGEST_STEP = 0.5, 2.5
UNFINISHED = 0.6  # of a last step that is as long as the one before: so much may be wrong
NOISE_SDS = 2.0  # a step within so many may be noise alone
ALIKE = 0.75  # a score clipped at less than this share of the last bound estimates something else
CORRECTIONS = 2  # of a step, for the curvature's change along it
CARRYING_ERROR = 0.2  # of the correction for the curvature's change along the way


@dataclass(frozen=True, eq=False)
class Score:
    theta: Vector
    total: Vector
    noise: Matrix  # its covariance
    bound: float


def alike(scores: Sequence[Score]) -> list[Score]:
    """Those that estimate what the last one does."""
    return [one for one in scores if one.bound >= ALIKE * scores[-1].bound]


def pooled_score(
    frame: Frame, theta: Vector, curvature: Belief, scores: Sequence[Score], at: Vector
) -> tuple[Vector, Matrix]:
    """The score at `theta`, and its error's covariance as it bears on an estimate `at`.

    Each is carried along the curvature, and is worth less the further it comes.
    """
    totals, errors = [], []
    for one in scores:
        gap = theta - one.theta
        halfway = frame.transport(curvature.mean, theta, theta - gap / 2)
        carried = halfway @ curvature.mean @ halfway.T @ gap
        bend = CARRYING_ERROR * (carried - curvature.mean @ gap)
        totals.append(one.total - carried)
        errors.append(one.noise + np.outer(bend, bend))
    gaps = np.array([at - one.theta for one in scores])
    pulled = gaps @ curvature.error
    # One curvature carries them all, so these errors are correlated, and cancel where the gaps do.
    carrying = np.einsum("kl,ij->klij", pulled @ gaps.T, curvature.error)
    carrying += np.einsum("li,kj->klij", pulled, pulled)
    carrying[np.diag_indices(len(scores))] += errors
    precisions = np.array([power(carrying[k, k], -1) for k in range(len(scores))])
    weights = power(precisions.sum(axis=0), -1) @ precisions
    error = (weights[:, None] @ carrying @ weights.transpose(0, 2, 1)).sum(axis=(0, 1))
    return np.einsum("kij,kj->i", weights, totals), symmetric(error)


def newton_step(
    frame: Frame, theta: Vector, curvature: Belief, scores: Sequence[Score]
) -> tuple[Vector, Matrix]:
    """Held near the start where noise outweighs the score. With the covariance of its noise."""
    score, error = pooled_score(frame, theta, curvature, alike(scores), theta)
    step, noise = solved(frame, theta, curvature.mean, score, error, frame.start, PRIOR_SD)
    if frame.likelihood.quadratic or frame.reach(step, curvature.mean) < SHORT_STEP:
        return step, noise
    return _damped_step(frame, theta, curvature, scores)


def _damped_step(
    frame: Frame, theta: Vector, curvature: Belief, scores: Sequence[Score]
) -> tuple[Vector, Matrix]:
    """A wild step lengthens the scores, which widens the bound, and makes the next step wilder."""
    like = alike(scores)
    # Tighter rounds help to steer. A bound's bias is chosen to be about as large as its noise.
    every = [one if one in like else replace(one, noise=2 * one.noise) for one in scores]
    score, error = pooled_score(frame, theta, curvature, every, theta)
    near = max(PRIOR_SD * SETTLING ** (len(scores) - 1), LEAST_SD)
    sd = 1 / math.hypot(1 / PRIOR_SD, 1 / near)
    centre = theta + (frame.start - theta) * (sd / PRIOR_SD) ** 2
    cautious = curvature.mean + CAUTION * curvature.error
    step, noise = solved(frame, theta, cautious, score, error, centre, sd)
    if scores[1:]:  # a swing back shows by how much the steps overshoot
        earlier = theta - scores[-2].theta
        pull = curvature.mean @ earlier
        step = step / (1 - min(float(step @ pull / (earlier @ pull + 1e-300)), 0))
    return step * min(1, LONGEST_STEP / max(frame.reach(step, curvature.mean), 1e-300)), noise


def unfinished(step: Vector, curvature: Matrix, scores: Sequence[Score]) -> float:
    """The share of a last step that may be wrong, if the steps have stopped shrinking.

    Only what stands out from the noise of the last two scores counts.
    """
    before, last = scores[max(len(scores) - 2, 0)], scores[-1]
    pull, earlier = curvature @ step, last.theta - before.theta
    shown = float(pull @ power(before.noise + last.noise, -1) @ pull) / len(step)
    slowness = min(float(step @ pull / (earlier @ curvature @ earlier + 1e-300)), 1)
    return UNFINISHED * slowness * math.sqrt(1 - NOISE_SDS**2 / max(shown, NOISE_SDS**2))


def solved(
    frame: Frame,
    theta: Vector,
    curvature: Matrix,
    score: Vector,
    error: Matrix,
    centre: Vector,
    prior_sd: float,
    corrections: int = CORRECTIONS,
) -> tuple[Vector, Matrix]:
    """The step to where the score is zero, under a normal prior about `centre`; and its covariance.

    The curvature is taken halfway along, as the reference rows foretell it.
    """
    prior = prior_precision(frame, curvature, prior_sd)
    weight, step, slope = power(error, -1), np.zeros(frame.size), curvature
    for correction in range(1 if frame.likelihood.quadratic else 1 + corrections):
        if correction:
            shorter = min(1, LONGEST_STEP / max(frame.reach(step, curvature), 1e-300))
            halfway = frame.transport(curvature, theta, theta + shorter * step / 2)
            slope = halfway @ curvature @ halfway.T
        noise = power(slope @ weight @ slope + prior, -1)
        found = noise @ (slope @ weight @ score + prior @ (centre - theta))
        step = found if correction < 2 else (step + 3 * found) / 4  # it may swing to and fro
    return step, noise


def prior_precision(frame: Frame, curvature: Matrix, sd: float) -> Matrix:
    """Neither ordinary rows nor any cell should have a linear predictor far past `sd` units."""
    contrasts = frame.cells - frame.cells[0]
    metric = frame.moments(curvature) + contrasts.T @ contrasts / 2 + 0.01 * np.eye(frame.size)
    return np.asarray(metric / (sd * frame.unit) ** 2)
