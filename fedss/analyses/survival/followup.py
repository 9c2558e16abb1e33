"""A time and an event column, read as a row's exit from follow-up."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.analyses.seam import Subject
from fedss.errors import InputError
from fedss.formulas.building import Expression, evaluate
from fedss.formulas.values import Value, event_coded, event_order
from fedss.phrases import declared
from fedss.tables.schema import Column

MOST_CAUSES = 5


@dataclass(frozen=True, eq=False)
class FollowUp:
    """`status` is 0 for a censored row, 1 for the event, and more for a competing one.

    A negative time is missing, and so is a status that is none of the codes. Follow-up ends just
    before a declared maximum, because a longer time may have been clamped to it.
    """

    column: Column  # of the time
    time: Expression
    status: Expression
    causes: tuple[str, ...]

    @classmethod
    def of(cls, time: Value, event: Value, places: tuple[str, str]) -> Self:
        """`places` say where the time and the event were named, for errors."""
        column, value = time.kind, time_of(time, places[0])
        causes = _causes(event.kind, places[1])
        status = event_coded(event).lookup(np.arange(len(causes) + 1.0))
        if column.declared:
            status, value = status * (value < column.high), value.clip(0, column.high)
        return cls(column, value, status, causes)

    @property
    def limit(self) -> float:
        return self.column.high if self.column.declared else math.inf

    def longest(self, subject: Subject) -> float:
        """A guess: the longest time in the public rows, or else the column's maximum."""
        public = evaluate([self.time], subject.public)[0]
        return float(np.nanmax(public, initial=0)) or self.column.high or 1


def time_of(time: Value, place: str) -> Expression:
    column = time.kind
    if column.levels or column.high < 0 or not math.isfinite(column.high):
        raise InputError(
            f'In {place}: "{column.name}" is no length of time. Give a column of numbers from 0 '
            "up, with a min and a max in the dictionary, or derive one with days() or years()."
        )
    return time.expression.only_if(time.expression >= 0)


def _causes(column: Column, place: str) -> tuple[str, ...]:
    if 2 <= len(column.levels) <= MOST_CAUSES + 1:
        return event_order(column.levels)[1:]
    if not column.levels and column.low <= 0 <= column.high <= MOST_CAUSES:
        return tuple(str(code + 1) for code in range(max(int(column.high), 1)))
    has = (
        f"has {len(column.levels)} levels"
        if column.levels
        else f"runs from {declared(column.low)} to {declared(column.high)}"
    )
    raise InputError(
        f'In {place}: "{column.name}" {has}. An event is coded 0 for censored and 1 for the '
        f"event, or has those two levels in that order; up to {MOST_CAUSES - 1} more are competing "
        'risks. Declare it so in the dictionary, or derive it, as in --derive "died = status == 2".'
    )
