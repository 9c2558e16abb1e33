"""How far to trust each coefficient: empirical Bayes, then the soft threshold."""

import math
from dataclasses import dataclass

import numpy as np

from fedss.analyses.prediction.basis import Basis
from fedss.arrays import Matrix, Vector

DECAYS = np.array([0.6, 0.8, 1.0, 1.25, 1.5, 2.0])  # signal falls as this power of the eigenvalues
SIGNALS = np.geomspace(1e-1, 1e8, 46)  # the first feature's, in units of its own error
IMPLAUSIBLE = 2  # times the squared log of how far a signal passes the plausible one
PASSES = 3  # of the prior and the estimates in turn
THRESHOLD_COST = 0.004  # of what the model explains: the most that thresholding may give up
THRESHOLDS = np.geomspace(0.02, 2, 12)  # tried, in units of the root of that cost


@dataclass(frozen=True, eq=False)
class Evidence:
    """Near `point`, d is gradient − curvature × the distance, give or take its errors."""

    point: Vector
    gradient: Vector
    curvature: Matrix
    sampling: float  # sampling gives d a covariance of this times the curvature
    privacy: float  # the noise gives each of its entries this variance


@dataclass(frozen=True, eq=False)
class Posterior:
    mean: Vector
    precision: Matrix  # the curvature with the prior's ridge
    signal: float  # the prior variance of the scores
    log_bayes_factor: float  # for there being any signal
    effective_df: float
    noise_loss: float  # what the noise adds to the loss
    error: float  # and the noise and sampling together


def posterior(seen: Evidence, basis: Basis, plausible: float = math.inf) -> Posterior:
    """The ridge estimate, under the prior that makes the totals most likely.

    Scores with more than the `plausible` variance take strong evidence.
    """
    curvature, variances = seen.curvature, basis.scales**2 * basis.eigenvalues
    pull, own = seen.gradient + curvature @ seen.point, curvature.diagonal()
    ridge = own * (np.arange(len(own)) > 0) / 10  # a start; the intercept is free
    signal = log_bayes_factor = 0.0
    for _ in range(PASSES if len(variances) else 0):
        # What the totals say of each coefficient alone, with the others shrunk.
        inverse = np.linalg.inv(curvature + np.diag(ridge))
        alone = np.maximum(1 / inverse.diagonal() - ridge, 1e-6 * own)[1:]
        estimates = (inverse @ pull / inverse.diagonal())[1:] / alone
        errors = variances * (seen.sampling + seen.privacy / alone) / alone
        squares = estimates**2 * variances
        prior, log_bayes_factor = _prior(squares, errors, basis.eigenvalues, plausible)
        ridge[1:], signal = errors * alone / prior, float(prior.sum())
    inverse = np.linalg.inv(precision := curvature + np.diag(ridge))
    smoother = inverse @ curvature
    df, noise_loss = float(np.trace(smoother)), seen.privacy * float(np.sum(smoother * inverse))
    sizes = df, noise_loss, noise_loss + df * seen.sampling
    return Posterior(inverse @ pull, precision, signal, log_bayes_factor, *sizes)


def soft_thresholded(point: Vector, precision: Matrix, limits: Vector, sweeps: int) -> Vector:
    """Add the penalty Σ limits × |c|, by coordinate descent: each step is a soft threshold."""
    point, own, slack = point.copy(), precision.diagonal().tolist(), np.zeros(len(point))
    for _ in range(sweeps):
        for i, (row, limit) in enumerate(zip(precision, limits.tolist(), strict=True)):
            pull = slack[i] + own[i] * point[i]
            if change := (pull - min(max(pull, -limit), limit)) / own[i] - point[i]:
                slack -= row * change
                point[i] = 0 if abs(pull) <= limit else point[i] + change
    return point


def sparsest(point: Vector, precision: Matrix, error: float) -> Vector:
    """The hardest threshold that costs THRESHOLD_COST, once the features it keeps are refitted.

    Nor may it cost more than the estimate's own `error`, or a large study would waste its people.
    """
    explained = float(point[1:] @ precision[1:, 1:] @ point[1:])
    allowed, best = min(THRESHOLD_COST * explained, error), point
    units = np.sqrt(np.abs(allowed * precision.diagonal())) * (np.arange(len(point)) > 0)
    for threshold in THRESHOLDS:
        kept = soft_thresholded(point, precision, threshold * units, 1) != 0
        kept[0], refitted = True, np.zeros(len(point))
        refitted[kept] = np.linalg.solve(precision[kept][:, kept], precision[kept] @ point)
        if (refitted - point) @ precision @ (refitted - point) > allowed:
            break
        best = refitted
    return best


def _prior(
    squares: Vector, errors: Vector, eigenvalues: Vector, plausible: float
) -> tuple[Vector, float]:
    """Each feature's variance of signal, and the log Bayes factor against there being none."""
    shapes = (eigenvalues / eigenvalues[0]) ** DECAYS[:, None]
    priors = (SIGNALS[:, None, None] * min(errors[0], plausible) * shapes).reshape(-1, len(errors))
    totals = priors + errors
    fits = np.sum(squares / errors - squares / totals - np.log(totals / errors), axis=1) / 2
    fits -= IMPLAUSIBLE * np.log(np.maximum(priors.sum(axis=1) / plausible, 1)) ** 2
    chances = np.exp(fits - fits.max())
    prior = np.exp(chances @ np.log(priors) / chances.sum())
    return prior, float(fits.max() + np.log(chances.mean()))
