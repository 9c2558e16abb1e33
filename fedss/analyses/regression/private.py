"""With noise: rough rounds that find the optimum and the bounds, then three that spend the rest."""

import math
from dataclasses import replace

import numpy as np

from fedss.analyses.regression import search
from fedss.analyses.regression.ball import ball_for
from fedss.analyses.regression.belief import Belief
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.intervals import LastRound, concluded, least_curvature
from fedss.analyses.regression.lengths import Lengths
from fedss.analyses.regression.matrices import power, squares, symmetric
from fedss.analyses.regression.outliers import clipped_off
from fedss.analyses.regression.rim import read_rim, rim_request
from fedss.analyses.regression.search import LATE, Plan, Search
from fedss.analyses.regression.steps import Score, newton_step
from fedss.analyses.regression.sums import Sums, totals
from fedss.analyses.seam import Context, Reading, Readings, Request
from fedss.analyses.tails import Ladder
from fedss.arrays import Matrix, Vector

FEWEST_ROUNDS = 3  # after the census: the lengths, a rough step, and the last
MOST_ROUGH = 0.35  # of the budget, spent before the last rounds
SCORE_LADDER = 0.85  # of the two ladders' share
# Relative errors of a curvature: of the guess from public rows, and from a dictionary; of the
# change that the reference rows foretell; and of a multiple of it, taken as the meat.
GUESS_ERROR, TRANSPORT_ERROR, MEAT_ERROR = (0.05, 0.3), 0.25, 0.25
NEAR = 0.6  # a step in the linear predictor, after which the next will be small
PRECISE = 0.03  # noise in the linear predictor, after which one more round is enough
STEADY = 2.5  # the ball and the bound change by less than this factor before the last rounds
REMEMBERED = 8  # scores


def first_state(frame: Frame, context: Context, wanted: Vector, left: float) -> Search:
    """The first round measures lengths alone."""
    guess = frame.guess(frame.start)
    ball = ball_for(frame, guess, wanted)
    total = float(np.trace(ball @ frame.widened(guess) @ ball))
    error = (guess + power(frame.widened(ball @ ball), -1) * total / frame.size) / 2
    error *= np.interp(frame.unseen, (0, 1), GUESS_ERROR)
    cap = total / frame.census.people
    bound = frame.unit * math.sqrt(cap * frame.weights.mean())
    plan = Plan(search.ladder_share(frame, context) * left, bound=bound, cap=cap)
    return Search(frame.start, Belief(guess, error), ball, frame.colour, plan, left)


def requests(frame: Frame, state: Search) -> list[Request]:
    sums, plan = Sums(frame, state.theta, state.ball), state.plan
    found = sums.requests(plan.bound, plan.cap, plan.score) if plan.score else []
    if plan.ladders:
        (scores, curvatures), share = _ladders(plan), SCORE_LADDER * plan.ladders
        found += [
            Request("scores", scores.cells(sums.score_length), 1, share),
            Request("curvatures", curvatures.cells(sums.curvature_length), 1, plan.ladders - share),
        ]
    if plan.meat:
        found.append(Request("meat", sums.meat(), plan.meat_cap, plan.meat))
    if plan.rim:
        found.append(rim_request(sums, plan.bound, plan.rim))
    return found


def advance(
    frame: Frame, context: Context, wanted: Vector, state: Search, readings: Readings, rounds: int
) -> Search | Fit:
    """`rounds` are those that may still be asked."""
    plan, near, precise = state.plan, False, False
    state = replace(state, left=state.left - plan.ladders - plan.score - plan.meat - plan.rim)
    if plan.score:
        score, curvature = _measured(frame, state, readings)
        belief = state.curvature.updated(curvature, floor=least_curvature(frame))
        state = replace(state, curvature=belief, scores=(*state.scores, score)[-REMEMBERED:])
        state = replace(
            state, colour=frame.recoloured(state.colour).matched(state.theta, belief.mean)
        )
    frame = frame.recoloured(state.colour)
    if plan.ladders:
        state = replace(state, lengths=_lengths(frame, state, readings))
    assert state.lengths is not None
    if plan.meat:
        excess = search.feared_excess(context, state.lengths[0], plan.bound)
        unseen = clipped_off(search.unseen_scores(frame, state, plan.bound), state.ball, plan.bound)
        rim = read_rim(readings["rim"], state.lengths[0], plan.bound) if plan.rim else None
        last = LastRound(state.theta, state.ball, curvature.error, excess, rim, unseen)
        meat = _meat(frame, state, state.lengths[0], readings["meat"])
        return concluded(frame, last, state.curvature, state.scores, meat)
    if plan.score:
        step, noise = newton_step(frame, state.theta, state.curvature, state.scores)
        near, precise = _near(frame, state, step, noise)
        transport = frame.transport(state.curvature.mean, state.theta, state.theta + step)
        belief = state.curvature.moved(transport, TRANSPORT_ERROR)
        state = replace(state, theta=state.theta + step, curvature=belief)
    state, change = _reshaped(frame, state, wanted)
    if state.late < 0:
        bound = search.score_bound(frame, state, context.sd(1, plan.score or 1))[0]
        near &= max(change, bound / plan.bound, plan.bound / bound) < STEADY
        short = plan.score and (state.left < 1 - MOST_ROUGH or rounds <= len(LATE))
        if not (near or short):
            return replace(state, plan=search.planned(frame, context, state))
    late = len(LATE) - 1 if near and precise else max(state.late + 1, len(LATE) - rounds)
    state = replace(state, late=late)
    return replace(state, plan=search.planned(frame, context, state))


def _reshaped(frame: Frame, state: Search, wanted: Vector) -> tuple[Search, float]:
    """With the most that the square of any direction has shrunk.

    The lengths were measured in the old ball, and hold for a new one of the same size.
    """
    ball = ball_for(frame, state.curvature.mean, wanted)
    meat = frame.widened(state.curvature.mean)
    old, new = (np.trace(one @ meat @ one) for one in (state.ball, ball))
    ball = ball * math.sqrt(old / new)
    stretches = np.linalg.svd(np.linalg.solve(state.ball, ball), compute_uv=False)
    return replace(state, ball=ball), float(stretches[-1] ** -2)


def _measured(frame: Frame, state: Search, readings: Readings) -> tuple[Score, Belief]:
    plan, unball = state.plan, power(state.ball, -1)
    score, curvature = totals(readings, frame.size, plan.bound, plan.cap)
    noise = score.noise**2 * unball @ unball
    belief = _outside(unball / frame.spread[:, None], curvature)
    return (
        Score(state.theta, unball @ score.sums[0], noise, plan.bound),
        replace(belief, mean=frame.likelihood.completed(state.theta, belief.mean)),
    )


def _outside(unball: Matrix, matrix: Reading) -> Belief:
    """A matrix that was measured in the ball."""
    error = unball @ unball.T * matrix.noise / math.sqrt(2)
    return Belief(unball @ symmetric(matrix.sums) @ unball.T, error)


def _ladders(plan: Plan) -> tuple[Ladder, Ladder]:
    """Around the bounds, or far around the first guesses."""
    low, high, rungs = (1 / 32, 6, 24) if plan.score else (2.0**-10, 2.0**12, 44)
    scores, curvatures = (Ladder.between(low * x, high * x, rungs) for x in (plan.bound, plan.cap))
    return scores, curvatures


def _lengths(frame: Frame, state: Search, readings: Readings) -> tuple[Lengths, Lengths]:
    (scores, curvatures), people = _ladders(state.plan), frame.census.people
    row = search.row_length(frame, state)
    event, ceiling = row * frame.likelihood.jump / 2, row * frame.largest_residual
    found = Lengths.read(scores, readings["scores"], people, event, ceiling)
    # Clipping the overdue would enlarge the effects, and so make them more overdue.
    expected = found.lengths / row + frame.reference.event_share
    if (overdue := frame.likelihood.overdue(state.theta, frame.calm, expected)) is not None:
        found = replace(found, beyond=np.maximum(found.beyond, people * overdue))
    return found, Lengths.read(curvatures, readings["curvatures"], people)


def _near(frame: Frame, state: Search, step: Vector, noise: Matrix) -> tuple[bool, bool]:
    """Whether the step was short, but for noise; and whether one more round will do."""
    assert state.lengths is not None
    unit, moments = 1.0, frame.moments(state.curvature.mean)
    if frame.likelihood.quadratic:  # twice the residuals' standard deviation
        ratio = state.lengths[0].total(2, state.plan.bound) / state.lengths[1].total(1)
        unit = 2 * math.sqrt(ratio / frame.weights.mean())
    cells = frame.cells
    sds, blur = np.sqrt(squares(cells, noise)), math.sqrt(np.sum(noise * moments))
    moved = math.sqrt(max(float(step @ moments @ step) - blur**2, 0))
    reach = float(max((np.abs(cells @ step) - 2.5 * sds).max(), 1.5 * moved)) / unit
    return reach < NEAR, reach < NEAR / 4 and max(float(sds.max()), blur) < PRECISE * unit


def _meat(frame: Frame, state: Search, lengths: Lengths, reading: Reading) -> Belief:
    """Shrunk towards a multiple of the curvature, with what its own cap cut off put back."""
    plan, curvature = state.plan, frame.widened(state.curvature.mean)
    shape = curvature / np.trace(state.ball @ curvature @ state.ball)
    whole = lengths.total(2, plan.bound)
    lost = whole - lengths.total(2, math.sqrt(plan.meat_cap))
    measured = _outside(power(state.ball, -1), reading)
    measured = replace(measured, mean=measured.mean + lost * shape)
    return Belief(whole * shape, MEAT_ERROR * whole * shape).updated(measured, floor=2.5)
