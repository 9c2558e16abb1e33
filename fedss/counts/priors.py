"""What is believed about respondents before a survey, as weighted points (mu, p_zero)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError

MU_LIMITS = 1e-12, 1e4
MAX_POINTS = 10_000


@dataclass(frozen=True)
class Prior:
    mu: Vector  # the count part's mean
    weights: Vector  # they sum to 1
    p_zero: Vector | None = None  # P(structural zero), for a zero-inflated Poisson
    alpha: float = 0.0  # for a negative binomial; it is taken as known

    @property
    def family(self) -> str:
        return "zip" if self.p_zero is not None else "negbin" if self.alpha else "poisson"


def point_prior(mu: Vector, weights: Vector, p_zero: Vector | None, alpha: float = 0.0) -> Prior:
    if not 0 < len(mu) <= MAX_POINTS:
        raise InputError(f"A prior needs from 1 to {MAX_POINTS:,} points, and has {len(mu):,}.")
    _check(mu, p_zero)
    if not ((weights >= 0).all() and 0 < weights.sum() < math.inf):
        raise InputError("The prior's weights must all be given, from 0 up, and not all be 0.")
    return Prior(mu, weights / weights.sum(), p_zero, alpha)


def uniform_prior(mu: tuple[float, float], p_zero: tuple[float, float] | None) -> Prior:
    """Independent uniform ranges, by Gauss-Legendre rules that are exact to about 1e-12."""
    _check(np.array(mu), None if p_zero is None else np.array(p_zero))
    for name, ends in [("--mu", mu), ("--p-zero", p_zero)]:
        if ends and ends[0] > ends[1]:
            raise InputError(f"{name} must be LOW:HIGH, with the lower number first.")
    # The information changes on the scale of mu near 0, and of its square root further up.
    means, weights = _rule(*mu, np.append(4.0 ** np.arange(-20, 0), np.arange(1, 101) ** 2))
    if p_zero is None:
        return Prior(means, weights)
    shares, more = _rule(*p_zero, special.expit(np.arange(-36.0, 37, 1.5)))
    joint = np.outer(weights, more).ravel()
    return Prior(np.repeat(means, len(shares)), joint, np.tile(shares, len(means)))


def _rule(low: float, high: float, breaks: Vector) -> tuple[Vector, Vector]:
    if low == high:
        return np.array([low], float), np.ones(1)
    edges = np.array([low, *breaks[(low < breaks) & (breaks < high)], high])
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel() / (high - low)


def _check(mu: Vector, p_zero: Vector | None) -> None:
    for value in mu[~((mu >= MU_LIMITS[0]) & (mu <= MU_LIMITS[1]))][:1]:
        raise InputError(
            f"The prior has a mean (mu) of {value:g}. Give means above 0, such as 0.1, and up to "
            f"{MU_LIMITS[1]:,.0f}."
        )
    if p_zero is not None:
        for value in p_zero[~((p_zero > 0) & (p_zero < 1))][:1]:
            raise InputError(
                f"The prior has a P(structural zero) of {value:g}. Give probabilities strictly "
                "between 0 and 1, such as 0.01:0.5."
            )


def pilot_points(eta: Vector, logit: Vector | None, weights: Vector | None) -> Matrix:
    """Fitted rows in at most 2,048 bins, each as its mean mu, mean p_zero and share."""
    eta = np.clip(eta, math.log(2 * MU_LIMITS[0]), 40)
    bins, p_zero = _bins(eta, 128), np.zeros_like(eta)
    if logit is not None:
        logit = np.clip(logit, -20, 20)
        bins, p_zero = 16 * bins + _bins(logit, 16), special.expit(logit)
    share = np.full(len(eta), 1 / len(eta)) if weights is None else weights / weights.sum()
    sums = np.array([np.bincount(bins, share * value) for value in (np.exp(eta), p_zero, 1)])
    sums = sums[:, sums[2] > 0]
    return np.array([sums[0] / sums[2], sums[1] / sums[2], sums[2]])


def _bins(values: Vector, count: int) -> Any:
    return (
        ((values - values.min()) * (count / (np.ptp(values) + 1e-9)))
        .astype(np.intp)
        .clip(0, count - 1)
    )
