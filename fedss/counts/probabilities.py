"""Poisson and negative binomial probabilities of ranges of counts, in log space.

A range is `low <= count < high`; `high` is infinite for an open group. Each distribution holds one
mean for each row, as eta = log(mean).
"""

import math
from typing import Any, Self

import numpy as np
from scipy import special

from fedss.arrays import Vector

MAX_ETA = 40.0  # far above any count that we accept, and low enough that nothing overflows
NARROW = 32  # up to this width, adding a range's terms is quicker than taking two tails
TINY = 1e-250  # a tail below this is near underflow, and is summed from its first term instead


class Poisson:
    alpha = 0.0

    def __init__(self, eta: Vector) -> None:
        self.eta = np.minimum(eta, MAX_ETA)
        self.mean = np.exp(self.eta)
        self.base = self.mean  # P(k + 1) / P(k) = base * growth(k)

    def take(self, rows: Any) -> Self:
        return type(self)(self.eta[rows])

    def growth(self, k: float) -> float:
        return 1 / (k + 1)

    def constant(self, k: Any) -> Any:
        """The part of log P(k) that is the same for every row."""
        return -special.gammaln(k + 1)

    def kernel(self, k: Any) -> Any:
        return k * self.eta - self.mean

    def score(self, k: Any) -> Any:
        """d log P(k) / d eta."""
        return k - self.mean

    def curvature(self, k: Any) -> Any:
        """-d² log P(k) / d eta²."""
        return self.mean

    def below(self, k: Any) -> Any:
        return special.gammaincc(k, self.mean)

    def at_least(self, k: Any) -> Any:
        return special.gammainc(k, self.mean)


class NegativeBinomial:
    """The variance is mean + alpha * mean². The methods are those of Poisson."""

    def __init__(self, eta: Vector, alpha: float) -> None:
        self.eta = np.minimum(eta, MAX_ETA)
        self.mean = np.exp(self.eta)
        self.alpha, self.size = alpha, 1 / alpha
        self.spread = 1 + alpha * self.mean
        self.log_spread = np.log1p(alpha * self.mean)
        self.base = self.mean / self.spread

    def take(self, rows: Any) -> Self:
        return type(self)(self.eta[rows], self.alpha)

    def growth(self, k: float) -> float:
        return (1 + self.alpha * k) / (k + 1)

    def constant(self, k: Any) -> Any:
        r = self.size
        if r < 200:
            rising = special.gammaln(k + r) - special.gammaln(r) - k * math.log(r)
        else:  # Stirling's series, since the two log-gammas would cancel
            rising = (r + k - 0.5) * np.log1p(k / r) - k
            rising += (1 / (r + k) - 1 / r) / 12 - ((r + k) ** -3 - r**-3) / 360
        return rising - special.gammaln(k + 1)

    def kernel(self, k: Any) -> Any:
        return k * self.eta - (k + self.size) * self.log_spread

    def score(self, k: Any) -> Any:
        return (k - self.mean) / self.spread

    def curvature(self, k: Any) -> Any:
        return self.base * (1 + self.alpha * k) / self.spread

    def below(self, k: Any) -> Any:
        return special.betainc(self.size, k, 1 / self.spread)

    def at_least(self, k: Any) -> Any:
        return special.betainc(k, self.size, self.alpha * self.base)


Counts = Poisson | NegativeBinomial


def log_point(counts: Counts, k: Any) -> Any:
    return counts.kernel(k) + counts.constant(k)


def log_range(counts: Counts, low: float, high: float) -> Any:
    """log P(low <= count < high), accurate however far the range is from the mean."""
    if high - low == 1:
        return log_point(counts, low)
    if high - low <= NARROW:
        return log_point(counts, low) + np.log(_relative_sum(counts, int(low), int(high)))
    if high == math.inf:
        return _log_at_least(counts, low) if low else np.zeros_like(counts.mean)
    if low == 0:
        return _log_below(counts, high)
    # Subtract the two tails on the side where both are small.
    result = np.empty_like(counts.mean)
    under = counts.at_least(low) < 0.5
    for rows, tail, outer, inner in [
        (under, _log_at_least, low, high),
        (~under, _log_below, high, low),
    ]:
        some = counts.take(rows)
        whole = tail(some, outer)
        result[rows] = whole + np.log(-np.expm1(np.minimum(tail(some, inner) - whole, -TINY)))
    return result


def _relative_sum(counts: Counts, low: int, high: int) -> Vector:
    """P(low <= count < high) / P(low), by Horner's rule."""
    ratio = np.minimum(counts.base * counts.growth(low), 1e9)  # so that 31 powers stay finite
    steps = [counts.growth(k) / counts.growth(low) for k in range(low, high - 1)]
    total = np.zeros_like(ratio)
    for coefficient in np.cumprod(steps)[::-1].tolist():
        total += coefficient
        total *= ratio
    return total + 1


def _log_at_least(counts: Counts, k: float) -> Any:
    tail = counts.at_least(k)
    result = np.log(np.maximum(tail, TINY))
    if (rows := tail < TINY).any():
        far = counts.take(rows)
        ratios = (far.base * far.growth(k + j) for j in range(5000))
        result[rows] = log_point(far, k) + _log_series(ratios)
    return result


def _log_below(counts: Counts, k: float) -> Any:
    tail = counts.below(k)
    result = np.log(np.maximum(tail, TINY))
    if (rows := tail < TINY).any():
        far = counts.take(rows)
        ratios = (1 / (far.base * far.growth(j)) for j in range(int(k) - 2, -1, -1)[:5000])
        result[rows] = log_point(far, k - 1) + _log_series(ratios)
    return result


def _log_series(ratios: Any) -> Any:
    """log(1 + r1 + r1 r2 + ...). This far into a tail, the terms shrink geometrically."""
    term = total = np.ones(1)
    for ratio in ratios:
        term = term * ratio
        total = total + term
        if term.max() < 1e-17:
            break
    return np.log(total)
