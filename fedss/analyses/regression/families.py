"""Which likelihood a question means."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fedss.analyses.regression.glm import Linear, Logistic, Poisson, binary
from fedss.analyses.regression.likelihood import Likelihood
from fedss.analyses.regression.survey import outcomes
from fedss.analyses.seam import Subject
from fedss.errors import InputError
from fedss.formulas.building import Expression, columns, evaluate
from fedss.formulas.design import Formula, parse_formula
from fedss.queries.variables import SITE
from fedss.study.terms import Terms
from fedss.tables.schema import Column

FAMILIES: dict[str, Callable[[Formula], Likelihood]] = {
    "linear": Linear,
    "logistic": Logistic,
    "poisson": Poisson,
}


def formula_in(
    terms: Terms,
    text: str,
    column: Callable[[int], Expression] = columns,
    sites: Sequence[str] = (),
) -> Formula:
    """`column` gives what stands for each of the study's columns.

    The levels of "site" are the `sites` that answer, unless the formula names one that does not.
    """
    scope = [(kind, column(at)) for at, kind in enumerate(terms.columns)]
    apart = [terms.schema.weights or ""]
    if sites:
        with suppress(InputError):
            return parse_formula(text, [_among(sites, terms, *one) for one in scope], apart)
    return parse_formula(text, scope, apart)


def _among(
    sites: Sequence[str], terms: Terms, kind: Column, value: Expression
) -> tuple[Column, Expression]:
    left = tuple(level for level in kind.levels if level in sites)
    if kind.name != SITE or left == kind.levels or kind.levels != terms.sites:
        return kind, value
    places = np.array([left.index(level) if level in left else 0 for level in kind.levels], float)
    stays = value.lookup(np.isin(kind.levels, left).astype(float))
    return replace(kind, levels=left, high=len(left) - 1), value.lookup(places).only_if(stays)


def family_of(subject: Subject, formula: Formula) -> str:
    family = subject.question.family or _inferred(subject, formula)
    if family not in (known := [*FAMILIES, *outcomes.FAMILIES]):
        raise InputError(f'--family is "{family[:40]}". Give one of {", ".join(known)}.')
    if formula.strata:
        raise InputError("In the formula: strata() goes with Surv(). Write the column as a term.")
    return family


def _inferred(subject: Subject, formula: Formula) -> str:
    outcome = formula.outcomes[0]
    public = evaluate([outcome.expression], subject.public)[0]
    if binary(outcome) is not None and np.isin(public[np.isfinite(public)], (0, 1)).all():
        return "logistic"
    if outcomes.reads_as_groups(outcome):
        return "poisson"
    if outcome.kind.levels:
        raise InputError(
            f'"{formula.outcome}" has {len(outcome.kind.levels)} levels, so its family is unclear. '
            "Give --family ordinal if they are in order, or poisson, zip or negbin if they are "
            "counts. Or write a condition before the ~."
        )
    if formula.offset:
        raise InputError(
            "With an offset, the family is not clear. Give --family, as a rule poisson."
        )
    return "linear"
