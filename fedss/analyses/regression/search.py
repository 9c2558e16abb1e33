"""What a private fit knows between two rounds, and the shares and bounds that follow from it."""

import math
from dataclasses import dataclass

import numpy as np

from fedss.analyses.regression.belief import Belief
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.lengths import Lengths
from fedss.analyses.regression.matrices import power
from fedss.analyses.regression.outliers import far_scores
from fedss.analyses.regression.steps import Score
from fedss.analyses.regression.sums import CURVATURE_ROOM, Sums
from fedss.analyses.seam import Context
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import evaluate

# Chosen on the tables of benchmarks/regression.py. Shares are of the budget that is left.
LADDER_SHARE, LADDER_NOISE = (0.003, 0.015), 0.0125  # the latter aimed at, as a share of the people
ROUGH_SHARE, ROUGH_NOISE = (0.004, 0.05), 0.15  # the latter aimed at, in the linear predictor
ROUGH_CURVATURE = 40  # with this many times noise × terms in people, a wrong guess shows
TAIL_SHARE, MEAT_SHARE, RIM_SHARE = 0.09, 0.035, 0.15
RIM_PEOPLE = 5000  # times a count's noise. With fewer, the rim shows too little for its share.
LATE = (0.07, 0.3, 1.0)  # for the score, in each of the last rounds
LATE_TOGETHER = 0.8  # about the share of those rounds together
HEAVY, MOST_FEARED = 1.15, 2.4  # the excess, over the noise, that marks a heavy tail
SCORE_ALIGNMENT, CURVATURE_ALIGNMENT = 0.6, 0.2  # of what is clipped off, with any one term
FREE = 0.5  # a bound is never so tight that noise is below this share of the sampling error
DEAR = 1.5  # nor so wide, for people who cannot be seen, that noise is above this share of it
# Of the bound, in one late round. The lengths were measured before a step whose noise adds to them.
MOST_TIGHTENING = 4.0
CURVATURE_TOLERANCE = 0.01  # noise on the curvature that no interval feels
LEAST_CAP = 2.5  # times the mean curvature
CLEAR = 25  # times the curvature's noise: so many people the ladder shows clearly
SIZES, LEVERAGE = np.geomspace(1e-3, 1e3, 200), 1.5  # expected events; and room for a longer row
LEAST_MEAT_CAP, MEAT_TOLERANCE = 0.4, 0.05


@dataclass(frozen=True, eq=False)
class Plan:
    """One round's shares and bounds."""

    ladders: float = 0.0
    score: float = 0.0
    meat: float = 0.0
    rim: float = 0.0
    bound: float = 1.0
    cap: float = 1.0  # on a person's curvature
    meat_cap: float = 1.0


@dataclass(frozen=True, eq=False)
class Search:
    theta: Vector
    curvature: Belief
    ball: Matrix
    colour: Matrix  # see Frame.matched
    plan: Plan
    left: float  # of the budget, before this round
    late: int = -1  # this round's place in LATE, if it is one of them
    scores: tuple[Score, ...] = ()
    lengths: tuple[Lengths, Lengths] | None = None  # of people's scores, and of their curvatures


def planned(frame: Frame, context: Context, state: Search) -> Plan:
    last = state.late == len(LATE) - 1
    meat = MEAT_SHARE * state.left * last
    rim = RIM_SHARE * state.left * (last and frame.census.people > RIM_PEOPLE * context.noise)
    if state.late < 0:
        share = _rough_share(frame, context, state) * state.left
        ladders, noise = ladder_share(frame, context) * state.left, context.sd(1, share)
    else:
        ladders = TAIL_SHARE * state.left * (state.late == 0)
        share = LATE[state.late] * (state.left - meat - rim - ladders)
        noise = context.sd(1, LATE_TOGETHER)
    bound, sampling = score_bound(frame, state, noise)
    if state.late > 0:
        bound = max(bound, state.plan.bound / MOST_TIGHTENING)
    cheap = MEAT_TOLERANCE * sampling**2 / context.sd(1, MEAT_SHARE)
    meat_cap = min(max(cheap, LEAST_MEAT_CAP * bound**2), bound**2)
    cap = _cap(frame, state, noise / CURVATURE_ROOM)
    return Plan(ladders, share, meat, rim, bound, cap, meat_cap)


def ladder_share(frame: Frame, context: Context) -> float:
    return float(np.clip((context.noise / frame.census.people / LADDER_NOISE) ** 2, *LADDER_SHARE))


def score_bound(frame: Frame, state: Search, noise: float) -> tuple[float, float]:
    """For sums with this noise on a bound of 1; and the sampling error of one such sum."""
    assert state.lengths is not None
    residual = frame.likelihood.unclipped(state.theta, frame.reference)
    scores, one_event = state.lengths[0], row_length(frame, state) * residual
    bound = max(scores.bound(noise, SCORE_ALIGNMENT), one_event)
    sampling = math.sqrt(scores.total(2, bound) / frame.size)
    far = np.linalg.norm(unseen_scores(frame, state, bound) @ state.ball, axis=1).max(initial=0)
    free = sampling / noise
    return max(bound, FREE * free, min(float(far), DEAR * free)), sampling


def unseen_scores(frame: Frame, state: Search, bound: float) -> Matrix:
    assert state.lengths is not None
    dispersion = state.lengths[0].total(2, bound) / state.lengths[1].total(1) / frame.weights.mean()
    return far_scores(frame, state.theta, state.curvature.mean, float(dispersion))


def feared_excess(context: Context, scores: Lengths, bound: float) -> float:
    """What is clipped off. A heavy tail is less well known, and leans more to one side."""
    excess = scores.excess(bound)
    heaviness = excess / context.sd(bound, LATE_TOGETHER) / HEAVY
    return excess * min(max(heaviness**2, 1), MOST_FEARED)


def row_length(frame: Frame, state: Search) -> float:
    """The length of a longish row's score when its residual is 1."""
    typical = np.trace(state.ball @ frame.moments(state.curvature.mean) @ state.ball)
    return 1.3 * math.sqrt(typical) * float(np.quantile(frame.weights, 0.85))


def _rough_share(frame: Frame, context: Context, state: Search) -> float:
    curvature = state.curvature.mean
    moved = power(curvature, -1) @ np.linalg.inv(state.ball)
    blur = math.sqrt(np.trace(moved.T @ frame.moments(curvature) @ moved)) / frame.unit
    bound = score_bound(frame, state, context.sd(1, ROUGH_SHARE[1] / 3))[0]
    checking = ROUGH_CURVATURE * frame.size / frame.census.people
    return float(
        np.clip((context.noise * max(bound * blur / ROUGH_NOISE, checking)) ** 2, *ROUGH_SHARE)
    )


def _cap(frame: Frame, state: Search, noise: float) -> float:
    """By what is foretold; and wider if many people are seen past that, or if it is free."""
    assert state.lengths is not None
    people = frame.census.people
    total = np.trace(state.ball @ frame.widened(state.curvature.mean) @ state.ball)
    return max(
        _foretold_curvatures(frame, state, float(total)).bound(noise, CURVATURE_ALIGNMENT),
        state.lengths[1].passed_by(min(CLEAR * noise, people / 4)),
        LEAST_CAP * float(total) / people,
        CURVATURE_TOLERANCE * float(total) / frame.size / noise,
    )


def _foretold_curvatures(frame: Frame, state: Search, total: float) -> Lengths:
    """By the model, or else by the reference rows."""
    people = frame.census.people
    if (overdue := frame.likelihood.overdue(state.theta, frame.calm, SIZES)) is not None:
        events = Lengths(SIZES, people * overdue)
        return Lengths(SIZES * LEVERAGE * total / events.total(1), events.beyond)
    length = Sums(frame, state.theta, state.ball, frame.x @ state.colour).curvature_length
    own = np.sort(np.nan_to_num(evaluate([length], frame.calm.values)[0][:, 0])) + 1e-300
    return Lengths(own * total / people / own.mean(), np.linspace(people, 0, len(own)))
