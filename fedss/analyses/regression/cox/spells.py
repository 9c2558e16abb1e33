"""What Surv() and strata() say of each row, and the counts from which a baseline hazard comes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.analyses.cumulative import square_root
from fedss.analyses.seam import Reading, Request, Subject
from fedss.analyses.survival.followup import FollowUp, time_of
from fedss.analyses.survival.grid import Grid
from fedss.analyses.survival.lifetable import LifeTable
from fedss.analyses.survival.loads import WIDE, Load
from fedss.errors import InputError
from fedss.formulas.building import Expression, constant, once_per_person
from fedss.formulas.design import PLACE, Formula
from fedss.queries.statistics import Cells

MOST_STRATA = 50
MOST_FACTORED = 400  # cells. A study that can use more has no need of the factorisation.
EVENTS_PART = 0.7  # of the life table's budget: events are the fewer


@dataclass(frozen=True, eq=False)
class Spells:
    """A row is at risk from just after its `entry`, or from the start, up to its exit."""

    follow: FollowUp
    entry: Expression | None
    stratum: Expression
    strata: int

    @classmethod
    def of(cls, formula: Formula) -> Self:
        *starts, time, event = formula.outcomes
        follow = FollowUp.of(time, event, (PLACE, PLACE))
        strata = math.prod(len(one.kind.levels) for one in formula.strata)
        if strata > MOST_STRATA:
            raise InputError(
                f"In {PLACE}: there are {strata:,} strata, and at most {MOST_STRATA} can be "
                "fitted. Merge levels, or write a column as a term."
            )
        stratum = constant(0)
        for one in formula.strata:
            stratum = stratum * len(one.kind.levels) + one.expression
        entry = time_of(starts[0], PLACE) if starts else None
        return cls(follow, entry, stratum, strata)

    @property
    def event(self) -> Expression:
        """1 or 0. A competing event is a censoring, and a spell of no length is missing."""
        event, time = self.follow.status.equals(1), self.follow.time
        return event.only_if(self.entry < time) if self.entry else event + 0 * time

    def place(self, grid: Grid, time: Expression) -> Expression:
        """A time's cell, counted through all strata."""
        return self.stratum * grid.cells + grid.cell(time) if self.strata > 1 else grid.cell(time)

    def requests(
        self, subject: Subject, grid: Grid, complete: Expression, share: float
    ) -> list[Request]:
        """The events, exits and entries in each stratum and cell.

        The fit mends a hazard that is wrong by a smooth factor. So with noise each person counts
        once and has no weight, and a person's spells are joined into one.
        """
        time, entry = self.follow.time, self.entry
        each, bound = subject.weight * complete, WIDE * Load.declared(subject).most
        events = each * self.event
        if subject.noisy:
            each, bound = once_per_person(complete), 1
            events = self.event * (complete if entry else each)
        asked = {"events": (time, events), "exits": (time, each)}
        if entry:
            first, last = _joined(entry, time, complete) if subject.noisy else (entry, time)
            asked |= {"exits": (last, each), "entries": (first, each)}
        factored = subject.noisy and grid.cells <= MOST_FACTORED
        matrix = square_root(grid.cells).matrix if factored else None
        return [
            Request(
                name,
                Cells(self.place(grid, when), grid.cells, self.strata, value, matrix),
                bound,
                share * (EVENTS_PART if name == "events" else (1 - EVENTS_PART) / (len(asked) - 1)),
            )
            for name, (when, value) in asked.items()
        ]


def counted(reading: Reading) -> LifeTable:
    """Of one of the requests, with a row for each stratum."""
    cells = reading.sums.shape[1]
    if not reading.noise:
        return LifeTable(reading.sums, np.empty((cells, 0)))
    decoder = square_root(cells).decoder if cells <= MOST_FACTORED else np.eye(cells)
    return LifeTable(reading.sums @ decoder, reading.noise * decoder.T)


def _joined(entry: Expression, time: Expression, complete: Expression) -> tuple[Expression, ...]:
    """The one spell that has the length and the centre of all of a person's."""
    span = (time - entry) * complete
    length = span.person_sum()
    centre = (span * (time + entry) / 2).person_sum() / length
    return centre - length / 2, centre + length / 2
