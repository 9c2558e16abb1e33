"""The derivatives of fedss.counts as expressions, which a site reads from tables."""

import math

import numpy as np

from fedss.analyses.regression.survey.outcomes import Scheme
from fedss.analyses.regression.survey.tabulation import tabulated
from fedss.arrays import Matrix, Vector
from fedss.counts import families
from fedss.counts.families import Exact, Range
from fedss.counts.probabilities import MAX_ETA
from fedss.formulas.building import Expression, apply, constant, logistic

ETAS = -20, 18  # means from 2e-9 to 6e7; past that, a count of 1 is lost in their rounding
PAST_THE_TOP = 6  # of η beyond the open group's bound; further on, rounding rules the derivatives
LOG_COUNTS = 0, 22

Parts = tuple[list[Expression], list[Expression]]  # the scores, and the curvature's entries


def plain(scheme: Scheme, eta: Expression, log_alpha: float | None) -> Parts:
    """Of a negative binomial; or, with no alpha, of a Poisson count."""
    _, *found = _read(scheme, eta, log_alpha)
    return (found[:1], found[1:]) if log_alpha is None else (found[:2], found[2:])


def inflated(scheme: Scheme, eta: Expression, logit: Expression) -> Parts:
    log, score, curvature = _read(scheme, eta, None)
    structural, p = logistic(logit - log) * scheme.cell.equals(0), logistic(logit)
    return families.mixture(score, curvature, structural, 1 - structural, p, p * (1 - p))


def _read(scheme: Scheme, eta: Expression, log_alpha: float | None) -> list[Expression]:
    """The log-probability (right for the lowest answer), the scores and the curvature."""
    family = "poisson" if log_alpha is None else "negbin"

    def at(etas: Vector, answer: Range | Exact, lowest: int = 0) -> Matrix:
        log, scores, curvature = families.derivatives(family, etas, log_alpha, answer, lowest)
        return np.array([log, *scores, *curvature])

    def groups(etas: Vector) -> np.ndarray:
        return np.array([at(etas, one, scheme.groups[0]) for one in families.ranges(scheme.groups)])

    if scheme.count is None:
        # Past the table, the open group is certain, and must not pull η further for ever.
        top = 2 * math.ceil((math.log(scheme.groups[-1]) + PAST_THE_TOP) / 2)
        pulls = (eta < top) | (scheme.cell < len(scheme.groups) - 1)
        return [pulls * one for one in tabulated(groups, (ETAS[0], top), eta, scheme.cell)]

    # For an exact count y, each is a(η) + y b(η) + c(y). Only a negative binomial's derivatives
    # need c, and their b dies out as η grows.
    def own(logs: Vector) -> np.ndarray:
        far, counts = np.full(len(logs), MAX_ETA), Exact(np.exp(logs), np.arange(len(logs)))
        return np.array([at(far, counts) - at(far, Range(0, 1))])

    def line(etas: Vector) -> np.ndarray:
        rise = at(etas, Range(1, 2)) - at(etas, Range(0, 1))
        rise -= own(np.zeros(1))[0] if family == "negbin" else 0
        return np.array([np.r_[at(etas, Range(0, 1), scheme.groups[0]), rise]])

    count, found = scheme.count, tabulated(line, ETAS, eta, constant(0))
    size = len(found) // 2
    totals = [a + count * b for a, b in zip(found[:size], found[size:], strict=True)]
    if family == "poisson":
        return totals
    rest = tabulated(own, LOG_COUNTS, apply("log", apply("max", count, 1)), constant(0))
    return [total + (count > 0) * c for total, c in zip(totals, rest, strict=True)]
