"""A tally of the answers travels with the census. The engine then fits the family made from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fedss.analyses.regression import engine
from fedss.analyses.regression.census import complete
from fedss.analyses.regression.engine import ROUNDS, Engine
from fedss.analyses.regression.forecast import forecast
from fedss.analyses.regression.survey.family import Family, Tally
from fedss.analyses.regression.survey.ordinal import Ordinal
from fedss.analyses.regression.survey.outcomes import scale_of, scheme_of
from fedss.analyses.seam import Ask, Context, Done, Readings, Request, Subject
from fedss.analyses.states import dump_state, load_state
from fedss.errors import InputError
from fedss.formulas.building import evaluate, once_per_person
from fedss.formulas.design import Formula
from fedss.queries.statistics import Cells

TALLY_SHARE = 0.025


@dataclass(frozen=True, eq=False)
class State:
    engine: bytes
    tally: Tally | None = None


class SurveyRegression:
    need, rounds = 1.5, ROUNDS

    def __init__(self, subject: Subject, formula: Formula, family: str) -> None:
        self.subject, outcome = subject, formula.outcomes[0]
        public = evaluate([outcome.expression], subject.public)[0]
        if (np.nan_to_num(public) % 1).any():
            raise InputError(
                f'--family {family} needs whole numbers, and "{formula.outcome}" has fractions in '
                "the public rows. Use another family, or cut()."
            )
        self.family: Callable[[Tally], Family]
        if family == "ordinal":
            scale = scale_of(outcome)
            self.family = partial(Ordinal, formula, scale)
            self.cell, self.cells = scale.cell, len(scale.labels)
        else:
            from fedss.analyses.regression.survey.mixtures import COUNTS  # it needs scipy

            scheme = scheme_of(outcome, family)
            self.family = partial(COUNTS[family], formula, scheme)
            self.cell, self.cells = scheme.cell, len(scheme.groups)
        self._key = b""
        self._use(Tally(np.ones(self.cells)))

    def forecast(self, context: Context, people: int) -> str:
        return forecast(self.engine, context, people)

    def begin(self, context: Context) -> Ask | Done:
        census = self.engine.begin(context)
        tally = Cells(self.cell, self.cells, value=once_per_person(complete(self.likelihood)))
        requests = [*census.requests, Request("tally", tally, 1, TALLY_SHARE)]
        return Ask(requests, dump_state(State(census.state)))

    def step(self, context: Context, content: bytes, readings: Readings) -> Ask | Done:
        state = load_state(State, content)
        tally = state.tally or Tally(readings["tally"].sums.ravel(), readings["tally"].noise)
        self._use(tally)
        found = self.engine.step(context, state.engine, readings)
        if isinstance(found, Ask):
            return Ask(found.requests, dump_state(State(found.state, tally)))
        search = load_state(engine.State, state.engine).search
        step = found.theta - (search.theta if search else found.theta)
        with np.errstate(all="ignore"):
            return self.likelihood.answer(self.engine.frame(found.census), found, step)

    def _use(self, tally: Tally) -> None:
        if (key := dump_state(tally)) != self._key:
            self._key, self.likelihood = key, self.family(tally)
            self.engine = Engine(self.subject, self.likelihood, 1 - TALLY_SHARE)
            if self.likelihood.family == "zip":  # both parts are wanted alike
                self.engine.wanted = np.tile(self.engine.wanted[: self.engine.size // 2], 2)
