"""How far to trust each coefficient: empirical Bayes, then the soft threshold."""

from dataclasses import dataclass

import numpy as np

from fedss.analyses.prediction.basis import Basis
from fedss.arrays import Matrix, Vector

DECAYS = np.array([0.6, 0.8, 1.0, 1.25, 1.5, 2.0])  # signal falls as this power of the eigenvalues
SIGNALS = np.geomspace(1e-1, 1e8, 46)  # the first feature's, in units of its own error
TAILS = 4  # the degrees of freedom of each coefficient's Student prior
THRESHOLD = 0.25  # standard errors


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
    ridge: Vector
    signal: float
    evidence: float
    freedom: float
    blur: float


def posterior(seen: Evidence, basis: Basis) -> Posterior:
    """The ridge estimate, under the prior that makes the totals most likely."""
    curvature, variances = seen.curvature, basis.scales**2 * basis.eigenvalues
    pull, own = seen.gradient + curvature @ seen.point, curvature.diagonal()
    ridge = 0.1 * own * (np.arange(len(own)) > 0)  # the intercept is free
    signal = evidence = 0.0
    for _ in range(3 if len(variances) else 0):
        # What the totals say of each coefficient alone, with the others shrunk.
        inverse = np.linalg.inv(curvature + np.diag(ridge))
        alone = np.maximum(1 / inverse.diagonal() - ridge, 1e-6 * own)[1:]
        estimates = (inverse @ pull / inverse.diagonal())[1:] / alone
        errors = (seen.sampling + seen.privacy / alone) / alone
        prior, evidence = _prior(estimates**2 * variances, errors * variances, basis.eigenvalues)
        ridge[1:] = errors * alone * variances / prior
        signal = float(prior.sum())
    inverse = np.linalg.inv(curvature + np.diag(ridge))
    smoother = inverse @ curvature
    blur = seen.privacy * float(np.sum(smoother * inverse))
    return Posterior(inverse @ pull, ridge, signal, evidence, float(np.trace(smoother)), blur)


def thresholded(found: Posterior, seen: Evidence, basis: Basis, gamma: float | None) -> Vector:
    """Add the penalty γ‖c‖₁, by coordinate descent: each step is the thesis's soft threshold."""
    errors = np.sqrt(seen.sampling * seen.curvature.diagonal() + seen.privacy)[1:]
    limits = np.append(0, THRESHOLD * errors if gamma is None else gamma / 2 * basis.scales)
    matrix, point = seen.curvature + np.diag(found.ridge), found.mean.copy()
    own, slack = matrix.diagonal(), np.zeros(len(point))
    for _ in range(2 if gamma is None else 100):
        before = point.copy()
        for i, (row, limit) in enumerate(zip(matrix, limits, strict=True)):
            pull = slack[i] + own[i] * point[i]
            value = (pull - min(max(pull, -limit), limit)) / own[i]
            slack -= row * (value - point[i])
            point[i] = value
        if np.abs(point - before).max() <= 1e-6 * np.abs(point).max():
            break
    return point


def _prior(squares: Vector, errors: Vector, eigenvalues: Vector) -> tuple[Vector, float]:
    """Each feature's variance of signal, and the log Bayes factor against there being none."""
    shapes = (eigenvalues / eigenvalues[0]) ** DECAYS[:, None]
    priors = (SIGNALS[:, None, None] * errors[0] * shapes).reshape(-1, len(errors))
    totals = priors + errors
    fits = np.sum(squares / errors - squares / totals - np.log(totals / errors), axis=1) / 2
    chances = np.exp(fits - fits.max())
    prior = np.exp(chances @ np.log(priors) / chances.sum())
    trust = prior / (prior + errors)
    own = trust**2 * squares + trust * errors
    return (TAILS * prior + own) / (TAILS + 1), float(fits.max() + np.log(chances.mean()))
