"""Which likelihood a question means."""

from collections.abc import Callable

import numpy as np

from fedss.analyses.regression.glm import Linear, Logistic, Poisson, binary
from fedss.analyses.regression.likelihood import Likelihood
from fedss.analyses.seam import Subject
from fedss.errors import InputError
from fedss.formulas.building import Expression, columns, evaluate
from fedss.formulas.design import Formula, parse_formula
from fedss.study.terms import Terms

FAMILIES: dict[str, Callable[[Formula], Likelihood]] = {
    "linear": Linear,
    "logistic": Logistic,
    "poisson": Poisson,
}


def formula_in(terms: Terms, text: str, column: Callable[[int], Expression] = columns) -> Formula:
    """`column` gives what stands for each of the study's columns."""
    scope = [(kind, column(at)) for at, kind in enumerate(terms.columns)]
    return parse_formula(text, scope, [terms.schema.weights or ""])


def likelihood_of(subject: Subject, formula: Formula) -> Likelihood:
    family = subject.question.family or _inferred(subject, formula)
    if family not in FAMILIES:
        raise InputError(f'--family is "{family[:40]}". Give one of {", ".join(FAMILIES)}.')
    if formula.strata:
        raise InputError("In the formula: strata() goes with Surv(). Write the column as a term.")
    return FAMILIES[family](formula)


def _inferred(subject: Subject, formula: Formula) -> str:
    outcome = formula.outcomes[0]
    public = evaluate([outcome.expression], subject.public)[0]
    if binary(outcome) and np.isin(public[np.isfinite(public)], (0, 1)).all():
        return "logistic"
    if outcome.kind.levels:
        raise InputError(
            f'"{formula.outcome}" has {len(outcome.kind.levels)} levels, so its family is unclear. '
            "Give --family, or write a condition before the ~."
        )
    if formula.offset:
        raise InputError(
            "With an offset, the family is not clear. Give --family, as a rule poisson."
        )
    return "linear"
