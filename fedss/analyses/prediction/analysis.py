"""A prediction question as an analysis, and its answer as something that predicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fedss.analyses.answers import Answer
from fedss.analyses.prediction import exact, rounds
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.prediction.noise_forecast import noise_forecast
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.records import from_fields, to_fields
from fedss.analyses.seam import Ask, Context, Done, Readings, Subject
from fedss.arrays import Matrix, Vector
from fedss.study.terms import Terms
from fedss.v1.summary_pb2 import AnalysisState

_MEASURES = {"R²": "r2", "AUC": "auc", "Brier score": "brier"}


@dataclass(frozen=True)
class Prediction:
    problem: Problem
    rounds: int
    need: float = 1

    def forecast(self, context: Context, people: int) -> str:
        return noise_forecast(self._in(context), people)

    def begin(self, context: Context) -> Ask | Done:
        if self.problem.settings.method == "exact":
            return exact.begin(self._in(context))
        return _stored(rounds.begin(self._in(context), len(context.sites)))

    def step(self, context: Context, state: bytes, readings: Readings) -> Ask | Done:
        message, problem = AnalysisState.FromString(state), self._in(context)
        if problem.settings.method == "exact":
            return answer_of(exact.step(problem, message, readings))
        return _stored(
            rounds.step(problem, from_fields(rounds.Progress, message.progress), readings)
        )

    def _in(self, context: Context) -> Problem:
        return replace(self.problem, level=context.noise, rounds=context.rounds)


def prepare(subject: Subject) -> Prediction:
    problem = Problem.of(subject)
    exact = problem.settings.method == "exact"
    return Prediction(problem if exact else problem.without_outliers(), 24 if subject.noisy else 8)


def predictor(answer: Answer, terms: Terms) -> tuple[Sequence[int], Callable[[Matrix], Vector]]:
    """The places of the columns that it reads, and a function of rows that hold just those."""
    model = SummaryModel.parse(answer.model)
    return model.features.places, model.predict


def answer_of(model: SummaryModel) -> Answer:
    found, content = model.findings, model.to_message().SerializeToString()
    if found is None:
        return Answer(model=content)
    rows = [
        {"group": None, "measure": _MEASURES[one.name], "estimate": one.value}
        | {"low": one.low, "high": one.high}
        for one in (() if found.outcome.mean.hidden else found.accuracy)
    ]
    return Answer({"analysed": found.people.value}, rows, notes=found.notes, model=content)


def _stored(result: rounds.Next) -> Ask | Done:
    if isinstance(result, SummaryModel):
        return answer_of(result)
    progress, requests, features = result
    return Ask(requests, AnalysisState(progress=to_fields(progress)).SerializeToString(), features)
