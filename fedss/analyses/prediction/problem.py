"""What a prediction question asks: its outcome, its predictors and their public rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from fedss import limits
from fedss.analyses.accuracy.histogram import possible_range
from fedss.analyses.seam import Subject
from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.formulas import building
from fedss.formulas.building import Expression, columns_of
from fedss.queries.encoding import widths
from fedss.queries.variables import SITE
from fedss.study.frozen import ModelSettings
from fedss.study.spectrum import check_columns
from fedss.study.terms import Terms
from fedss.tables.identifiers import is_survey_weight
from fedss.tables.schema import Column


@dataclass(frozen=True, eq=False)
class Problem:
    subject: Subject
    places: tuple[int, ...]  # of the predictors, among the study's columns
    outcome_place: int

    @classmethod
    def of(cls, subject: Subject) -> Self:
        question = subject.question
        outcome = subject.find(question.outcome, "--outcome")
        places = [subject.find(name, "--columns") for name in question.columns]
        places = places or _usual_predictors(subject.study.terms, outcome)
        problem = cls(subject, tuple(places), outcome)
        _check(problem)
        return problem

    @property
    def terms(self) -> Terms:
        return self.subject.study.terms

    @property
    def settings(self) -> ModelSettings:
        return self.subject.study.settings

    @property
    def outcome(self) -> Column:
        return self.terms.columns[self.outcome_place]

    @cached_property
    def predictors(self) -> tuple[Column, ...]:
        return tuple(self.terms.columns[at] for at in self.places)

    @cached_property
    def public(self) -> Matrix:
        """A column for each predictor. It may have no rows."""
        return self.subject.public.take(self.places, axis=1)

    @property
    def width(self) -> int:
        """The predictors, counting each level."""
        return sum(widths(self.predictors))

    @property
    def unused_weights(self) -> list[str]:
        """Columns that are no default predictor because they look like survey weights."""
        known = self.terms.schema.weights, self.outcome.name
        found = [c.name for c in self.terms.columns if is_survey_weight(c) and c.name not in known]
        return [] if self.subject.question.columns else found

    @property
    def link(self) -> str:
        return "logistic" if self.outcome.levels else "identity"

    @property
    def range(self) -> tuple[float, float]:
        return possible_range(self.outcome)

    @cached_property
    def y(self) -> Expression:
        return building.columns(self.outcome_place).clip(*self.range)

    def weight(self, unit: float) -> Expression:
        """Each row's, in this unit. It is missing in a row that has no outcome."""
        return (self.subject.weight + 0 * self.y) / unit


def _usual_predictors(terms: Terms, outcome: int) -> list[int]:
    """No survey weight, not the site, and nothing made from what the outcome is made from."""
    inputs = [columns_of(value) for _, value in terms.variables.undated]
    barred = terms.schema.weights, SITE if terms.variables.sites else None
    return [
        at
        for at, column in enumerate(terms.columns)
        if not (column.name in barred or is_survey_weight(column) or inputs[at] & inputs[outcome])
    ]


def _check(problem: Problem) -> None:
    settings, rows = problem.settings, len(problem.public)
    check_columns(problem.predictors, problem.outcome)
    if len({*problem.places, problem.outcome_place}) <= len(problem.places):
        raise InputError("--columns has the outcome, or one column twice. Take it out.")
    if settings.method == "exact" and settings.gamma is None:
        raise InputError('method = "exact" needs a threshold. Set gamma under [model].')
    if settings.method == "exact" and problem.terms.schema.weights:
        raise InputError('method = "exact" cannot use --weights. Use method = "rounds".')
    if settings.method == "exact" and not 1 <= rows <= limits.MAX_CENTRES:
        raise InputError(
            f'method = "exact" needs 1 to {limits.MAX_CENTRES:,} public rows, and the study has '
            f'{rows:,}. Give such a file, or use method = "rounds".'
        )
