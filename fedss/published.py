"""A study's answers in a Python session."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from fedss.analyses.answers import Answer, Results
from fedss.analyses.stored import results_of
from fedss.files import PathLike
from fedss.models import load_model
from fedss.results import Row, Tabular
from fedss.v1.model_pb2 import Model


class Published(Tabular):
    """One question's answer. It prints as `fedss show` does, and `to_frame()` gives its rows."""

    def __init__(self, answer: Answer, results: Results) -> None:
        self._answer, self._results = answer, results

    @property
    def rows(self) -> Sequence[Row]:
        return self._answer.rows

    @property
    def tests(self) -> Sequence[Row]:
        return self._answer.tests

    @property
    def people(self) -> Mapping[str, Any]:
        return self._answer.people

    @property
    def notes(self) -> Sequence[str]:
        return self._answer.notes

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        from fedss.reports.terminal import answer_text

        return answer_text(self._answer, self._results)

    def as_json(self) -> dict[str, Any]:
        """What `fedss show --json` prints, with this question alone."""
        name = self._answer.question.name
        return self._results.as_json() | {"questions": {name: self._answer.as_json()}}

    def _repr_html_(self) -> str:
        from fedss.reports.page import answer_fragment

        return answer_fragment(self._answer, self._results)


def answers(model: PathLike | Model) -> dict[str, Published]:
    """A study's answers, by the names of their questions.

    model: the study's model file.
    """
    results = (
        results_of(model) if isinstance(model, Model) else results_of(load_model(model), model)
    )
    return {answer.question.name: Published(answer, results) for answer in results.answers}
