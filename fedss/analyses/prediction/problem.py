"""What a prediction question asks: its outcome, its predictors and their public rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fedss import limits
from fedss.analyses.seam import Subject
from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.formulas import building
from fedss.formulas.building import Expression, columns_of
from fedss.queries.variables import SITE
from fedss.study.frozen import ModelSettings
from fedss.study.outliers import is_wild
from fedss.study.spectrum import check_columns
from fedss.study.terms import Terms
from fedss.tables.schema import Column


@dataclass(frozen=True, eq=False)
class Problem:
    terms: Terms
    places: tuple[int, ...]  # of the predictors, among the study's columns
    outcome_place: int
    predictors: tuple[Column, ...]
    public: Matrix  # a column for each predictor; it may have no rows
    settings: ModelSettings
    level: float = 0.0  # the noise on a count of people that took the question's whole budget
    rounds: int = 0

    @classmethod
    def of(cls, subject: Subject) -> Self:
        question, study = subject.question, subject.study
        outcome = subject.find(question.outcome, "--outcome")
        places = [subject.find(name, "--columns") for name in question.columns]
        places = places or _usual_predictors(study.terms, outcome)
        predictors = tuple(subject.columns[at] for at in places)
        public = subject.public[:, places]
        problem = cls(study.terms, tuple(places), outcome, predictors, public, study.settings)
        _check(problem)
        return problem

    @property
    def outcome(self) -> Column:
        return self.terms.columns[self.outcome_place]

    @property
    def person(self) -> str | None:
        return self.terms.schema.person

    @cached_property
    def y(self) -> Expression:
        """Within its range."""
        value, outcome = building.columns(self.outcome_place), self.outcome
        return value if outcome.levels else value.clip(outcome.low, outcome.high)

    def without_outliers(self) -> Self:
        """With wild public values as empty cells, and the ranges of the others."""
        wild, columns = is_wild(self.public), list(self.predictors)
        wild[:, [bool(column.levels) for column in columns]] = False
        public = np.where(wild, np.nan, self.public)
        for at in np.flatnonzero(wild.any(axis=0)):
            cells = public[:, at]
            columns[at] = replace(columns[at], low=np.nanmin(cells), high=np.nanmax(cells))
        return replace(self, predictors=tuple(columns), public=public)


def _usual_predictors(terms: Terms, outcome: int) -> list[int]:
    """Not the weights or the site, and nothing that is made from what the outcome is made from."""
    inputs = [columns_of(value) for column, value in terms.variables.scope if not column.date]
    barred = terms.schema.weights, SITE if terms.variables.sites else None
    return [
        at
        for at, column in enumerate(terms.columns)
        if column.name not in barred and not inputs[at] & inputs[outcome]
    ]


def _check(problem: Problem) -> None:
    settings, rows = problem.settings, len(problem.public)
    check_columns(problem.predictors, problem.outcome)
    if len({*problem.places, problem.outcome_place}) <= len(problem.places):
        raise InputError("--columns has the outcome, or one column twice. Take it out.")
    if settings.method == "exact" and settings.gamma is None:
        raise InputError('method = "exact" needs a threshold. Set gamma under [model].')
    if settings.method == "exact" and not 1 <= rows <= limits.MAX_CENTRES:
        raise InputError(
            f'method = "exact" needs 1 to {limits.MAX_CENTRES:,} public rows, and the study has '
            f'{rows:,}. Give such a file, or use method = "rounds".'
        )
