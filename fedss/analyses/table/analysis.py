"""The rounds of a table.

It counts the people, finds where each column's values lie, tallies the cells in each group,
measures the lengths of the standardised rows, and sums their powers. Stages share a round where
rounds are few, or where people are so many that a rough scale costs nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedss.analyses.seam import Ask, Context, Done, Readings, Request, Subject
from fedss.analyses.states import dump_state, load_state
from fedss.analyses.table import allocation
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.result import answer_of
from fedss.analyses.table.stages import Stages
from fedss.analyses.table.state import State
from fedss.errors import InputError
from fedss.formulas.building import ONE, Expression
from fedss.phrases import listed, quoted

PREFIX = "table "  # of its requests' names, so that another analysis can share its rounds
MAX_GROUPS = 100
MAX_COLUMNS = 500
MAX_COLUMN_CELLS = 8000  # groups × levels, in one column
MAX_CELLS = 40_000
NUMBER_CELLS = 7  # what a numeric column counts as, for that limit


class Table:
    """Of the columns at `places`, in the rows that meet `condition`.

    `compare` adds a comparison with the public rows.
    """

    need = 0.5
    rounds = 10

    def __init__(
        self,
        subject: Subject,
        places: Sequence[int],
        by: int | None = None,
        condition: Expression = ONE,
        compare: bool = False,
    ) -> None:
        self.layout, self.compare = Layout(subject, tuple(places), by, condition), compare

    def forecast(self, context: Context, people: int) -> str:
        layout = self.layout
        cost = allocation.plain_cost(State.first(layout).variables) / 0.9  # the rest is pilots
        ratio = math.sqrt(1 + context.noise**2 * cost * layout.groups / people)
        groups = " in groups of equal size" * bool(layout.names)
        more = " Unequal weights widen them further." * layout.weighted
        return (
            f"With {people:,} people{groups}, shares and means should have intervals about "
            f"{ratio:.1f} times as wide as with pooled rows, and medians somewhat wider.{more}"
        )

    def begin(self, context: Context) -> Ask | Done:
        return self._go_on(Stages(self.layout, context, State.first(self.layout)))

    def step(self, context: Context, state: bytes, readings: Readings) -> Ask | Done:
        stages = Stages(self.layout, context, load_state(State, state))
        own = {k.removeprefix(PREFIX): x for k, x in readings.items() if k.startswith(PREFIX)}
        with np.errstate(all="ignore"):  # a figure that cannot be had becomes NaN
            stages.read(own)
            return self._go_on(stages)

    def _go_on(self, stages: Stages) -> Ask | Done:
        state = stages.state
        requests: list[Request] = stages.next() if state.round < stages.context.rounds else []
        if not requests:
            return answer_of(self.layout, state, self.compare)
        left = state.left - math.fsum(request.share for request in requests)
        named = [request._replace(name=PREFIX + request.name) for request in requests]
        return Ask(named, dump_state(replace(state, round=state.round + 1, left=left)))


def prepare(subject: Subject) -> Table:
    question, weights = subject.question, subject.study.terms.schema.weights
    by = subject.find(question.by, "--by") if question.by else None
    if by is not None:
        _check_groups(subject, by)
    chosen = [subject.find(name, "--columns") for name in question.columns]
    every = [at for at, column in enumerate(subject.columns) if column.name != weights]
    places = [at for at in dict.fromkeys(chosen or every) if at != by]
    _check_size(subject, places, 1 if by is None else len(subject.columns[by].levels))
    return Table(subject, places, by)


def _check_groups(subject: Subject, by: int) -> None:
    column = subject.columns[by]
    if len(column.levels) == 1:
        raise InputError(f'In --by: "{column.name}" has only one level. Leave --by out.')
    if not column.levels:
        raise InputError(
            f'In --by: "{column.name}" is a number, and groups need levels. List its levels in the '
            f'dictionary, or make groups with `init --derive "group = cut({column.name}, 10, 20)"`.'
        )
    if len(column.levels) > MAX_GROUPS:
        raise InputError(
            f'In --by: "{column.name}" has {len(column.levels):,} levels, and a table can have '
            f"{MAX_GROUPS} groups. Derive a column with fewer."
        )


def _check_size(subject: Subject, places: Sequence[int], groups: int) -> None:
    columns = [subject.columns[at] for at in places]
    cells = {one.name: (groups + 1) * (len(one.levels) + 1) for one in columns}
    if large := [quoted(name) for name, count in cells.items() if count > MAX_COLUMN_CELLS]:
        raise InputError(
            f"The levels of {listed(large, 3)} in each group make over {MAX_COLUMN_CELLS:,} cells. "
            "Name the other columns in --columns, or choose a --by with fewer levels."
        )
    total = (groups + 1) * sum(
        len(one.levels) + 1 if one.levels else NUMBER_CELLS for one in columns
    )
    if len(places) > MAX_COLUMNS or total > MAX_CELLS:
        raise InputError(
            f"It has {len(places):,} columns and {total:,} cells, and the limits are "
            f"{MAX_COLUMNS} and {MAX_CELLS:,}. Name fewer in --columns."
        )
