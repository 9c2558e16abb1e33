"""Without noise: Newton's method on exact sums, with bounds that clip nobody."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fedss.analyses.regression import fit
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.matrices import power, spectral, symmetric
from fedss.analyses.regression.sums import Sums
from fedss.analyses.seam import Readings, Request
from fedss.arrays import Matrix, Vector
from fedss.queries.statistics import Products

ROOM = 300.0  # a bound over the expected total of all people; sums are rounded to bound / 2^36
RIDGE = 1e-6  # of the first guess: the ball stretches no direction more than its root allows
ALIASED = 1e-5  # a curvature in the ball that rounding could give
NEAR_ENOUGH = 4e-3  # a last step, where the rounds have run out
LONGEST_STEP = 3.0
VANISHED = 0.1  # a curvature in the ball that only the ridge can make so small
MOVING = 0.01  # a term whose step stays above this when the rest is still has no finite estimate


@dataclass(frozen=True, eq=False)
class Newton:
    theta: Vector
    curvature: Matrix
    dispersion: float  # the meat over the curvature
    step: Vector  # the one that led here
    slope: float = math.inf  # of the likelihood along that step, where it began


def first_state(frame: Frame) -> Newton:
    dispersion = frame.unit**2 * float(frame.weights.mean())
    return Newton(frame.start, frame.guess(frame.start), dispersion, np.zeros(frame.size))


def requests(frame: Frame, state: Newton) -> list[Request]:
    sums, room = Sums(frame, state.theta, _ball(frame, state)), ROOM * frame.size
    return [
        Request("score", sums.scores(), math.sqrt(room * state.dispersion), 0),
        Request("meat", sums.meat(), room * state.dispersion, 0),
        *(Request("curvature", Products(*pair), room, 0) for pair in sums.pairs),
    ]


def advance(frame: Frame, state: Newton, readings: Readings, last: bool) -> Newton | Fit:
    ball, size = _ball(frame, state), frame.size
    unball = np.linalg.inv(ball)
    measured = symmetric(readings["curvature"].sums.reshape(-1, size, size).sum(axis=0))
    curvature = frame.likelihood.completed(state.theta, unball @ measured @ unball)
    score, meat = unball @ readings["score"].sums[0], symmetric(readings["meat"].sums)
    if not last and score @ state.step < -state.slope and not frame.likelihood.quadratic:
        half = state.step / 2  # it went so far past the top that the likelihood fell
        return replace(state, theta=state.theta - half, step=half, slope=state.slope / 2)

    within = ball @ curvature @ ball
    inverse = spectral(within, lambda x: (abs(x) > ALIASED) / np.maximum(abs(x), ALIASED))
    step = ball @ inverse @ ball @ score
    filled = np.trace(meat) / (size * state.dispersion), np.trace(within) / size
    # A total of squares below the bound proves that nobody was clipped.
    sound = all(share < ROOM / 2 for share in filled) and filled[0] > 1 / ROOM
    dispersion = state.dispersion * max(filled[0] / max(filled[1], 1), ROOM**-3)
    exact_fit = dispersion < 1e-24 * first_state(frame).dispersion
    moved = math.sqrt(abs(step @ curvature @ step) / frame.guess(frame.start).diagonal().max())
    spread = math.sqrt(dispersion / frame.weights.mean()) if frame.likelihood.quadratic else 1
    steady = np.abs(np.linalg.eigvalsh(within) - 0.5).max() < 2
    tolerance = frame.likelihood.tolerance * spread
    if last or exact_fit or (sound and steady and moved < tolerance and _still(frame, step, moved)):
        covariance = ball @ inverse @ meat @ inverse @ ball
        reasons = _reasons(frame, ball, within, step)
        if not (exact_fit or (sound and moved < max(tolerance, NEAR_ENOUGH * spread))):
            reasons = (fit.NO_ROUNDS,) * size
        return Fit(frame.census, state.theta + step, covariance, covariance, curvature, reasons)
    if not frame.likelihood.quadratic:
        step = step * min(1, LONGEST_STEP / max(frame.reach(step, curvature), 1e-300))
    curvature = unball @ spectral(within, np.abs) @ unball
    return Newton(state.theta + step, curvature, dispersion, step, float(score @ step))


def _still(frame: Frame, step: Vector, moved: float) -> bool:
    """Whether small cells have settled too, or else have long been running away."""
    cells = np.abs(frame.cells @ step).max()
    return (
        frame.likelihood.quadratic or cells < 2 * frame.likelihood.tolerance or cells > 1000 * moved
    )


def _ball(frame: Frame, state: Newton) -> Matrix:
    floor = RIDGE * frame.guess(frame.start).diagonal().max()
    return power(state.curvature + floor * np.eye(frame.size), -0.5)


def _reasons(frame: Frame, ball: Matrix, within: Matrix, step: Vector) -> tuple[str, ...]:
    """Where some rows are separated, their curvature vanishes, and with it all that they carry."""
    values, vectors = np.linalg.eigh(within)
    along = frame.to_reported / np.linalg.norm(frame.to_reported, axis=1, keepdims=True)

    def resting_on(flat: Matrix, least: float) -> NDArray[np.bool_]:
        return np.asarray(np.linalg.norm(along @ np.linalg.qr(ball @ flat)[0], axis=1) > least)

    aliased = resting_on(vectors[:, values <= ALIASED], ALIASED)
    running = np.abs(along @ step) > MOVING * np.linalg.norm(step)
    vanished = resting_on(vectors[:, values < VANISHED], MOVING)
    separated = (running | (vanished & ~aliased)) & (np.linalg.norm(step) > MOVING * frame.unit)
    return tuple(
        fit.SEPARATED if runs else fit.COLLINEAR if lost else ""
        for runs, lost in zip(separated, aliased, strict=True)
    )
