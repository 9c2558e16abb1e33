"""The default estimator: which round comes next, and what it asks.

describe → scout → fit → evaluate. The scout fits a rough model to learn which columns matter.
A phase is left out where the rounds or the budget cannot pay for it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedss.study.frozen import Study
from fedss.summary import description, fitting
from fedss.summary.asking import Asked, Reading, Request, noise_level, total_noise
from fedss.summary.basis import Basis, adapts
from fedss.summary.conclusion import Spending, conclude
from fedss.summary.descent import Descent
from fedss.summary.description import Description
from fedss.summary.evaluation import Evaluation, Verdict
from fedss.summary.model import SummaryModel
from fedss.summary.query import Query, Total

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
    asked: tuple[Asked, ...]
    description: Description
    basis: Basis | None = None
    descent: Descent | None = None


Next = tuple[Progress, Query | SummaryModel]


def begin(study: Study, sites: int) -> tuple[Progress, Query]:
    known = description.before_asking(study)
    until = max(1, min(4, study.terms.rounds // 4))
    state = Progress(sites, 0, 0.0, "describe", until, 0.0, (), known)
    requests = description.first_requests(study, known)
    if study.terms.rounds > 1:
        return _ask(study, state, requests)
    share = 1 - sum(request.share for request in requests)
    basis, descent = fitting.start(study, known, _level(study, state), share, rough=True)
    descent, more = fitting.only_requests(study, basis, descent, share)
    return _ask(study, replace(state, phase="fit", basis=basis, descent=descent), requests + more)


def step(study: Study, state: Progress, total: Total) -> Next:
    pairs = zip(state.asked, total, strict=True)
    readings = {asked.name: Reading(sums, asked.noise) for asked, sums in pairs}
    if "people" in readings or state.phase == "describe":
        known = description.described(study, state.description, readings)
        state = replace(state, description=known)
        if too_few(np.nan_to_num(known.people.value), _level(study, state)):
            return _finish(study, replace(state, basis=None, descent=None), None)
    if state.basis is None or state.descent is None:
        return _after_describing(study, state)
    if state.phase == "evaluate":
        verdict = _evaluation(study, state, state.basis, state.descent).verdict(
            readings, state.description.most_variance
        )
        return _finish(study, state, verdict)
    descent = fitting.advanced(study, state.basis, state.descent, state.description, readings)
    return _after_fitting(study, replace(state, descent=descent), state.basis, descent)


def too_few(people: float, level: float) -> bool:
    """Whether even a single strong effect would be lost in the noise, or in chance."""
    return people < max(12 * level, 10)


def _after_describing(study: Study, state: Progress) -> Next:
    level, known = _level(study, state), state.description
    rescaled, requests = description.further_requests(study, known, level)
    if requests and state.rounds < state.until:
        return _ask(study, replace(state, description=rescaled), requests)
    left = _last_fitting_round(study) - state.rounds
    scouting = min(SCOUT_ROUNDS, left // 3) if level else min(1, left // 2)
    if not (scouting and adapts(study) and fitting.worth_scouting(study, known, level)):
        return _begin_fit(study, state)
    basis, descent = fitting.start(study, known, level, SCOUT_SHARE, rough=True)
    until, share = state.rounds + scouting, SCOUT_SHARE / scouting
    return _ask_fit(study, replace(state, phase="scout", until=until, share=share), basis, descent)


def _begin_fit(study: Study, state: Progress) -> Next:
    last = _last_fitting_round(study)
    share = 1 - state.spent - (EVALUATION_SHARE if last < study.terms.rounds else 0)
    scouted = (state.basis, state.descent) if state.basis and state.descent else None
    basis, descent = fitting.start(study, state.description, _level(study, state), share, scouted)
    count = min(FIT_ROUNDS, last - state.rounds)
    state = replace(state, phase="fit", until=state.rounds + count, share=share / count)
    return _ask_fit(study, state, basis, descent)


def _after_fitting(study: Study, state: Progress, basis: Basis, descent: Descent) -> Next:
    exact = study.terms.budget is None and descent.link == "identity"  # one step solves it
    settled = max(descent.gain, descent.blur) < SETTLED * (30 if state.phase == "scout" else 1)
    if state.rounds < state.until and not (exact or settled):
        return _ask_fit(study, state, basis, descent)
    if state.phase == "scout":
        return _begin_fit(study, state)
    if state.rounds == study.terms.rounds:
        return _finish(study, state, None)
    state = replace(state, phase="evaluate", share=1 - state.spent)
    return _ask(study, state, _evaluation(study, state, basis, descent).requests(state.share))


def _ask_fit(study: Study, state: Progress, basis: Basis, descent: Descent) -> Next:
    people, level = state.description.size, _level(study, state)
    descent, requests = fitting.requests(basis, descent, people, level, state.share)
    return _ask(study, replace(state, basis=basis, descent=descent), requests)


def _ask(study: Study, state: Progress, requests: list[Request]) -> tuple[Progress, Query]:
    budget = study.terms.budget
    parts = tuple(request.part(budget) for request in requests)
    noises = (total_noise(part, budget, state.sites) for part in parts)
    asked = tuple(map(Asked, (request.name for request in requests), noises))
    spent = state.spent + math.fsum(request.share for request in requests)
    state = replace(state, rounds=state.rounds + 1, spent=spent, asked=asked)
    return state, Query(parts, state.basis.unpacked(study) if state.basis else None)


def _evaluation(study: Study, state: Progress, basis: Basis, descent: Descent) -> Evaluation:
    noise = _level(study, state) / math.sqrt(state.share)
    return Evaluation(descent, basis, state.description.size, noise)


def _finish(study: Study, state: Progress, verdict: Verdict | None) -> Next:
    budget = study.terms.budget
    spending = Spending(
        state.sites, state.rounds, budget.rho * min(state.spent, 1) if budget else 0
    )
    fitted = (state.basis, state.descent) if state.basis and state.descent else None
    return state, conclude(study, spending, state.description, fitted, verdict)


def _last_fitting_round(study: Study) -> int:
    return study.terms.rounds - (study.terms.rounds > 2)


def _level(study: Study, state: Progress) -> float:
    return noise_level(study.terms.budget, state.sites)
