"""The default estimator: which round comes next, and what it asks.

describe → locate → shape → scout → fit → evaluate. The scout fits a rough model to learn which
columns matter. A phase is left out where the rounds or the budget cannot pay for it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fedss.analyses.accuracy.binary import Binary
from fedss.analyses.accuracy.census import Census
from fedss.analyses.accuracy.histogram import Distribution
from fedss.analyses.accuracy.numeric import Numeric
from fedss.analyses.accuracy.target import Target
from fedss.analyses.answers import Answer
from fedss.analyses.prediction import one_round, result
from fedss.analyses.prediction.basis import adapts, cached_features
from fedss.analyses.prediction.fitting import FitState, Fitting, Step
from fedss.analyses.prediction.locating import Look
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.prediction.noise_forecast import too_few
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.reference import reference_rows
from fedss.analyses.prediction.shaping import Shaping
from fedss.analyses.prediction.starting import constant_score, start
from fedss.analyses.seam import Ask, Context, Done, Reading, Readings, Request, scaled
from fedss.analyses.states import dump_state
from fedss.analyses.table import Table
from fedss.arrays import Matrix
from fedss.formulas.building import once_per_person
from fedss.queries.features import Features
from fedss.queries.statistics import Cells

# Of the budget. The fit takes the rest, and the evaluation also takes what the fit leaves.
TABLE_SHARE, CENSUS_SHARE, OUTCOME_SHARE = 0.05, 0.015, 0.015
SCOUT_SHARE, EVALUATION_SHARE = 0.16, 0.17
TABLE_ROUNDS, LOCATING_ROUNDS, SCOUT_ROUNDS, FIT_ROUNDS = 3, 3, 4, 8
TABLE_COLUMNS = 500  # Table 1 describes no more
SETTLED = {"scout": 0.03, "fit": 0.001}  # of the stake: a step or a noise that costs less is let be
SCOUT_PEOPLE = 30  # sd of noise, times the root of the columns: fewer people skip the scout
NO_CENSUS = Census(0, 0, 0, 0, 0, 1, 1, 1, uniform=True)


@dataclass(frozen=True, eq=False)
class RoundState:
    phase: str = "describe"
    rounds: int = 0  # asked so far
    spent: float = 0.0  # of the budget
    left: int = 0  # the phase's rounds
    share: float = 0.0  # and its budget; in a fit, what is left of them
    table: bytes = b""  # Table 1's own state,
    described: dict[str, Any] = field(default_factory=dict)  # and then its answer
    census: Census = NO_CENSUS
    outcome: Distribution = field(default_factory=lambda: Distribution(np.zeros(1), np.ones(1)))
    look: Look | None = None  # at a numeric outcome: the one asked for, or else one that is due
    located: bool = False  # it has had a closer look than the first round's
    reference: Matrix = field(default_factory=lambda: np.empty((0, 0)))
    fit: FitState | None = None
    fitted: result.Fitted | None = None
    readings: dict[str, Reading] = field(default_factory=dict)  # the evaluation's


@dataclass(frozen=True)
class Rounds:
    problem: Problem
    context: Context

    def begin(self, state: RoundState) -> Ask | Done:
        problem, share, rounds = self.problem, 1 - state.spent, self.context.rounds - state.rounds
        state = replace(
            state,
            left=min(max(rounds // 4, 1), TABLE_ROUNDS),
            share=share * TABLE_SHARE,
        )
        requests = Census.requests(problem.subject, problem.y, share * CENSUS_SHARE)
        if problem.link == "identity":
            state = replace(state, look=(look := Look(share * OUTCOME_SHARE)))
            requests.append(look.request(problem))
        elif problem.terms.schema.person:
            cells = Cells(problem.y, 2, value=once_per_person(1 + 0 * problem.y))
            requests.append(Request("outcome", cells, 1, share * OUTCOME_SHARE))
        if rounds == 1:
            share -= state.share + math.fsum(request.share for request in requests)
            fit, more = one_round.requests(problem, self._noise(share), share)
            state, requests = replace(state, fit=fit), requests + more
        return self._describe(state, self._table.begin(self._table_context(state)), requests)

    def step(self, state: RoundState, readings: Readings) -> Ask | Done:
        if "people" in readings:
            state = replace(state, census=Census.of(self.problem.subject, readings))
        if "outcome" in readings:
            state = self._with_outcome(state, readings["outcome"])
        if state.phase == "describe":
            table = self._table.step(self._table_context(state), state.table, readings)
            return self._describe(
                replace(state, readings=dict(readings) if state.fit else {}), table, []
            )
        if state.phase == "locate":
            return self._locate(state)
        if state.phase == "shape":
            return self._scout(replace(state, reference=self._shaping(state).shaped(readings)))
        if state.phase == "evaluate":
            return self.evaluate(replace(state, readings={**state.readings, **readings}))
        assert state.fit
        step = Fitting(self.problem, state.census, state.reference, state.fit).stepped(readings)
        solved = not self.context.noise and self.problem.link == "identity"
        if state.left and not solved and max(step.gain, step.noise_loss) > SETTLED[state.phase]:
            return self._ask_fit(state, step.state)
        return self._fit(state, step) if state.phase == "scout" else self._fitted(state, step)

    def evaluate(self, state: RoundState) -> Ask | Done:
        assert state.fitted
        problem, fitted, census = self.problem, state.fitted, state.census
        if state.phase != "evaluate":
            state = replace(state, phase="evaluate", share=1 - state.spent, readings={})
            if (
                self.context.rounds - state.rounds < self._evaluating(census)
                or state.share < OUTCOME_SHARE
            ):
                return result.answer(
                    problem, self.context.noise, fitted, census, state.described, None
                )
        model, noise = SummaryModel.parse(fitted.model), self._noise(state.share)
        weight, ends = problem.weight(census.unit), problem.range
        target = Target(problem.y, model.prediction(), weight, census, *ends, ends)
        measuring: Binary | Numeric = Binary(target, noise, state.readings, fitted.predictions)
        if problem.link == "identity":
            measuring = Numeric(
                target, float(fitted.predictions.mean()), noise, state.readings, fitted.predictions
            )
        if requests := measuring.requests():
            features = cached_features(model.features.content, problem.terms.columns)
            return _ask(
                state, scaled(requests, state.share), features if model.coefficients.any() else None
            )
        if isinstance(measuring, Numeric):
            sd = state.outcome.sd if state.located else 0  # after a closer look, it is no guess
            guessed = fitted.guessed and not sd
            accuracy = measuring.accuracy(fitted.optimism, guessed=guessed, widest=sd or math.inf)
        else:
            measuring = measuring.recalibrated(guessed=fitted.guessed) if noise else measuring
            accuracy = measuring.accuracy(fitted.optimism)
        return result.answer(problem, self.context.noise, fitted, census, state.described, accuracy)

    def _describe(self, state: RoundState, table: Ask | Answer, own: list[Request]) -> Ask | Done:
        problem = self.problem
        if isinstance(table, Ask):
            requests = [*own, *scaled(table.requests, state.share)]
            features = state.fit.basis.features(problem) if state.fit else None
            return _ask(replace(state, table=table.state), requests, features)
        described = {name: getattr(table, name) for name in ("people", "rows", "notes", "details")}
        reference = reference_rows(problem, table.rows)
        state = replace(state, table=b"", described=described, reference=reference)
        return self._locate(replace(state, left=LOCATING_ROUNDS))

    def _locate(self, state: RoundState) -> Ask | Done:
        problem, census, reference = self.problem, state.census, state.reference
        if state.look and state.left and self._fitting_rounds(state) > FIT_ROUNDS // 2:
            requests = [state.look.request(problem)]
            return _ask(replace(state, phase="locate", left=state.left - 1, located=True), requests)
        noise = self._noise(1 - state.spent) if state.located else self.context.noise
        if too_few(min(census.effective, census.people) - census.margin / 2, noise):
            return self._fitted(state, None)
        if state.fit:
            known = census, state.outcome, reference, state.fit, state.readings
            return self._fitted(state, one_round.stepped(problem, *known))
        requests = self._shaping(state).requests(self.context.noise, 1 - state.spent)
        if requests and self._fitting_rounds(state) > FIT_ROUNDS:
            return _ask(replace(state, phase="shape"), requests)
        return self._scout(state)

    def _scout(self, state: RoundState) -> Ask:
        noise, left = self.context.noise, self._fitting_rounds(state)
        rounds = min(SCOUT_ROUNDS, left // 3) if noise else min(1, left // 2)
        enough = state.census.effective > SCOUT_PEOPLE * noise * math.sqrt(self.problem.width)
        if not (rounds and enough and adapts(self.problem)):
            return self._fit(state, None)
        share = SCOUT_SHARE * (1 - state.spent)
        return self._start(replace(state, phase="scout", left=rounds, share=share), None)

    def _fit(self, state: RoundState, scouted: Step | None) -> Ask:
        rounds, share = self._fitting_rounds(state), 1 - state.spent
        if state.rounds + rounds < self.context.rounds:
            share -= min(EVALUATION_SHARE, share / 3)
        return self._start(
            replace(state, phase="fit", left=min(rounds, FIT_ROUNDS), share=share), scouted
        )

    def _start(self, state: RoundState, scouted: Step | None) -> Ask:
        known = state.census, state.outcome, state.reference, self._noise(state.share), scouted
        return self._ask_fit(state, start(self.problem, *known, rough=state.phase == "scout"))

    def _ask_fit(self, state: RoundState, fit: FitState) -> Ask:
        """A round's share grows as its number's root: the first steps need little precision."""
        numbers = (len(fit.totals) + 1.0 + np.arange(state.left)) ** 0.5
        share = state.share * float(numbers[0] / numbers.sum())
        requests = Fitting(self.problem, state.census, state.reference, fit).requests(share)
        state = replace(state, fit=fit, left=state.left - 1, share=state.share - share)
        return _ask(state, requests, fit.basis.features(self.problem))

    def _fitted(self, state: RoundState, step: Step | None) -> Ask | Done:
        problem, reference = self.problem, state.reference
        if step:
            fitted = result.thresholded_model(problem, reference, step)
        else:
            score = constant_score(problem, state.census, state.outcome)
            fitted = result.constant_model(problem, reference, score)
        return self.evaluate(replace(state, fit=None, reference=np.empty((0, 0)), fitted=fitted))

    def _with_outcome(self, state: RoundState, reading: Reading) -> RoundState:
        if not state.look:
            counts = np.maximum(reading.sums[0], 1e-9)
            return replace(state, outcome=Distribution(np.arange(2.0), counts / counts.sum()))
        sight = state.look.sight(self.problem, reading)
        census = state.census.recounted(sight.people, sight.sd)
        look = state.look.closer(sight, census.people - census.margin / 2, 1 - state.spent)
        return replace(state, outcome=sight.outcome, census=census, look=look)

    @property
    def _table(self) -> Table:
        problem = self.problem
        places = [problem.outcome_place, *problem.places][:TABLE_COLUMNS]
        return Table(problem.subject, places, condition=1 + 0 * problem.y, compare=True)

    def _shaping(self, state: RoundState) -> Shaping:
        return Shaping(self.problem, state.reference, state.described["rows"], state.census.people)

    def _table_context(self, state: RoundState) -> Context:
        return Context(self._noise(state.share), state.left, self.context.sites)

    def _noise(self, share: float) -> float:
        return self.context.sd(1, share)

    def _evaluating(self, census: Census) -> int:
        """The most rounds that the evaluation takes."""
        if self.problem.link == "identity":
            return 2
        return 1 + (self.context.noise > 0) + (not census.uniform)

    def _fitting_rounds(self, state: RoundState) -> int:
        """Those that are left, less the evaluation's if that leaves any."""
        left = self.context.rounds - state.rounds
        return max(left - self._evaluating(state.census), 0) or left


def _ask(state: RoundState, requests: Sequence[Request], features: Features | None = None) -> Ask:
    spent = state.spent + math.fsum(request.share for request in requests)
    return Ask(requests, dump_state(replace(state, rounds=state.rounds + 1, spent=spent)), features)
