"""The rounds: how long follow-up lasts; the life table; and the effect of weights and people."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fedss.analyses.answers import Answer
from fedss.analyses.seam import Ask, Context, Done, Readings, Request, Subject
from fedss.analyses.states import dump_state, load_state
from fedss.analyses.survival.estimates import Estimates
from fedss.analyses.survival.followup import FollowUp
from fedss.analyses.survival.grid import Grid, Spread, time_ladder
from fedss.analyses.survival.lifetable import TINY, LifeTable
from fedss.analyses.survival.loads import Load, load_ladder
from fedss.analyses.survival.result import Tally, answer
from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.formulas.building import Expression, constant, once_per_person
from fedss.formulas.values import Value
from fedss.phrases import declared
from fedss.queries.statistics import Cells, Products
from fedss.queries.variables import SITE

MOST_GROUPS = 24
MOST_TIMES = 50
FEWEST_CELLS, MOST_CELLS, EXACT_CELLS = 48, 400, 1024
MOST_COUNTS = 8192  # cells of all groups and statuses together
# Shares of the budget. The last three are spent only where there are weights or repeated rows.
TIMES, LOADS, DECLARED_LOADS, PEOPLE, SQUARES, DESIGN = 0.04, 0.015, 0.07, 0.03, 0.02, 0.08
NO_ROUND = "A study with --person needs at least 3 rounds for a curve. Allow it more."


@dataclass(frozen=True)
class State:
    left: float  # of the budget
    grid: Grid | None = None
    load: Load | None = None
    sums: Matrix | None = None
    noise: float = 0.0
    people: Matrix | None = None
    tally: Tally | None = None


class Survival:
    need = 0.4
    rounds = 3

    def __init__(self, subject: Subject) -> None:
        question, self.subject = subject.question, subject
        time, event = (
            _value(subject, question.time, "--time"),
            _value(subject, question.event, "--event"),
        )
        self.follow = FollowUp.of(time, event, ("--time", "--event"))
        self._guess = self.follow.longest(subject)
        self._use(subject.study.terms.sites)
        _check_times(question.times, self.follow)

    def _use(self, sites: tuple[str, ...]) -> None:
        """A site that does not answer is no group."""
        self.levels, group = _groups(self.subject, sites)
        self.shape = max(len(self.levels), 1), len(self.follow.causes) + 1
        self.kind = group * self.shape[1] + self.follow.status  # a row's group and status
        self.counted = 1 + 0 * (self.kind + self.follow.time)
        self.weight = self.subject.weight * self.counted

    def forecast(self, context: Context, people: int) -> str:
        """For a share near a half, in groups of one size, of whom a third are censored by then."""
        sampling = math.sqrt(people / self.shape[0] / 4)
        widening = math.hypot(1, 2 * context.sd(1, 1 - TIMES - LOADS) / sampling)
        return (
            f"halfway through follow-up, a curve's interval should be about {widening:.1f} times "
            "as wide as without noise, and wider where events are rare."
        )

    def begin(self, context: Context) -> Ask | Done:
        self._use(context.sites)
        schema = self.subject.study.terms.schema
        if schema.person and context.rounds < self.rounds:
            return Answer(notes=[NO_ROUND])
        if context.rounds < 2:
            return self._ask_table(1, Spread.even(self._guess, 0), Load.declared(self.subject))
        times = time_ladder(self.follow).cells(self.follow.time * self.counted)
        loads = load_ladder(self.subject).cells(self.weight.person_sum() * self.counted)
        share = DECLARED_LOADS if schema.person or schema.weights else LOADS
        requests = [Request("times", times, 1, TIMES), Request("loads", loads, 1, share)]
        return Ask(requests, dump_state(State(1 - TIMES - share)))

    def step(self, context: Context, state: bytes, readings: Readings) -> Ask | Done:
        self._use(context.sites)
        now = load_state(State, state)
        if now.grid is None or now.load is None:
            spread = Spread.read(time_ladder(self.follow), readings["times"], self._guess)
            return self._ask_table(now.left, spread, Load.read(self.subject, readings["loads"]))
        load, grid = now.load, now.grid
        if "table" in readings:
            now = self._with_table(now, grid, readings)
        found = self._estimates(now, grid)
        if "table" in readings and not load.plain and context.rounds >= self.rounds:
            return self._ask_design(now, found, load)
        assert now.tally is not None
        effects = _effects(found, load, readings)
        return answer(self.follow, self.subject, self.levels, found, effects, now.tally)

    def _index(self, grid: Grid) -> Expression:
        return self.kind * grid.cells + grid.cell(self.follow.time)

    def _ask_table(self, left: float, spread: Spread, load: Load) -> Ask:
        """Cells cost little noise. With 2√n, the order within one matters less than sampling."""
        kinds, noisy = math.prod(self.shape), self.subject.noisy
        cells = np.clip(2 * math.sqrt(spread.people), FEWEST_CELLS, MOST_CELLS)
        cells = min(int(cells) if noisy else EXACT_CELLS, MOST_COUNTS // kinds)
        grid = Grid.of(spread, cells, self.follow.limit, self.subject.question.times)
        # Rows with a missing value are one more kind, and so are counted at no cost.
        index = self._index(grid).fill(kinds * grid.cells)
        matrix = grid.factorisation.matrix if noisy else None
        table = Cells(index, grid.cells, kinds + 1, self.subject.weight, matrix)
        requests = [] if load.plain else self._ask_people(index, grid, load)
        left -= 0 if load.plain else PEOPLE + SQUARES + DESIGN
        requests.append(Request("table", table, load.bound, left))
        return Ask(requests, dump_state(State(0, grid, load)))

    def _ask_people(self, index: Expression, grid: Grid, load: Load) -> list[Request]:
        """People, where the table counts weights or rows: without an event, with one, left out."""
        once, has = once_per_person(self.counted.fill(1)), self.counted.person_sum() > 0
        status = (self.follow.status.equals(1) * self.counted).person_sum() > 0
        squares = Products(self.weight * self.weight.person_sum())
        requests = [
            Request("people", Cells(status + 2 * ~has, 3, value=once), 1, PEOPLE),
            Request("squares", squares, load.bound**2, SQUARES),
        ]
        if not self.subject.noisy:  # to find the small counts
            each = Cells(index, grid.cells, math.prod(self.shape), once_per_person(self.counted))
            requests.append(Request("each", each, 2, PEOPLE))
        return requests

    def _with_table(self, state: State, grid: Grid, readings: Readings) -> State:
        assert state.load is not None
        sums, noise = readings["table"]
        counts = grid.factorisation.counts(sums) if noise else sums
        totals = counts.sum(axis=1)
        if state.load.plain:
            first = grid.factorisation.matrix[0, 0] if noise else 1
            missing = sums[-1, 0] / first if noise else totals[-1]
            events = totals[:-1].reshape(self.shape)[:, 1].sum()
            tally = Tally(totals[:-1].sum(), events, missing, noise / first)
        else:
            (others, events, missing), squares = readings["people"].sums[0], readings["squares"]
            effective = totals[:-1].sum() ** 2 / max(squares.sums.item(), squares.noise, TINY)
            counted = others + events, events, missing, readings["people"].noise
            tally = Tally(*counted, effective, state.load.most)
        people = None if noise else readings.get("each", readings["table"]).sums.round(4)
        return replace(state, sums=counts[:-1], noise=noise, people=people, tally=tally)

    def _estimates(self, state: State, grid: Grid) -> Estimates:
        assert state.sums is not None
        noise = state.noise * grid.factorisation.decoder.T if state.noise else np.empty((0, 0))
        tables = state.sums.reshape(*self.shape, -1)
        people = state.people
        if people is not None:
            people, noise = (
                people[: len(state.sums)].reshape(tables.shape),
                np.empty((grid.cells, 0)),
            )
            tables = np.where(people > 0, tables, 0)
        return Estimates(grid, [LifeTable(table, noise) for table in tables], people)

    def _ask_design(self, state: State, found: Estimates, load: Load) -> Ask:
        influences = np.concatenate(
            [*found.influences, np.zeros((1, *self.shape, found.grid.cells))]
        )
        table = influences.reshape(len(influences), -1).T
        summed = (self.weight * self._index(found.grid).lookup(table)).person_sum()
        squares = Products(once_per_person(self.counted), summed * summed)
        longest = max(np.linalg.norm(np.square(table), axis=1).max(), TINY)
        return Ask([Request("design", squares, load.bound**2 * longest, DESIGN)], dump_state(state))


def _effects(found: Estimates, load: Load, readings: Readings) -> list[Vector]:
    """By Cauchy and Schwarz, none passes the largest load. Noise is taken on the safe side."""
    sizes = [len(one) for one in found.influences]
    effects = np.full(sum(sizes), float(load.most))
    if "design" in readings:
        sums, noise = readings["design"]
        measured = np.maximum(sums[0, :-1] + 1.5 * noise, noise)
        effects = np.where(measured > 0, np.minimum(measured, load.bound), load.most)
    return np.split(effects, np.cumsum(sizes)[:-1])


def _value(subject: Subject, name: str, option: str) -> Value:
    column, expression = subject.scope[subject.find(name, option)]
    return Value(expression, column)


def _groups(subject: Subject, sites: tuple[str, ...]) -> tuple[tuple[str, ...], Expression]:
    if not subject.question.by:
        return (), constant(0)
    column, value = subject.scope[subject.find(subject.question.by, "--by")]
    if not 2 <= len(column.levels) <= MOST_GROUPS:
        raise InputError(
            f'In --by: "{column.name}" has {len(column.levels) or "no"} levels, and curves are '
            f"drawn for 2 to {MOST_GROUPS}. Declare its levels in the dictionary, or derive groups "
            "at `init`, with a condition or cut()."
        )
    if not (subject.study.terms.variables.sites and column.name == SITE):
        return column.levels, value
    present = np.isin(column.levels, sites)
    return tuple(compress(column.levels, present)), value.lookup(present.cumsum() - 1.0)


def _check_times(times: tuple[float, ...], follow: FollowUp) -> None:
    if len(times) > MOST_TIMES:
        raise InputError(f"--times has {len(times)} times. Give at most {MOST_TIMES}.")
    for time in times:
        if not (0 <= time <= follow.limit and math.isfinite(time)):
            raise InputError(
                f'In --times: {declared(time)} is outside the range of "{follow.column.name}". '
                f"Give times from 0 to {declared(follow.column.high)}."
            )
