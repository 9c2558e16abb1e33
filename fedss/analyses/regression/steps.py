"""From noisy scores, measured at several θ, to a step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedss.analyses.regression.belief import Belief
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.matrices import power
from fedss.arrays import Matrix, Vector

PRIOR_SD = 2.0  # of an effect on the linear predictor, in units. It steers steps, never estimates.
LONGEST_STEP = 2.5
ALIKE = 0.7  # a score clipped at less than this share of the last bound estimates something else
CARRYING_ERROR = 0.2  # of the correction for the curvature's change along the way


@dataclass(frozen=True, eq=False)
class Score:
    theta: Vector
    total: Vector
    noise: Matrix  # its covariance
    bound: float
    late: bool


def pooled_score(
    frame: Frame, theta: Vector, curvature: Belief, scores: Sequence[Score], at: Vector
) -> tuple[Vector, Matrix]:
    """The score at `theta`, and its error's covariance as it bears on an estimate `at`.

    Each is carried along the curvature, and is worth less the further it comes.
    """
    last = scores[-1]
    alike = [one for one in scores if one.late == last.late and one.bound >= ALIKE * last.bound]
    totals, errors = [], []
    for one in alike:
        gap = theta - one.theta
        halfway = frame.transport(theta, theta - gap / 2) if gap.any() else np.eye(len(gap))
        carried = halfway @ curvature.mean @ halfway.T @ gap
        bend = CARRYING_ERROR * (carried - curvature.mean @ gap)
        totals.append(one.total - carried)
        errors.append(one.noise + np.outer(bend, bend))
    precisions = [
        power(error + _along(curvature.error, at - one.theta), -1)
        for one, error in zip(alike, errors, strict=True)
    ]
    weights = power(np.sum(precisions, axis=0), -1) @ np.array(precisions)
    # One curvature carries them all, so its errors cancel where the gaps do.
    gap = np.einsum("kij,kj->i", weights, [at - one.theta for one in alike])
    error = (weights @ np.array(errors) @ weights.transpose(0, 2, 1)).sum(axis=0)
    return np.einsum("kij,kj->i", weights, totals), error + _along(curvature.error, gap)


def newton_step(
    frame: Frame, theta: Vector, curvature: Belief, scores: Sequence[Score]
) -> tuple[Vector, Matrix]:
    """Held back where noise outweighs the score, and damped. With the covariance of its noise."""
    score, error = pooled_score(frame, theta, curvature, scores, theta)
    moments, cells = frame.moments(curvature.mean), frame.probes[~frame.far] - frame.probes[0]
    prior = (moments + cells.T @ cells / 2 + 0.01 * np.eye(frame.size)) / (
        PRIOR_SD * frame.unit
    ) ** 2
    weight, step = power(error, -1), np.zeros(frame.size)
    for _ in range(1 if frame.likelihood.quadratic else 2):
        halfway = frame.transport(theta, theta + step / 2)
        slope = halfway @ curvature.mean @ halfway.T
        noise = power(slope @ weight @ slope + prior, -1)
        step = noise @ (slope @ weight @ score - prior @ (theta - frame.start))
        if not frame.likelihood.quadratic:
            step *= min(1, LONGEST_STEP / max(frame.reach(step, curvature.mean), 1e-300))
    return step, noise


def _along(error: Matrix, gap: Vector) -> Matrix:
    """The covariance of (a curvature's error) × gap."""
    pulled = error @ gap
    return np.asarray((gap @ pulled) * error + np.outer(pulled, pulled))
