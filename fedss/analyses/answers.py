"""A question's answer, and all of a study's: as data, and as they stand in a model file."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fedss.errors import InputError
from fedss.study.questions import Question
from fedss.study.terms import Terms
from fedss.v1 import results_pb2

Z95 = 1.959963984540054
SMALL_COUNT = 5  # without noise, a count of people from 1 to below this is hidden

Row = dict[str, Any]
_CONTENT = {"people": dict, "rows": list, "tests": list, "notes": list, "details": dict}


@dataclass(frozen=True, eq=False)
class Answer:
    """All that an analysis puts here is published. NaN becomes null, for a figure not given."""

    people: Mapping[str, Any] = field(default_factory=dict)  # "analysed", "missing"…: see people.py
    rows: Sequence[Row] = ()  # each with "estimate", "low" and "high", and a "note" if null
    tests: Sequence[Row] = ()
    notes: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict)  # more for the JSON and the report
    model: bytes = field(default=b"", repr=False)  # what predicts, in the kind's own form
    # The runner adds the rest.
    question: Question = Question("table", "unnamed")  # noqa: RUF009 (it is frozen)
    sites: tuple[str, ...] = ()
    planned: bool = True
    rounds: int = 0
    spent: float = 0.0  # a share of the study's budget

    def as_json(self) -> dict[str, Any]:
        question = self.question
        own = {
            "kind": question.kind,
            "options": question.options,
            "sites": self.sites,
            "planned": self.planned,
            "share": question.share,
            "rounds": self.rounds,
            **{name: getattr(self, name) for name in _CONTENT if name != "details"},
        }
        return dict(_plain(own | {key: x for key, x in self.details.items() if key not in own}))

    def to_message(self) -> results_pb2.Answered:
        return results_pb2.Answered(
            question=self.question.to_message(),
            sites=self.sites,
            planned=self.planned,
            rounds=self.rounds,
            spent=self.spent,
            content=json.dumps({name: _plain(getattr(self, name)) for name in _CONTENT}),
            model=self.model,
        )

    @classmethod
    def from_message(cls, message: results_pb2.Answered) -> Self:
        try:
            content = json.loads(message.content)
            sound = {name: type(value) for name, value in content.items()} == _CONTENT
        except (ValueError, AttributeError, RecursionError):
            sound = False
        if not sound or not all(type(row) is dict for row in content["rows"] + content["tests"]):
            raise InputError("an answer cannot be read")
        return cls(
            **content,
            model=message.model,
            question=Question.from_message(message.question),
            sites=tuple(message.sites),
            planned=message.planned,
            rounds=message.rounds,
            spent=message.spent,
        )


@dataclass(frozen=True, eq=False)
class Results:
    """See Results in results.proto."""

    terms: Terms
    answers: tuple[Answer, ...]
    simulated: bool
    sites: tuple[str, ...]
    dropped: tuple[str, ...]
    rounds: int
    spent: float
    spent_alone: float

    @classmethod
    def from_message(cls, message: results_pb2.Results) -> Self:
        if not (0 <= message.spent <= 1.001 and 0 <= message.spent_alone <= len(message.sites)):
            raise InputError("its account makes no sense")
        return cls(
            Terms.parse(message.terms),
            tuple(map(Answer.from_message, message.answers)),
            message.simulated,
            tuple(message.sites),
            tuple(message.dropped),
            message.rounds,
            message.spent,
            message.spent_alone,
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "study": self.terms.id,
            "title": self.terms.title,
            "simulated": self.simulated,
            "noise": self.terms.budget is not None,
            "sites": list(self.sites),
            "dropped": list(self.dropped),
            "rounds": self.rounds,
            "spent": self.spent,
            "questions": {answer.question.name: answer.as_json() for answer in self.answers},
        }


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
