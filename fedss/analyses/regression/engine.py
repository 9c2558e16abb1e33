"""One fit of any likelihood: a census, and then exact or private rounds. It can be wrapped."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.regression import exact, fit, private
from fedss.analyses.regression.census import (
    Census,
    census_requests,
    closer_requests,
    read_census,
    read_closer,
)
from fedss.analyses.regression.fit import Fit, no_fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import Likelihood
from fedss.analyses.regression.search import Search
from fedss.analyses.regression.small_cells import cell_requests, hidden_terms
from fedss.analyses.seam import Ask, Context, Readings, Request, Subject, scaled
from fedss.analyses.states import dump_state, load_state
from fedss.errors import InputError
from fedss.queries.query import MAX_BOUND

ROUNDS = 30
MAX_PARAMETERS = 100
CLOSER_LOOKS, USUAL_ROUNDS = 2, 9  # histograms are redone so often, if a fit's rounds are left
ABSURD = (ArithmeticError, ValueError, InputError)  # raised by totals that no rows could give
INTERCEPT_WEIGHT, OUT_OF_FOCUS = 0.2, 1 / 25  # what a term's variance weighs, beside another's 1


@dataclass(frozen=True, eq=False)
class State:
    rounds: int = 1  # asked so far
    census: Census | None = None
    hidden: tuple[int, ...] = ()  # parameters that a few people would be seen through
    newton: exact.Newton | None = None
    search: Search | None = None
    looked: float = 0.0  # the share spent on closer histograms


class Engine:
    """It spends `share` of the question's budget, in at most `context.rounds` rounds."""

    def __init__(self, subject: Subject, likelihood: Likelihood, share: float = 1.0) -> None:
        self.subject, self.likelihood, self.share = subject, likelihood, share
        formula = likelihood.formula
        self.size = len(formula.products) + len(likelihood.extras)
        if not formula.products or self.size > MAX_PARAMETERS:
            raise InputError(
                f"The model has {self.size} parameters, and needs a term and at most "
                f"{MAX_PARAMETERS}. Each level of a column adds one."
            )
        self.focus = focus_of(subject, likelihood)
        own = [1.0 if one.factors else INTERCEPT_WEIGHT for one in formula.products]
        self.wanted = np.array(
            own + [INTERCEPT_WEIGHT * bool(one.part) for one in likelihood.extras]
        )
        if self.focus:
            self.wanted *= OUT_OF_FOCUS
            self.wanted[self.focus] = 1
        self._frames: dict[bytes, Frame] = {}

    def frame(self, census: Census) -> Frame:
        if (key := dump_state(census)) not in self._frames:
            self._frames = {key: Frame(self.subject, self.likelihood, census)}
        return self._frames[key]

    def begin(self, context: Context) -> Ask:
        requests = census_requests(self.subject, self.likelihood)
        if not context.noise:
            requests += cell_requests(self.subject, self.likelihood)
        return self._ask(requests, State())

    def step(self, context: Context, content: bytes, readings: Readings) -> Ask | Fit:
        state = load_state(State, content)
        census = state.census or read_census(self.subject, readings)
        fitting = state.search or state.newton
        if state.census and not fitting:
            census = read_closer(self.subject, census, readings)
        context = replace(context, noise=context.noise / math.sqrt(self.share))
        try:
            with np.errstate(all="ignore"):
                advance = self._advance if fitting else self._after_census
                return advance(context, replace(state, census=census), self.frame(census), readings)
        except ABSURD:
            return no_fit(census, self.size, fit.TOO_SMALL)

    def _after_census(
        self, context: Context, state: State, frame: Frame, readings: Readings
    ) -> Ask | Fit:
        census = frame.census
        if context.rounds <= (private.FEWEST_ROUNDS if context.noise else 1):
            return no_fit(census, self.size, fit.NO_ROUNDS)
        if not context.noise:
            hidden = hidden_terms(self.subject, self.likelihood, census, readings)
            if len(hidden) == self.size:
                return no_fit(census, self.size, fit.TOO_FEW)
            return self._next(frame, replace(state, hidden=hidden, newton=exact.first_state(frame)))
        if census.analysed < 3 * census.noise:
            return no_fit(census, self.size, fit.TOO_SMALL)
        closer = closer_requests(self.subject, self.likelihood, census)
        if closer and state.rounds <= min(CLOSER_LOOKS, context.rounds - USUAL_ROUNDS):
            looked = state.looked + sum(one.share for one in closer)
            return self._ask(closer, replace(state, rounds=state.rounds + 1, looked=looked))
        left = 1 - sum(one.share for one in census_requests(self.subject, self.likelihood))
        search = private.first_state(frame, context, self.wanted, left - state.looked)
        return self._next(frame, replace(state, search=search))

    def _advance(
        self, context: Context, state: State, frame: Frame, readings: Readings
    ) -> Ask | Fit:
        rounds = context.rounds - state.rounds
        found: Fit | exact.Newton | Search
        if state.search:
            found = private.advance(frame, context, self.wanted, state.search, readings, rounds)
        else:
            assert state.newton is not None
            found = exact.advance(frame, state.newton, readings, last=not rounds)
        if isinstance(found, Search):
            return self._next(frame, replace(state, search=found))
        if isinstance(found, exact.Newton):
            return self._next(frame, replace(state, newton=found))
        reasons = [fit.TOO_FEW if at in state.hidden else x for at, x in enumerate(found.reasons)]
        return replace(found, reasons=tuple(reasons))

    def _next(self, frame: Frame, state: State) -> Ask:
        if state.search:
            requests = private.requests(frame, state.search)
        else:
            assert state.newton is not None
            requests = exact.requests(frame, state.newton)
        if not all(1 / MAX_BOUND < one.bound < MAX_BOUND for one in requests):
            raise ArithmeticError("a bound is out of range")
        return self._ask(requests, replace(state, rounds=state.rounds + 1))

    def _ask(self, requests: list[Request], state: State) -> Ask:
        shared = scaled(requests, self.share)
        return Ask(shared, dump_state(state))


def focus_of(subject: Subject, likelihood: Likelihood) -> list[int]:
    """The coefficients of all terms that read the column of --focus."""
    if not (name := subject.question.focus):
        return []
    formula, place = likelihood.formula, subject.find(name, "--focus")
    found = [
        at for term, own in formula.terms.items() if place in formula.reads(term) for at in own
    ]
    if not found:
        raise InputError(
            f'In --focus: no term of the formula has "{name}". Add it, or name another.'
        )
    return found
