"""The default estimator: which round comes next, and what it asks.

describe → scout → fit → evaluate. The scout fits a rough model to learn which columns matter.
A phase is left out where the rounds or the budget cannot pay for it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.prediction import description, fitting
from fedss.analyses.prediction.basis import Basis, adapts
from fedss.analyses.prediction.descent import Descent
from fedss.analyses.prediction.description import Description
from fedss.analyses.prediction.evaluation import Evaluation, Verdict
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.result import Spending, conclude
from fedss.analyses.seam import Readings, Request
from fedss.queries.features import Features

EVALUATION_SHARE = 0.08
SCOUT_SHARE = 0.2
SCOUT_ROUNDS = 4
FIT_ROUNDS = 12
SETTLED = 1e-3  # of the residuals' variance: a step or a noise that costs less is not worth a round


@dataclass(frozen=True, eq=False)
class Progress:
    sites: int
    rounds: int  # asked so far
    spent: float  # of the budget
    phase: str
    until: int  # the phase's last round
    share: float  # of the budget, for each of the phase's rounds
    description: Description
    basis: Basis | None = None
    descent: Descent | None = None


Next = tuple[Progress, list[Request], Features | None] | SummaryModel


def begin(problem: Problem, sites: int) -> Next:
    known = description.before_asking(problem)
    until = max(1, min(4, problem.rounds // 4))
    state = Progress(sites, 0, 0.0, "describe", until, 0.0, known)
    requests = description.first_requests(problem, known)
    if problem.rounds > 1:
        return _ask(problem, state, requests)
    share = 1 - sum(request.share for request in requests)
    basis, descent = fitting.start(problem, known, problem.level, share, rough=True)
    descent, more = fitting.only_requests(problem, basis, descent, share)
    return _ask(problem, replace(state, phase="fit", basis=basis, descent=descent), requests + more)


def step(problem: Problem, state: Progress, readings: Readings) -> Next:
    if "people" in readings or state.phase == "describe":
        known = description.described(problem, state.description, readings)
        state = replace(state, description=known)
        if too_few(np.nan_to_num(known.people.value), problem.level):
            return _finish(problem, replace(state, basis=None, descent=None), None)
    if state.basis is None or state.descent is None:
        return _after_describing(problem, state)
    if state.phase == "evaluate":
        verdict = _evaluation(problem, state, state.basis, state.descent).verdict(
            readings, state.description.most_variance
        )
        return _finish(problem, state, verdict)
    descent = fitting.advanced(problem, state.basis, state.descent, state.description, readings)
    return _after_fitting(problem, replace(state, descent=descent), state.basis, descent)


def too_few(people: float, level: float) -> bool:
    """Whether even a single strong effect would be lost in the noise, or in chance."""
    return people < max(12 * level, 10)


def _after_describing(problem: Problem, state: Progress) -> Next:
    level, known = problem.level, state.description
    rescaled, requests = description.further_requests(problem, known, level)
    if requests and state.rounds < state.until:
        return _ask(problem, replace(state, description=rescaled), requests)
    left = _last_fitting_round(problem) - state.rounds
    scouting = min(SCOUT_ROUNDS, left // 3) if level else min(1, left // 2)
    if not (scouting and adapts(problem) and fitting.worth_scouting(problem, known, level)):
        return _begin_fit(problem, state)
    basis, descent = fitting.start(problem, known, level, SCOUT_SHARE, rough=True)
    until, share = state.rounds + scouting, SCOUT_SHARE / scouting
    return _ask_fit(
        problem, replace(state, phase="scout", until=until, share=share), basis, descent
    )


def _begin_fit(problem: Problem, state: Progress) -> Next:
    last = _last_fitting_round(problem)
    share = 1 - state.spent - (EVALUATION_SHARE if last < problem.rounds else 0)
    scouted = (state.basis, state.descent) if state.basis and state.descent else None
    basis, descent = fitting.start(problem, state.description, problem.level, share, scouted)
    count = min(FIT_ROUNDS, last - state.rounds)
    state = replace(state, phase="fit", until=state.rounds + count, share=share / count)
    return _ask_fit(problem, state, basis, descent)


def _after_fitting(problem: Problem, state: Progress, basis: Basis, descent: Descent) -> Next:
    exact = not problem.level and descent.link == "identity"  # one step solves it
    settled = max(descent.gain, descent.blur) < SETTLED * (30 if state.phase == "scout" else 1)
    if state.rounds < state.until and not (exact or settled):
        return _ask_fit(problem, state, basis, descent)
    if state.phase == "scout":
        return _begin_fit(problem, state)
    if state.rounds == problem.rounds:
        return _finish(problem, state, None)
    state = replace(state, phase="evaluate", share=1 - state.spent)
    return _ask(
        problem, state, _evaluation(problem, state, basis, descent).requests(problem, state.share)
    )


def _ask_fit(problem: Problem, state: Progress, basis: Basis, descent: Descent) -> Next:
    people, level = state.description.size, problem.level
    descent, requests = fitting.requests(problem, basis, descent, people, level, state.share)
    return _ask(problem, replace(state, basis=basis, descent=descent), requests)


def _ask(problem: Problem, state: Progress, requests: list[Request]) -> Next:
    spent = state.spent + math.fsum(request.share for request in requests)
    state = replace(state, rounds=state.rounds + 1, spent=spent)
    return state, requests, state.basis.unpacked(problem) if state.basis else None


def _evaluation(problem: Problem, state: Progress, basis: Basis, descent: Descent) -> Evaluation:
    noise = problem.level / math.sqrt(state.share)
    return Evaluation(descent, basis, state.description.size, noise)


def _finish(problem: Problem, state: Progress, verdict: Verdict | None) -> Next:
    budget = problem.terms.budget
    spending = Spending(
        state.sites, state.rounds, budget.rho * min(state.spent, 1) if budget else 0
    )
    fitted = (state.basis, state.descent) if state.basis and state.descent else None
    return conclude(problem, spending, state.description, fitted, verdict)


def _last_fitting_round(problem: Problem) -> int:
    return problem.rounds - (problem.rounds > 2)
