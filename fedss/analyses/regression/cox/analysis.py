"""The rounds: how long follow-up lasts; a life table and the census; the fit; and its check."""

import math
from dataclasses import dataclass, replace

from fedss.analyses.answers import Answer, Row
from fedss.analyses.regression import fit
from fedss.analyses.regression.answer import answer_of
from fedss.analyses.regression.census import complete, read_census
from fedss.analyses.regression.cox.baseline import Baseline
from fedss.analyses.regression.cox.entries import with_table_noise
from fedss.analyses.regression.cox.likelihood import Cox
from fedss.analyses.regression.cox.outliers import with_outliers
from fedss.analyses.regression.cox.proportional import Check
from fedss.analyses.regression.cox.spells import Spells
from fedss.analyses.regression.cox.truncation import with_truncation
from fedss.analyses.regression.engine import MAX_PARAMETERS, ROUNDS, Engine
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.forecast import forecast
from fedss.analyses.regression.predicting import model_of
from fedss.analyses.seam import Ask, Context, Done, Readings, Request, Subject
from fedss.analyses.states import dump_state, load_state
from fedss.analyses.survival.grid import Grid, Spread, time_ladder
from fedss.errors import InputError
from fedss.formulas.design import Formula
from fedss.phrases import declared, quoted, short, tidy

TIMES, TABLE, CHECK = 0.015, 0.075, 0.05  # shares of the budget; the fit has the rest
CELLS, EXACT_CELLS = 160, 1024  # twice as many with entries, which make the order matter more
MOST_COUNTS = 8192  # cells of all strata together
PLENTY = 5000  # people, in sds of a count's noise, who can afford the cells of an exact study
FEWEST_ROUNDS = 4
# A private fit has run away if it expects so many events for each person with one; with --person.
RUNAWAY = 10, 50
COSTS = 13.5, 21.0  # as in forecast.py, on the cohorts of benchmarks/survival_cox.py


@dataclass(frozen=True, eq=False)
class State:
    grid: Grid | None = None
    baseline: Baseline | None = None
    engine: bytes = b""
    fit: Fit | None = None


class CoxRegression:
    need, rounds = 1.5, ROUNDS + 2

    def __init__(self, subject: Subject, formula: Formula) -> None:
        if subject.question.family not in ("", "cox"):
            raise InputError("Surv() means Cox regression. Leave out --family.")
        self.subject, self.formula = subject, formula.without_intercept()
        self.spells = Spells.of(formula)
        self._key = b""
        self._use(Baseline.flat(self.spells.strata))

    def forecast(self, context: Context, people: int) -> str:
        return forecast(self.engine, context, people, COSTS)

    def begin(self, context: Context) -> Ask | Done:
        if context.rounds < FEWEST_ROUNDS:
            return Answer(notes=[fit.NO_ROUNDS])
        times = time_ladder(self.spells.follow).cells(self.spells.follow.time * complete(self.cox))
        return Ask([Request("times", times, 1, TIMES)], dump_state(State()))

    def step(self, context: Context, content: bytes, readings: Readings) -> Ask | Done:
        state, inner = load_state(State, content), replace(context, rounds=context.rounds - 2)
        if state.grid is None:
            return self._ask_table(inner, readings)
        baseline = state.baseline or Baseline.read(
            state.grid,
            readings,
            read_census(self.subject, readings).events,
            MAX_PARAMETERS - self.cox.size,
        )
        state = replace(state, baseline=baseline)
        self._use(baseline)
        if state.fit:
            return self._answer(state.fit, self._check(state.fit).tests(readings["trend"]))
        found = self.engine.step(inner, state.engine, readings)
        if isinstance(found, Ask):
            return Ask(found.requests, dump_state(replace(state, engine=found.state)))
        if context.noise and found.curvature.any():  # or else nothing was fitted
            found = self._allowed_for(found)
        if not (check := self._check(found)).tested:
            return self._answer(found, [])
        return Ask([check.request(context, CHECK)], dump_state(replace(state, fit=found)))

    def _use(self, baseline: Baseline) -> None:
        if (key := dump_state(baseline)) != self._key:
            self._key, self.cox = key, Cox(self.formula, self.spells, baseline)
            self.engine = Engine(self.subject, self.cox, 1 - TIMES - TABLE - CHECK)

    def _ask_table(self, context: Context, readings: Readings) -> Ask:
        """The census needs no baseline, so it goes in the same round."""
        spells, follow = self.spells, self.spells.follow
        spread = Spread.read(time_ladder(follow), readings["times"], follow.longest(self.subject))
        cells = EXACT_CELLS if spread.people >= PLENTY * context.noise else CELLS
        cells = min(cells * (2 if spells.entry else 1), MOST_COUNTS // spells.strata)
        grid, census = Grid(spread.cuts(cells, follow.limit)), self.engine.begin(context)
        table = spells.requests(self.subject, grid, complete(self.cox), TABLE)
        return Ask([*table, *census.requests], dump_state(State(grid, engine=census.state)))

    def _allowed_for(self, found: Fit) -> Fit:
        """With the errors that the engine does not know of."""
        frame = self.engine.frame(found.census)
        observed = found.census.people * frame.reference.event_share * frame.weights.mean()
        most = RUNAWAY[bool(self.subject.study.terms.schema.person)]
        if self.cox.expected(found.curvature) > most * observed:
            return fit.no_fit(found.census, frame.size, fit.UNSETTLED)
        return with_table_noise(self.cox, with_truncation(self.cox, with_outliers(frame, found)))

    def _check(self, found: Fit) -> Check:
        wanted = (self.subject.noisy and self.engine.focus) or range(self.cox.size)
        tested = [at for at in wanted if not found.reasons[at]]
        return Check(self.cox, self.engine.frame(found.census), found, tested)

    def _answer(self, found: Fit, tests: list[Row]) -> Answer:
        frame, follow = self.engine.frame(found.census), self.spells.follow
        answer, event = answer_of(frame, found), self.formula.outcomes[-1].kind.name
        notes = [f"The event is {quoted(event)} = {short(follow.causes[0])}."]
        if follow.causes[1:]:
            notes.append("Competing events count as censored, so the hazards are cause-specific.")
        details = {"methods": self._methods(notes, bool(tests)), "censored_at": follow.limit}
        return replace(
            answer,
            tests=[*answer.tests, *tests],
            notes=[*notes, *answer.notes, *dict.fromkeys(t["note"] for t in tests if t["note"])],
            details={**answer.details, **details},
            model=model_of(frame, found),
        )

    def _methods(self, notes: list[str], checked: bool) -> str:
        baseline, limit = self.cox.baseline, self.spells.follow.limit
        sentences = [
            *notes,
            f"Times were grouped into {len(baseline.grid.edges):,} intervals, with Efron's rule "
            "for ties. The baseline hazard was a life table's, times the exponential of a "
            f"polynomial of degree {max(*baseline.terms, 1) - 1} that was fitted with the "
            f"coefficients{' in each stratum' * (self.spells.strata > 1)}.",
        ]
        if limit < math.inf:
            sentences.append(f"Follow-up was censored just before {declared(tidy(limit))}.")
        if checked:
            sentences.append(
                "Proportional hazards were checked by a score test against the Kaplan-Meier "
                "transform of time."
            )
        return " ".join(sentences)
