"""Maximise the likelihood by Newton's method, and tell a maximum from a rise that never ends."""

import math
from typing import Literal, NamedTuple

import numpy as np

from fedss.arrays import Vector
from fedss.counts.likelihood import Evaluation, Likelihood

MAX_STEPS = 200
SETTLED = 1e-6  # Newton's method squares the error, so the step after this one would be 1e-12


class NewtonResult(NamedTuple):
    outcome: Literal["converged", "unbounded", "stalled"]
    theta: Vector
    point: Evaluation
    direction: Vector  # if unbounded, the way in which the likelihood keeps rising


def maximise(likelihood: Likelihood, theta: Vector, least_log_alpha: float) -> NewtonResult:
    """`least_log_alpha` is where a negative binomial can no longer be told from a Poisson."""
    point, level_steps = likelihood.at(theta), 0
    for _ in range(MAX_STEPS):
        if not _finite(point):
            break
        values, vectors = np.linalg.eigh(point.curvature)
        # Where the likelihood is not concave, absolute curvatures still point uphill.
        floor = 1e-14 * np.abs(values).max() + 1e-300
        step = vectors @ (point.gradient @ vectors / np.maximum(np.abs(values), floor))
        gain = float(point.gradient @ step)
        level_steps = level_steps + 1 if gain < 1e-9 + 1e-12 * abs(point.log) else 0
        # With nothing left to gain, steps that do not shrink lead to infinity.
        if level_steps == 4 and _largest_move(likelihood, step) > 1e-4:
            return NewtonResult("unbounded", theta, point, step)
        if level_steps == 4 or (level_steps and np.abs(step).max() < SETTLED):
            if values[0] < 1e-7 + 10 * floor:  # so far out that the slope has underflowed
                flat = vectors[:, 0]
                return NewtonResult("unbounded", theta, point, flat if flat @ theta > 0 else -flat)
            return NewtonResult("converged", theta + step, point, step)
        if (found := _search(likelihood, theta, point, step, gain)) is None:
            break
        theta, point = found
        if likelihood.family == "negbin" and theta[-1] < least_log_alpha:
            return NewtonResult("unbounded", theta, point, -np.eye(len(theta))[-1])
    return NewtonResult("stalled", theta, point, np.zeros_like(theta))


def _search(
    likelihood: Likelihood, theta: Vector, point: Evaluation, step: Vector, gain: float
) -> tuple[Vector, Evaluation] | None:
    """Shorten the step until it goes uphill."""
    # A long stride could land on the plateau where P(structural zero) or alpha is nearly 0.
    parts = zip(likelihood.split(theta), likelihood.split(step), strict=True)
    excess = max(math.hypot(*stride) / max(2, math.hypot(*part) / 4) for part, stride in parts)
    step = step / max(1, excess)
    slack = 1e-4 if gain < 1e-4 else 0.0  # a gain this small may be lost in rounding
    for _ in range(40):
        trial = likelihood.at(theta + step)
        if _finite(trial) and trial.log >= point.log - slack:
            return theta + step, trial
        step = step / 2
    return None


def _finite(point: Evaluation) -> bool:
    return bool(np.isfinite(point.log + point.gradient.sum() + point.curvature.sum()))


def _largest_move(likelihood: Likelihood, step: Vector) -> float:
    parts = zip(likelihood.split(step), likelihood.bases, strict=True)
    return max(float(np.abs(part @ basis.values).max()) for part, basis in parts)
