"""The grouping of a count question that tells the most about its parameters.

One answer's Fisher information J is averaged over the prior, and is a sum over the groups. For ZIP,
only the first group and the sum of the others' information on mu enter it, and every criterion
rises with that sum. So for each first group, dynamic programming finds the best of all schemes.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from fedss.arrays import Matrix, Vector
from fedss.counts import families
from fedss.counts.priors import Prior
from fedss.counts.probabilities import Counts, NegativeBinomial, Poisson, log_point
from fedss.errors import InputError

CRITERIA = ("A", "D", "E")
MAX_ANSWERS = 50
MAX_CUTS = 1200


def scheme_information(prior: Prior, groups: Sequence[int] | None) -> Matrix:
    """J about mu, or (mu, p_zero), from an answer in `groups`, or from an exact count."""
    mu, p, weights = prior.mu, prior.p_zero, prior.weights
    if p is None:
        second = math.log(prior.alpha) if prior.alpha else None
        each = families.information(prior.family, np.log(mu), second, groups)[0]
        return np.array([[weights @ (each / mu**2)]])
    a, b, c = families.information("zip", np.log(mu), special.logit(p), groups)
    slope = p * (1 - p)  # from the linear predictors to the parameters themselves
    cross = weights @ (b / (mu * slope))
    return np.array([[weights @ (a / mu**2), cross], [cross, weights @ (c / slope / slope)]])


def criterion_value(information: Any, criterion: str) -> Any:
    """To be maximised. The first two axes of `information` are J's."""
    if len(information) == 1:
        return information[0, 0]
    (a, b), (_, c) = information
    determinant = np.maximum(a * c - b * b, 0)
    if criterion == "D":
        return determinant
    largest = (a + c) / 2 + np.hypot((a - c) / 2, b)
    return determinant / np.maximum(a + c if criterion == "A" else largest, 1e-300)


def efficiency(value: float, reference: float, prior: Prior, criterion: str) -> float:
    """The respondents that the reference needs, for each one that this scheme needs."""
    ratio = value / reference if reference else 1.0
    return math.sqrt(ratio) if prior.family == "zip" and criterion == "D" else ratio


def candidate_cuts(prior: Prior, answers: int) -> Vector:
    """0, the counts at which a group may start, and infinity."""
    counts, top = _counts(prior.mu.max(keepdims=True), prior.alpha), 8.0
    while counts.at_least(top)[0] > 1e-12 and top < 1e8:
        top = math.ceil(top * 1.1)
    top += answers
    if top <= MAX_CUTS:
        return np.append(np.arange(top + 1), math.inf)
    # Too many to pair up: every small count, then steps that grow with the count.
    spaced = np.round(np.geomspace(MAX_CUTS // 4, top, 3 * MAX_CUTS // 4))
    return np.unique([*range(MAX_CUTS // 4), *spaced, math.inf]).astype(float)


def best_scheme(prior: Prior, answers: int, criterion: str, zero_alone: bool) -> tuple[int, ...]:
    least = 3 if prior.family == "zip" else 2
    if not least <= answers <= MAX_ANSWERS:
        raise InputError(
            f"--answers must be from {least} to {MAX_ANSWERS}: with too few groups, the family's "
            "parameters cannot be estimated."
        )
    cuts = candidate_cuts(prior, answers)
    means, index = np.unique(prior.mu, return_inverse=True)
    tails = _Tails(_counts(means, prior.alpha), cuts)
    counted = prior.weights if prior.p_zero is None else prior.weights * (1 - prior.p_zero)
    gains = tails.gains(np.bincount(index, counted).astype(float))
    # rest[i]: the most that the groups from cut i upward can give; one more group each turn.
    rest, nexts = gains[:, -1], []
    for _ in range(answers - 2):
        totals = gains + rest
        nexts.append(totals.argmax(axis=1))
        rest = totals.max(axis=1)
    firsts = [1] if zero_alone else np.flatnonzero(np.isfinite(rest))[1:].tolist()
    if prior.p_zero is None:
        values = gains[0, firsts] + rest[firsts]
    else:
        matrices = [tails.inflated(i, rest[i], prior, index) for i in firsts]
        values = criterion_value(np.stack(matrices, axis=-1), criterion)
    path = [0, firsts[int(np.argmax(values))]]
    for following in reversed(nexts):
        path.append(following[path[-1]])
    return tuple(int(cuts[i]) for i in path)


def _counts(mu: Vector, alpha: float) -> Counts:
    return NegativeBinomial(np.log(mu), alpha) if alpha else Poisson(np.log(mu))


class _Tails:
    """P(count < cut), P(count >= cut) and the latter's derivative in mu, by cut and mean."""

    def __init__(self, counts: Counts, cuts: Vector) -> None:
        inner, zeros = cuts[1:-1, None], np.zeros((1, len(counts.mean)))
        self.below = np.vstack([zeros, counts.below(inner), zeros + 1])
        self.above = np.vstack([zeros + 1, counts.at_least(inner), zeros])
        slope = inner * np.exp(log_point(counts, inner) - counts.eta)
        self.slope = np.vstack([zeros, slope, zeros])

    def gains(self, weights: Vector) -> Matrix:
        """[i, j]: the information on mu of the group from cut i to cut j; -inf if there is none."""
        size = len(self.below)
        gains = np.full((size, size), -np.inf)
        # Subtracting the two smaller tails keeps the digits.
        for i in range(size - 1):
            live = self.above[i] > 1e-30  # the other means have nothing left to give
            below, above, slope = (t[i:, live] for t in (self.below, self.above, self.slope))
            mass = np.where(below[0] < 0.5, below[1:] - below[0], above[0] - above[1:])
            change = slope[0] - slope[1:]
            gains[i, i + 1 :] = (change * change / np.maximum(mass, 1e-200)) @ weights[live]
        return gains

    def inflated(self, cut: int, rest: float, prior: Prior, index: Any) -> Matrix:
        """ZIP's J when the first group ends at `cut` and the others give `rest` on mu."""
        assert prior.p_zero is not None
        below, above, slope = (table[cut][index] for table in (self.below, self.above, self.slope))
        counted = 1 - prior.p_zero
        weights = prior.weights / (prior.p_zero + counted * below)
        cross = -weights @ slope
        on_mu = rest + weights @ (counted * slope) ** 2
        return np.array([[on_mu, cross], [cross, weights @ (above / counted)]])
