"""With noise: rough rounds that find the optimum and the bounds, then three that spend the rest."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.regression.ball import ball_for
from fedss.analyses.regression.belief import Belief
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.intervals import LastRound, concluded
from fedss.analyses.regression.lengths import Lengths
from fedss.analyses.regression.matrices import power, squares, symmetric
from fedss.analyses.regression.steps import Score, newton_step
from fedss.analyses.regression.sums import Sums, apart
from fedss.analyses.seam import Context, Readings, Request
from fedss.analyses.tails import Ladder
from fedss.arrays import Matrix, Vector

# benchmarks/regression.py chose these. Shares are of the question's budget.
FEWEST_ROUNDS = 3  # after the census: the lengths, a rough step, and the last
ROUGH_SHARE, MOST_ROUGH = (0.004, 0.025), 0.3  # of one rough round; and of all
LADDER_SHARE, TAIL_SHARE, MEAT_SHARE = (0.003, 0.015), 0.09, 0.035
LATE = (0.07, 0.3, 1.0)  # of what is left for the score, in each of the last rounds
CURVATURE_ROOM = 0.55  # of the bound, that a person's curvature may fill
SCORE_ALIGNMENT, CURVATURE_ALIGNMENT = 0.6, 0.2  # of what is clipped off, with any one term
FREE = 0.5  # a bound is never so tight that noise is below this share of the sampling error
CURVATURE_TOLERANCE = 0.01  # an error of the curvature that no interval feels
GUESS_ERROR, TRANSPORT_ERROR = (0.05, 0.14), 0.25
NEAR = 0.6  # a step in the linear predictor, after which the next will be small


@dataclass(frozen=True, eq=False)
class Plan:
    """One round's shares and bounds."""

    ladders: float = 0.0
    score: float = 0.0
    meat: float = 0.0
    bound: float = 1.0
    cap: float = 1.0  # on a person's curvature
    meat_cap: float = 1.0


@dataclass(frozen=True, eq=False)
class Search:
    theta: Vector
    curvature: Belief
    ball: Matrix
    plan: Plan
    left: float  # of the budget, before this round
    late: int = -1  # this round's place in LATE, if it is one of them
    scores: tuple[Score, ...] = ()
    score_lengths: Lengths | None = None
    curvature_lengths: Lengths | None = None


def first_state(frame: Frame, context: Context, wanted: Vector, left: float) -> Search:
    """The first round measures lengths alone."""
    guess = frame.guess(frame.start)
    ball = ball_for(frame, guess, wanted)
    metric = power(ball, -2)
    error = (guess + metric * np.trace(ball @ guess @ ball) / frame.size) / 2
    error *= np.interp(frame.unseen, (0, 1), GUESS_ERROR)
    cap = float(np.trace(ball @ guess @ ball)) / frame.census.people
    bound = frame.unit * math.sqrt(cap * frame.weights.mean())
    plan = Plan(_ladder_share(frame, context) * left, bound=bound, cap=cap)
    return Search(frame.start, Belief(guess, error), ball, plan, left)


def requests(frame: Frame, state: Search) -> list[Request]:
    sums, plan, found = Sums(frame, state.theta, state.ball), state.plan, []
    if plan.ladders:
        scores, curvatures = _ladders(state)
        found.append(Request("scores", scores.cells(sums.score_length), 1, 0.85 * plan.ladders))
        cells = curvatures.cells(sums.curvature_length)
        found.append(Request("curvatures", cells, 1, 0.15 * plan.ladders))
    if plan.score:
        together = sums.together(plan.cap, _scale(plan))
        found.append(Request("together", together, plan.bound, plan.score))
    if plan.meat:
        found.append(Request("meat", sums.meat(), plan.meat_cap, plan.meat))
    return found


def advance(
    frame: Frame, context: Context, wanted: Vector, state: Search, readings: Readings, rounds: int
) -> Search | Fit:
    """`rounds` are those that may still be asked."""
    before, state = state.plan, _informed(frame, state, readings)
    assert state.score_lengths is not None
    if before.meat:
        meat = _meat(state, state.score_lengths, readings)
        measured = _measured_curvature(frame, state, readings)
        excess = state.score_lengths.excess(before.bound)
        last = LastRound(state.theta, state.ball, measured.error, excess)
        return concluded(frame, last, state.curvature, state.scores, meat)
    near = precise = False
    if before.score:
        step, noise = newton_step(frame, state.theta, state.curvature, state.scores)
        near, precise = _near(frame, state, step, noise)
        curvature = state.curvature.moved(
            frame.transport(state.theta, state.theta + step), TRANSPORT_ERROR
        )
        state = replace(state, theta=state.theta + step, curvature=curvature)
    ball = ball_for(frame, state.curvature.mean, wanted)
    # The lengths were measured in the old ball, and hold for a new one of the same size.
    sizes = [np.trace(one @ state.curvature.mean @ one) for one in (state.ball, ball)]
    state = replace(state, ball=ball * math.sqrt(sizes[0] / sizes[1]))

    late = state.late + 1 if state.late >= 0 else -1
    rough = _planned(frame, context, state)
    settled = near and 0.4 < rough.bound / before.bound < 2.5
    if late < 0 and (
        settled or state.left < 1 - MOST_ROUGH or (before.score and rounds <= len(LATE))
    ):
        late = 0
    if late >= 0:
        late = max(late, len(LATE) - rounds, len(LATE) - 1 if precise and settled else 0)
    state = replace(state, late=late)
    return replace(state, plan=_planned(frame, context, state))


def _informed(frame: Frame, state: Search, readings: Readings) -> Search:
    plan, people = state.plan, frame.census.people
    state = replace(state, left=state.left - plan.ladders - plan.score - plan.meat)
    if plan.score:
        measured = _measured_curvature(frame, state, readings)
        curvature = state.curvature.updated(measured, floor=1 + 0.6 * math.sqrt(frame.size))
        (sums, noise), unball = readings["together"], np.linalg.inv(state.ball)
        total = unball @ apart(sums, frame.size)[0]
        score = Score(state.theta, total, noise**2 * unball @ unball, plan.bound, state.late >= 0)
        state = replace(state, curvature=curvature, scores=(*state.scores[-3:], score))
    if plan.ladders:
        scores, curvatures = _ladders(state)
        row = _row_length(frame, state)
        event, ceiling = row * frame.likelihood.jump / 2, row * frame.largest_residual
        state = replace(
            state,
            score_lengths=Lengths.read(scores, readings["scores"], people, event, ceiling),
            curvature_lengths=Lengths.read(curvatures, readings["curvatures"], people),
        )
    return state


def _planned(frame: Frame, context: Context, state: Search) -> Plan:
    scores, curvatures, size = state.score_lengths, state.curvature_lengths, frame.size
    assert scores is not None and curvatures is not None
    if state.late < 0:
        needed = (30 * context.noise * size / frame.census.people) ** 2
        whole = share = float(np.clip(needed, *ROUGH_SHARE)) * state.left
        ladders, meat = _ladder_share(frame, context) * state.left, 0.0
    else:
        last = state.late == len(LATE) - 1
        ladders, meat = TAIL_SHARE * state.left * (state.late == 0), MEAT_SHARE * state.left * last
        share = LATE[state.late] * (state.left - ladders - meat)
        whole = state.left if state.late == 0 else max(state.left, 0.8)
    noise = context.sd(1, whole)
    bound = max(
        scores.bound(noise, SCORE_ALIGNMENT), _row_length(frame, state) * frame.likelihood.jump
    )
    sampling = math.sqrt(scores.total(2, bound) / size)
    bound = max(bound, FREE * sampling / noise)
    total, noise = curvatures.total(1), noise / CURVATURE_ROOM
    cap = max(
        curvatures.bound(noise, CURVATURE_ALIGNMENT),
        CURVATURE_TOLERANCE * total / size / noise,
        2.5 * total / frame.census.people,
    )
    cheap = 0.05 * sampling**2 / context.sd(1, MEAT_SHARE)
    return Plan(ladders, share, meat, bound, cap, min(max(cheap, 0.4 * bound**2), bound**2))


def _ladder_share(frame: Frame, context: Context) -> float:
    return float(np.clip((80 * context.noise / frame.census.people) ** 2, *LADDER_SHARE))


def _ladders(state: Search) -> tuple[Ladder, Ladder]:
    """Around the bounds, or far around the first guesses."""
    low, high, rungs = (1 / 32, 4, 24) if state.plan.score else (2.0**-10, 2.0**12, 44)
    scores, curvatures = (
        Ladder.between(low * at, high * at, rungs) for at in (state.plan.bound, state.plan.cap)
    )
    return scores, curvatures


def _row_length(frame: Frame, state: Search) -> float:
    """The length of a longish row's score when its residual is 1."""
    typical = np.trace(state.ball @ frame.moments(state.curvature.mean) @ state.ball)
    return 1.3 * math.sqrt(typical) * float(np.quantile(frame.weights, 0.85))


def _scale(plan: Plan) -> float:
    return CURVATURE_ROOM * plan.bound / plan.cap


def _measured_curvature(frame: Frame, state: Search, readings: Readings) -> Belief:
    (sums, noise), unball = readings["together"], np.linalg.inv(state.ball)
    mean = unball @ apart(sums, frame.size)[1] @ unball / _scale(state.plan)
    error = unball @ unball * noise / _scale(state.plan) / math.sqrt(2)
    return Belief(frame.likelihood.completed(state.theta, mean), error)


def _near(frame: Frame, state: Search, step: Vector, noise: Matrix) -> tuple[bool, bool]:
    """Whether the step was short, but for noise; and whether one more round will do."""
    assert state.score_lengths is not None and state.curvature_lengths is not None
    unit, moments = 1.0, frame.moments(state.curvature.mean)
    if frame.likelihood.quadratic:
        ratio = state.score_lengths.total(2, state.plan.bound) / state.curvature_lengths.total(1)
        unit = 2 * math.sqrt(ratio / frame.weights.mean())
    cells = frame.probes[~frame.far]
    sds = np.sqrt(squares(cells, noise))
    blur = float(np.sum(noise * moments))
    moved = math.sqrt(max(float(step @ moments @ step) - 2 * blur, 0))
    reach = max((np.abs(cells @ step) - 2.5 * sds).max(), 1.5 * moved) / unit
    return bool(reach < NEAR), bool(
        reach < NEAR / 4 and max(sds.max(), math.sqrt(blur)) < 0.03 * unit
    )


def _meat(state: Search, lengths: Lengths, readings: Readings) -> Belief:
    """Shrunk towards a multiple of the curvature, with what its own cap cut off put back."""
    plan, unball, curvature = state.plan, np.linalg.inv(state.ball), state.curvature.mean
    shape = curvature / np.trace(state.ball @ curvature @ state.ball)
    whole = lengths.total(2, plan.bound)
    lost = whole - lengths.total(2, math.sqrt(plan.meat_cap))
    sums, noise = readings["meat"]
    mean = unball @ symmetric(sums) @ unball + lost * shape
    measured = Belief(mean, unball @ unball * noise / math.sqrt(2))
    return Belief(whole * shape, 0.25 * whole * shape).updated(measured, floor=2.5)
