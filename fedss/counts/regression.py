"""Maximum likelihood for grouped counts, from columns of numbers to estimates."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.counts import diagnostics, families
from fedss.counts.families import FAMILIES
from fedss.counts.groups import Answers
from fedss.counts.likelihood import Likelihood, row_order
from fedss.counts.newton import NewtonResult, maximise
from fedss.counts.sampling import Sampling
from fedss.counts.whitening import Predictors, constant_basis, whiten
from fedss.errors import InputError
from fedss.options import one_of

FLAT = 25.0  # a curvature at which a standardised coefficient has a standard error of 0.2
UNSEEN = -math.log(0.001)  # where this many are expected, to see none has a chance of 0.001


@dataclass(frozen=True)
class Estimates:
    """The count part's coefficients, then the zero part's or log(alpha)."""

    answers: Answers  # as they were fitted, which may be truncated
    count: Vector
    second: Vector
    covariance: Matrix
    log_likelihood: float
    null_log_likelihood: float  # of the same family with intercepts alone, and the same offset


def check_family(family: str) -> None:
    one_of(family, "family", FAMILIES)


def criteria(log: float, null_log: float, parameters: int, rows: int) -> dict[str, float]:
    return {
        "aic": 2 * parameters - 2 * log,
        "bic": parameters * math.log(rows) - 2 * log,
        "mcfadden_adj_r2": 1 - (log - parameters) / null_log,
    }


def estimate(
    family: str,
    answers: Answers,
    count: Predictors,
    zero: Predictors | None,
    sampling: Sampling,
    offset: Vector | None,
    detect_truncation: bool,
) -> Estimates:
    """Fit, or raise the cause. `zero` is by default `count`.

    With `detect_truncation`, answers that lack the zeros which their fit expects are taken to be
    from a sample that could hold none.
    """
    given = count, zero or count, sampling, offset
    if detect_truncation and family != "zip" and answers.least_given and not answers.floor.any():
        with suppress(InputError):  # to lack its zeros can be what spoils this fit
            found = _estimate(family, answers, *given)
            eta = count.combine(found.count, len(answers.codes)) + (0 if offset is None else offset)
            second = found.second[0] if family == "negbin" else None
            first = families.probabilities(family, eta, second, (answers.groups or (0, 1))[:2])[0]
            if np.average(first, weights=sampling.row_weights) * sampling.people(len(eta)) < UNSEEN:
                return found
        answers = answers.truncated(answers.least_given)
    return _estimate(family, answers, *given)


def _estimate(
    family: str,
    answers: Answers,
    count: Predictors,
    zero: Predictors,
    sampling: Sampling,
    offset: Vector | None,
) -> Estimates:
    extra = {"poisson": 0, "zip": len(zero.terms), "negbin": 1}[family]
    diagnostics.refuse_hopeless(family, answers, sampling, len(count.terms) + extra)
    order = row_order(answers)
    bases = [whiten(count, order)]
    if family == "zip":
        bases.append(bases[0] if zero is count else whiten(zero, order))
    elif family == "negbin":
        bases.append(constant_basis(len(order), "alpha"))
    sampling = sampling.take(order)
    likelihood = Likelihood(
        family,
        replace(answers, codes=answers.codes[order]),
        bases,
        sampling.row_weights,
        None if offset is None else offset[order],
    )
    result, null = _maximum(likelihood)
    to_terms = np.zeros((len(result.theta),) * 2)
    first = len(count.terms)
    for basis, place in zip(bases, [slice(first), slice(first, None)], strict=False):
        to_terms[place, place] = basis.to_terms
    coefficients = to_terms @ result.theta
    covariance = to_terms @ _covariance(likelihood, result, sampling) @ to_terms.T
    return Estimates(
        answers,
        coefficients[:first],
        coefficients[first:],
        covariance,
        float(result.point.log),
        null,
    )


def _maximum(likelihood: Likelihood) -> tuple[NewtonResult, float]:
    """The maximum, and the log-likelihood of the intercepts alone."""
    reduced = _intercepts_only(likelihood)
    guess, least_log_alpha = _guess(reduced)
    # If the null model's maximum is at a boundary, the iteration still ends at its value.
    null = maximise(reduced, guess, least_log_alpha)
    means = [basis.values.mean(axis=1) for basis in likelihood.bases]
    failed: list[NewtonResult] = []
    for levels in _starts(likelihood.family, null, guess):
        start = np.concatenate([level * mean for level, mean in zip(levels, means, strict=True)])
        result = maximise(likelihood, start, least_log_alpha)
        if result.outcome == "converged" and all(result.point.log > f.point.log for f in failed):
            return _highest_maximum(likelihood, result), _null_log_likelihood(reduced, null)
        failed.append(result)
    raise diagnostics.explain(likelihood, max(failed, key=lambda result: result.point.log))


def _starts(family: str, null: NewtonResult, guess: Vector) -> list[Any]:
    """Only Poisson's likelihood is concave. The others get a second try before we give up."""
    first = null.theta if null.outcome == "converged" else guess
    return [first] if family == "poisson" else [first, [guess[0], -2.0 if first[1] > -1 else 0.0]]


def _highest_maximum(likelihood: Likelihood, best: NewtonResult) -> NewtonResult:
    """Where few rows speak for ZIP's zero part, its likelihood can have several peaks.

    So start again from far out along the directions in which it is flattest.
    """
    if likelihood.family != "zip":
        return best
    values, vectors = np.linalg.eigh(best.point.curvature)
    strides = [
        v / math.sqrt(size) for size, v in zip(values, vectors.T, strict=True) if size < FLAT
    ]
    for start in [best.theta + far * stride for stride in strides[:3] for far in (-8, 8)]:
        result = maximise(likelihood, start, 0.0)
        if result.outcome == "converged" and result.point.log > best.point.log + 1e-6:
            best = result
    return best


def _null_log_likelihood(reduced: Likelihood, null: NewtonResult) -> float:
    if reduced.family == "negbin" and null.outcome != "converged":  # the limit is Poisson
        poisson = replace(reduced, family="poisson", bases=reduced.bases[:1])
        return float(max(null.point.log, maximise(poisson, null.theta[:1], 0).point.log))
    return float(null.point.log)


def _intercepts_only(likelihood: Likelihood) -> Likelihood:
    answers, weights = likelihood.answers, likelihood.weights
    if likelihood.offset is None:  # rows with the same answer are then alike
        totals = np.bincount(answers.codes, weights).astype(float)
        answers, weights = replace(answers, codes=np.flatnonzero(totals)), totals[totals > 0]
    bases = [constant_basis(len(answers.codes))] * len(likelihood.bases)
    return replace(likelihood, answers=answers, bases=bases, weights=weights)


def _guess(reduced: Likelihood) -> tuple[Vector, float]:
    """Rough intercepts from the groups' midpoints, and the least log(alpha) that matters."""
    answers, weights = reduced.answers, reduced.weights
    middle = np.where(
        answers.high < np.inf, (answers.low + answers.high - 1) / 2, answers.low * 1.2
    )
    counts = middle[answers.codes]
    mean = float(np.average(counts, weights=weights))
    eta = math.log(mean)
    if reduced.offset is not None:
        top = reduced.offset.max()
        eta -= top + math.log(np.average(np.exp(reduced.offset - top), weights=weights))
    if reduced.family == "zip":
        zeros = float(np.average(answers.low[answers.codes] == 0, weights=weights))
        p = min(max(zeros - (1 - zeros) * math.exp(-mean / (1 - zeros + 1e-12)), 0.05), 0.999)
        return np.array([eta - math.log(1 - p), math.log(p / (1 - p))]), 0.0
    guess = [eta, 0.0] if reduced.family == "negbin" else [eta]
    return np.array(guess), math.log(1e-4 / max(counts.max(), 1))


def covariance_kind(answers: Answers, sampling: Sampling) -> str:
    if sampling.needs_sandwich:
        return "sandwich"
    # The expectation is over the groups of one whole scheme.
    return (
        "observed information" if answers.waves or answers.floor.any() else "expected information"
    )


def _covariance(likelihood: Likelihood, result: NewtonResult, sampling: Sampling) -> Any:
    theta, kind = result.theta, covariance_kind(likelihood.answers, sampling)
    if kind != "expected information":
        # The observed curvature keeps the sandwich right when the family is wrong.
        bread = np.linalg.inv(likelihood.at(theta).curvature)
        if kind != "sandwich":
            return bread
        return bread @ sampling.score_covariance(likelihood.scores(theta), len(theta)) @ bread
    information = likelihood.information(theta)
    if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] <= 0:
        raise diagnostics.explain(likelihood, result._replace(outcome="stalled"))
    return np.linalg.inv(information)
