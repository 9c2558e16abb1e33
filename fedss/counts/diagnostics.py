"""Why these rows have no estimates, in words that lead to a cure."""

import numpy as np

from fedss.counts.families import FAMILIES
from fedss.counts.groups import Answers, labels
from fedss.counts.likelihood import Likelihood
from fedss.counts.newton import NewtonResult
from fedss.counts.sampling import Sampling
from fedss.errors import InputError
from fedss.formulas.terms import INTERCEPT

MAX_LOG_ALPHA = 5.0  # past this, a truncated negative binomial is all but the logarithmic series
NO_EXCESS_ZEROS = (
    "There are no excess zeros: the answers have no more zeros than a Poisson model gives, so "
    "P(structural zero) runs to 0. Use --family poisson or negbin."
)


def refuse_hopeless(family: str, answers: Answers, sampling: Sampling, parameters: int) -> None:
    """What can be seen before fitting."""
    codes, groups = answers.codes, answers.groups
    used = np.flatnonzero(np.bincount(codes))
    low, high = answers.low[used], answers.high[used]
    if (low == answers.floor[used]).all() and high.max() < np.inf:
        what = "zero" if high.max() == 1 else "in the lowest group"
        raise InputError(
            f"The answers are all {what}, so the mean has no estimate above 0. Check the answer "
            "column: a model cannot be fitted to all zeros."
        )
    if high.min() == np.inf and low.min() > 0:
        raise InputError(
            "The answers are all in the open top group, so the mean has no finite estimate "
            "(separation). Check the answer column and --groups."
        )
    needed = 2 if family == "poisson" else 3
    if groups is not None and not answers.waves and len(groups) < needed:
        raise _too_few_groups(
            family, f"the scheme has only {len(groups)} ({', '.join(labels(groups))})"
        )
    if family == "zip" and low.min() > 0:
        raise InputError("No answer is zero, so there are no excess zeros. Use another --family.")
    if 0 < sampling.cluster_count <= parameters:
        raise InputError(
            f"There are too few clusters: {sampling.cluster_count} for {parameters} parameters. "
            "Give smaller clusters, or drop terms."
        )
    if (people := sampling.people(len(codes))) < parameters:
        raise InputError(
            f"There are too few rows: {people} for {parameters} parameters. "
            "Drop terms, or add rows."
        )


def explain(likelihood: Likelihood, result: NewtonResult) -> InputError:
    """The cause of an iteration that did not converge."""
    family, used = likelihood.family, len(np.unique(likelihood.answers.codes))
    if family != "poisson" and used < 3:
        return _too_few_groups(family, f"the answers fall in only {used}")
    if family == "negbin" and likelihood.answers.floor.all() and result.theta[-1] > MAX_LOG_ALPHA:
        return InputError(
            "The answers are more spread than any truncated negative binomial: alpha runs to "
            "infinity and the mean to 0. Add the rows of those who answered zero, or use "
            "--family poisson."
        )
    if result.outcome == "stalled":
        return InputError(
            "The fit did not converge: no maximum of the likelihood was found. Look for extreme "
            "values in the columns, or try fewer terms or another --family."
        )
    second = likelihood.predictors(result.theta)[1]
    if family == "zip" and second.max() < -10:
        return InputError(NO_EXCESS_ZEROS)
    count, other = _running_terms(likelihood, result)
    if family == "negbin" and other and result.direction[-1] < 0:
        return InputError(
            "There is no overdispersion: the answers vary no more than Poisson counts do, so the "
            "negative binomial's alpha runs to 0. Use --family poisson."
        )
    if family == "zip" and not count:
        return InputError(
            f"Separation in the zero part, by {_named(other)}: some rows that it marks out have no "
            "excess zeros, or only zeros, so the estimate runs to infinity. Give --zero without "
            'it (--zero "1" for no terms), merge rare levels, or use another --family.'
        )
    return InputError(
        f"Separation by {_named(count or other)}: the rows that it marks out all give the lowest "
        "answer, or all the highest, so the estimate runs to infinity. Drop the term, or merge "
        "rare levels."
    )


def _running_terms(likelihood: Likelihood, result: NewtonResult) -> tuple[list[str], list[str]]:
    """The terms of each part that take a real share of the endless direction."""
    parts = zip(likelihood.bases, likelihood.split(result.direction), strict=True)
    moves = [dict(zip(b.terms, np.abs(b.to_standard @ part), strict=True)) for b, part in parts]
    least = 0.02 * max(max(move.values()) for move in moves)
    found = [[term for term, size in move.items() if size > least] for move in moves]
    return found[0], found[1] if len(found) > 1 else []


def _named(terms: list[str]) -> str:
    terms = [term for term in terms if term != INTERCEPT] or terms
    return ", ".join(f'"{term}"' for term in terms[:8]) + (" and others" if terms[8:] else "")


def _too_few_groups(family: str, found: str) -> InputError:
    if family == "poisson":
        return InputError(f"Too few groups: a fit needs 2, and {found}. Give finer --groups.")
    return InputError(
        f"Too few groups for the family: {FAMILIES[family]} needs 3, and {found}. "
        "Use --family poisson, or finer groups."
    )
