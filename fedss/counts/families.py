"""One answer's log-likelihood, its derivatives and its expected information (Wang 2021, 4.3-4.6).

Derivatives are in the linear predictors: eta = log(mean) first, then the family's second one,
which is logit P(structural zero) for "zip" and log(alpha) for "negbin". A symmetric matrix over
them is a list: [eta-eta], or [eta-eta, eta-second, second-second].
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fedss.arrays import Integers, Matrix, Vector
from fedss.counts.probabilities import Counts, NegativeBinomial, Poisson, log_point, log_range

FAMILIES = {"poisson": "Poisson", "zip": "Zero-inflated Poisson", "negbin": "Negative binomial"}
# A range's probability has no closed derivative in alpha. Central differences are good to 1e-8.
ALPHA_STEP = 3e-4


class Range(NamedTuple):
    """The answer of every row is low <= count < high."""

    low: float
    high: float


class Exact(NamedTuple):
    """The answer of row i is values[index[i]], which is above zero."""

    values: Vector
    places: Integers


class Derivatives(NamedTuple):
    log: Vector
    scores: list[Any]
    curvature: list[Any]  # the observed information: minus the second derivatives


def ranges(groups: Sequence[int]) -> list[Range]:
    return [Range(low, high) for low, high in pairwise([*groups, math.inf])]


def derivatives(
    family: str, eta: Vector, second: Any, answer: Range | Exact, lowest: float = 0
) -> Derivatives:
    """Those of log P(answer | count >= lowest), for each row."""
    if lowest:
        own = derivatives(family, eta, second, answer)
        seen = derivatives(family, eta, second, Range(lowest, math.inf))
        scores, curvature = (
            [None if a is None else a - b for a, b in zip(mine, theirs, strict=True)]
            for mine, theirs in [(own.scores, seen.scores), (own.curvature, seen.curvature)]
        )
        return Derivatives(own.log - seen.log, scores, curvature)
    if family == "negbin":
        return _dispersed(eta, second, answer)
    plain = _in_mean(Poisson(eta), answer)
    if family == "poisson":
        return plain
    return _inflated(plain, second, isinstance(answer, Range) and answer.low == 0)


def _in_mean(counts: Counts, answer: Range | Exact) -> Derivatives:
    if isinstance(answer, Exact):
        k = answer.values[answer.places]
        log = counts.kernel(k) + counts.constant(answer.values)[answer.places]
        return Derivatives(log, [counts.score(k)], [counts.curvature(k)])
    low, high = answer
    log = log_range(counts, low, high)
    if high - low == 1:
        return Derivatives(log, [counts.score(low)], [counts.curvature(low)])
    # In both families, d P(count >= k) / d eta = k P(k).
    score, second = np.zeros_like(log), np.zeros_like(log)
    for end, sign in [(low, 1), (high, -1)]:
        if 0 < end < math.inf:
            edge = sign * end * np.exp(log_point(counts, end) - log)
            score += edge
            second += edge * counts.score(end)
    # The probability is log-concave in eta, which rounding can hide far from the range.
    return Derivatives(log, [score], [np.maximum(score * score - second, 0)])


def _inflated(plain: Derivatives, logit: Vector, holds_zero: bool) -> Derivatives:
    (score,), (curvature,) = plain.scores, plain.curvature
    normaliser, p = _softplus(logit)
    variance = p * np.exp(-normaliser)
    if not holds_zero:
        return Derivatives(plain.log - normaliser, [score, -p], [curvature, None, variance])
    gain, structural = _softplus(logit - plain.log)  # P(structural zero | this answer)
    return Derivatives(
        np.maximum(plain.log + gain, logit) - normaliser,
        *mixture(score, curvature, structural, np.exp(-gain), p, variance),
    )


def mixture(
    score: Any, curvature: Any, structural: Any, counted: Any, p: Any, variance: Any
) -> tuple[list[Any], list[Any]]:
    """ZIP's scores and curvature from Poisson's, in arithmetic that a study's sites can do too.

    A zero is `structural` or `counted` with these probabilities after the answer is seen, and
    structural with `p` before, where `variance` is p (1 − p).
    """
    posterior_variance = structural * counted
    return [counted * score, structural - p], [
        counted * curvature - posterior_variance * score * score,
        posterior_variance * score,
        variance - posterior_variance,
    ]


def _softplus(x: Vector) -> tuple[Vector, Vector]:
    """log(1 + exp(x)) and its derivative: several times as quick as logaddexp and expit."""
    value = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
    return value, -np.expm1(-value)


def _dispersed(eta: Vector, log_alpha: float, answer: Range | Exact) -> Derivatives:
    counts = NegativeBinomial(eta, math.exp(log_alpha))
    at = _in_mean(counts, answer)
    if isinstance(answer, Exact):
        score, cross, curvature = _in_alpha(counts, answer.values, answer.places)
    elif answer.high - answer.low == 1:
        score, cross, curvature = _in_alpha(counts, np.array([answer.low], float), 0)
    else:
        less, more = (
            _in_mean(NegativeBinomial(eta, math.exp(log_alpha + step)), answer)
            for step in (-ALPHA_STEP, ALPHA_STEP)
        )
        score = (more.log - less.log) / (2 * ALPHA_STEP)
        cross = (less.scores[0] - more.scores[0]) / (2 * ALPHA_STEP)
        curvature = (2 * at.log - more.log - less.log) / ALPHA_STEP**2
    return Derivatives(at.log, [*at.scores, score], [*at.curvature, cross, curvature])


def _in_alpha(counts: NegativeBinomial, values: Vector, index: Any) -> tuple[Any, Any, Any]:
    """The score, cross term and curvature in log(alpha) of exact counts."""
    r, slope = counts.size, counts.score(values[index])
    first = (special.digamma(values + r) - special.digamma(r))[index]
    second = (special.zeta(2, r) - special.zeta(2, values + r))[index]
    score = r * (counts.log_spread - first) + slope
    cross = slope * counts.alpha * counts.base
    return score, cross, score + r * r * second - counts.base - slope + cross


def information(family: str, eta: Vector, second: Any, groups: Sequence[int] | None) -> list[Any]:
    """Each row's expected information. Without `groups`, that of an exact count."""
    if family == "zip":
        (plain,) = information("poisson", eta, None, groups)
        first = _in_mean(Poisson(eta), Range(0, groups[1] if groups else 1))
        return inflate_information(plain, first.log, first.scores[0], second)
    if groups is None and family == "poisson":
        return [Poisson(eta).mean]
    if groups is None:
        counts = NegativeBinomial(eta, math.exp(second))
        return [counts.base, None, _alpha_information(counts)]
    pairs = [(0, 0)] if family == "poisson" else [(0, 0), (0, 1), (1, 1)]
    totals = [np.zeros_like(eta) for _ in pairs]
    for answer in ranges(groups):
        log, scores, _ = derivatives(family, eta, second, answer)
        probability = np.exp(log)
        for total, (s, t) in zip(totals, pairs, strict=True):
            total += probability * scores[s] * scores[t]
    return totals


def inflate_information(plain: Any, log_first: Any, score: Any, logit: Any) -> list[Any]:
    """ZIP's information, from Poisson's and the first group's log-probability and score."""
    normaliser, p = _softplus(logit)
    gain, structural = _softplus(logit - log_first)
    rest = np.exp(-normaliser)
    return [
        rest * (plain - structural * np.exp(log_first) * score * score),
        p * np.exp(-gain) * score,
        p * rest * structural * -np.expm1(log_first),
    ]


def _alpha_information(counts: NegativeBinomial) -> Any:
    """r² (trigamma(r) - E trigamma(r + count) - mean / (r² + r mean)), with r = 1 / alpha.

    As an integral over the generating function, it needs no sum over all counts. It is smooth in
    eta, so a few values give every row's.
    """
    r = counts.size
    eta = np.maximum(counts.eta, -20)  # below that, it is zero to rounding

    def integral(nodes: Vector) -> Any:
        mean = np.exp(nodes)[:, None]
        t = np.exp(np.arange(math.log(1e-7 / (r + mean.max())), math.log(50 / r), 0.25))
        gap = -np.expm1(-t)
        inner = -np.expm1(-r * np.log1p(mean * gap / r)) * t / gap + np.expm1(-mean * t)
        return r * r * 0.25 * inner @ (t * np.exp(-r * t))

    span = [eta.min() - 0.1, eta.max() + 0.1]
    degree = 12 + int(4 * (span[1] - span[0]))
    return np.polynomial.Chebyshev.interpolate(integral, degree, span)(eta)


def probabilities(
    family: str, eta: Vector, second: Any, groups: Sequence[int], lowest: float | None = None
) -> Matrix:
    """The probability of each group (down) for each row (across), given count >= lowest.

    `lowest` is by default where the groups start.
    """
    lowest = groups[0] if lowest is None else lowest
    counts = _counts(family, eta, second)
    seen = log_range(counts, lowest, math.inf)
    table = np.zeros((len(groups), len(eta)))
    for row, (low, high) in zip(table, ranges(groups), strict=True):
        if high > lowest:
            row[:] = np.exp(log_range(counts, max(low, lowest), high) - seen)
    if family == "zip" and not lowest:
        table *= special.expit(-second)
        table[0] += special.expit(second)
    return table


def mean_count(family: str, eta: Vector, second: Any, lowest: float = 0) -> Any:
    """E[count | count >= lowest]."""
    with np.errstate(over="ignore"):
        if not lowest:
            return np.exp(eta) * (special.expit(-second) if family == "zip" else 1)
        # The tail's score is the mean of its counts' scores, (count - mean) / (1 + alpha mean).
        counts = _counts(family, eta, second)
        (score,) = _in_mean(counts, Range(lowest, math.inf)).scores
        return np.exp(eta) + (1 + counts.alpha * counts.mean) * score


def _counts(family: str, eta: Vector, second: Any) -> Counts:
    return NegativeBinomial(eta, math.exp(second)) if family == "negbin" else Poisson(eta)
