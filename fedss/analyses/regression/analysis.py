"""`ask regression`: the engine's fit, and then the risks that a two-level focus has."""

from dataclasses import dataclass, replace
from functools import cache, partial

from fedss.analyses.answers import Row
from fedss.analyses.regression import marginal
from fedss.analyses.regression.answer import answer_of
from fedss.analyses.regression.cox.analysis import CoxRegression
from fedss.analyses.regression.engine import ROUNDS, Engine
from fedss.analyses.regression.families import FAMILIES, family_of, formula_in
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.forecast import forecast
from fedss.analyses.regression.likelihood import Likelihood
from fedss.analyses.regression.predicting import model_of
from fedss.analyses.regression.survey.analysis import SurveyRegression
from fedss.analyses.regression.survey.outcomes import is_of_answers
from fedss.analyses.seam import Analysis, Ask, Context, Done, Readings, Subject
from fedss.analyses.states import dump_state, load_state


@dataclass(frozen=True, eq=False)
class State:
    engine: bytes
    size: float = 0.0  # of a large person, for the risks
    fit: Fit | None = None


class Regression:
    need, rounds = 1.5, ROUNDS

    def __init__(self, subject: Subject, likelihood: Likelihood) -> None:
        self.subject, self.likelihood = subject, likelihood
        self.contrast = marginal.two_level_focus(subject, likelihood)
        self.engine = Engine(subject, likelihood, 1 - marginal.SHARE * (self.contrast is not None))

    def forecast(self, context: Context, people: int) -> str:
        return forecast(self.engine, context, people)

    def begin(self, context: Context) -> Ask | Done:
        ask = self.engine.begin(context)
        sizes = (
            [] if self.contrast is None else [marginal.sizes_request(self.subject, self.likelihood)]
        )
        return Ask([*ask.requests, *sizes], dump_state(State(ask.state)))

    def step(self, context: Context, content: bytes, readings: Readings) -> Ask | Done:
        state = load_state(State, content)
        if state.fit:
            return self._answer(
                state.fit, self._risks(context, state.fit, state.size).rows(readings)
            )
        if "sizes" in readings:
            state = replace(state, size=marginal.large_size(self.subject, readings["sizes"]))
        rounds = context.rounds - (self.contrast is not None)
        found = self.engine.step(replace(context, rounds=rounds), state.engine, readings)
        if isinstance(found, Ask):
            return Ask(found.requests, dump_state(replace(state, engine=found.state)))
        if self.contrast is None or any(found.reasons[at] for at in self.engine.focus):
            return self._answer(found, [])
        requests = self._risks(context, found, state.size).requests()
        return Ask(requests, dump_state(State(b"", state.size, found)))

    def _risks(self, context: Context, fit: Fit, size: float) -> marginal.Standardisation:
        assert self.contrast is not None
        frame = self.engine.frame(fit.census)
        return marginal.Standardisation(frame, fit, self.contrast, size, context.sites)

    def _answer(self, fit: Fit, risks: list[Row]) -> Done:
        frame = self.engine.frame(fit.census)
        answer = answer_of(frame, fit)
        details = {**answer.details, "marginal": risks}
        if self.contrast is not None:
            details["contrast"] = self.subject.columns[self.contrast].levels or ("0", "1")
        return replace(answer, details=details, model=model_of(frame, fit))


class AmongSites:
    """The analysis for the sites that answer, since a lost one is no level of "site"."""

    def __init__(self, subject: Subject) -> None:
        self._among = cache(partial(_analysis, subject))
        everyone = self._among(subject.study.terms.sites)
        self.need, self.rounds, self.forecast = everyone.need, everyone.rounds, everyone.forecast

    def begin(self, context: Context) -> Ask | Done:
        return self._among(context.sites).begin(context)

    def step(self, context: Context, state: bytes, readings: Readings) -> Ask | Done:
        return self._among(context.sites).step(context, state, readings)


def prepare(subject: Subject) -> Analysis:
    return AmongSites(subject)


def _analysis(subject: Subject, sites: tuple[str, ...]) -> Analysis:
    formula = formula_in(subject.study.terms, subject.question.formula, sites=sites)
    if formula.is_survival:
        return CoxRegression(subject, formula)
    if is_of_answers(family := family_of(subject, formula), formula.outcomes[0]):
        return SurveyRegression(subject, formula, family)
    return Regression(subject, FAMILIES[family](formula))
