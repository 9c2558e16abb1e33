"""A prediction question as an analysis, and its answer as something that predicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fedss.analyses.answers import Answer
from fedss.analyses.prediction import exact
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.prediction.noise_forecast import noise_forecast
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.rounds import Rounds, RoundState
from fedss.analyses.seam import Ask, Context, Done, Readings, Subject
from fedss.analyses.states import load_state
from fedss.arrays import Matrix, Vector
from fedss.study.terms import Terms

NOISY_ROUNDS, EXACT_ROUNDS = 24, 8


@dataclass(frozen=True)
class Prediction:
    problem: Problem
    rounds: int
    need: float = 1

    def forecast(self, context: Context, people: int) -> str:
        return noise_forecast(self.problem, context.noise, people)

    def begin(self, context: Context) -> Ask | Done:
        if self.problem.settings.method == "exact":
            return exact.begin(self.problem)
        return Rounds(self.problem, context).begin(RoundState())

    def step(self, context: Context, state: bytes, readings: Readings) -> Ask | Done:
        if self.problem.settings.method == "exact":
            return exact.step(self.problem, state, readings)
        if not state.startswith(b"{"):
            from fedss.analyses.prediction.resuming import resumed

            return resumed(Rounds(self.problem, context), state, readings)
        return Rounds(self.problem, context).step(load_state(RoundState, state), readings)


def prepare(subject: Subject) -> Prediction:
    return Prediction(Problem.of(subject), NOISY_ROUNDS if subject.noisy else EXACT_ROUNDS)


def predictor(answer: Answer, terms: Terms) -> tuple[Sequence[int], Callable[[Matrix], Vector]]:
    """The places of the columns that it reads, and a function of rows that hold just those."""
    model = SummaryModel.parse(answer.model)
    return model.features.places, model.predict
