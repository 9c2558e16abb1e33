"""From the estimates to an answer's rows, without the figures that must be hidden."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fedss.analyses import suppression
from fedss.analyses.answers import SMALL_COUNT, Z95, Row
from fedss.analyses.cumulative import rising
from fedss.analyses.suppression import Mask
from fedss.analyses.survival.curves import Band, Estimate
from fedss.analyses.survival.estimates import Estimates, Key
from fedss.analyses.survival.grid import JUST
from fedss.analyses.survival.lifetable import TINY, onwards
from fedss.arrays import Matrix, Vector

MOST_POINTS = 100  # of a curve, besides its marks and ticks
TOO_FEW = "too few people are at risk"
HIDDEN = f"hidden: it would reveal a count below {SMALL_COUNT}"
NOT_REACHED = "not reached"
NO_UPPER_LIMIT = "the upper limit is not reached"


def is_small(counts: Vector | float) -> Mask:
    """A person's rows share one count, so it takes at least this many people to make up each."""
    return suppression.is_small(np.ceil(np.subtract(counts, TINY)))


@dataclass(frozen=True, eq=False)
class Rows:
    found: Estimates
    groups: Sequence[str | None]  # the name of each of the tables
    causes: Sequence[str]
    decimals: int  # of a count

    def of_curve(self, key: Key, effects: Vector) -> Iterator[Row]:
        cause, grid, curve = key[1], self.found.grid, self.found.curves.get(key)
        measure = "cumulative_incidence" if cause else "survival"
        band = curve.band(effects) if curve else None
        shown = self._shown(key) if band else {}
        for time in sorted({*shown, *grid.asked}):
            if band and shown.get(time):
                value = Estimate(*(float(part[grid.at(time)]) for part in band[:3]))
                value = value if cause else Estimate(*(1 - value[at] for at in (0, 2, 1)))
                yield self._row(key, measure, time, value)
            else:
                yield self._row(
                    key, measure, time, Estimate(), HIDDEN if time in shown else TOO_FEW
                )
        if not cause:
            yield self._median(key, band)
            yield self._restricted_mean(key, effects)

    def counts(self) -> Iterator[Row]:
        """The events of the first cause; and those at risk at the start, and at each set time."""
        grid, tables, people = self.found.grid, self.found.tables, self.found.people
        times = sorted({0, *grid.marks, *grid.ticks})
        cells = [grid.at(time) for time in times]
        hidden = np.zeros((len(tables), 1 + len(times)), bool)
        if people is not None:
            left = onwards(people.sum(axis=1))[:, cells]
            hidden = _hidden(np.c_[people[:, 1].sum(axis=1), left])[: len(tables)]
        # From the raw counts, for those made possible cell by cell have too many rare events.
        raw = np.array([table.raw for table in self.found.groups])
        # Making them fall would lift the first, which is everyone, above its margin.
        at_risk = np.array([np.minimum(-rising(-x), x[0]) for x in onwards(raw.sum(1))]).clip(0)
        events = raw[:, 1].sum(axis=1).clip(0, at_risk[:, 0])
        at_risk, events = at_risk.round(self.decimals), events.round(self.decimals)
        for place, table in enumerate(tables):
            own = slice(place - 1, place) if place else slice(None)
            sd = math.hypot(*table.noise.sum(axis=0))
            yield self._count(place, "events", None, sum(events[own]), sd, hidden[place, 0])
            for at, (time, cell) in enumerate(zip(times, cells, strict=True)):
                if not time or cell < self.found.end(0) or time in grid.asked:
                    count, sd = at_risk[own, cell].sum(), table.at_risk_sd[cell]
                    yield self._count(place, "at_risk", time, count, sd, hidden[place, 1 + at])

    def _count(
        self, place: int, measure: str, time: float | None, count: float, sd: float, hidden: bool
    ) -> Row:
        ends = (round(max(count + side * Z95 * sd, 0), self.decimals) for side in (0, -1, 1))
        value = Estimate() if hidden else Estimate(*ends)
        return self._row((place, 0), measure, time, value, HIDDEN if hidden else None)

    def _shown(self, key: Key) -> dict[float, bool]:
        """The curve's times, and whether the figure at each may be given."""
        grid, end, people = self.found.grid, self.found.end(key[0]), self.found.counted(key[0])
        fixed = {time for time in (*grid.marks, *grid.ticks) if grid.at(time) < end}
        # Follow-up may end anywhere in the last cell.
        others = grid.edges[: end - 1][~np.isin(grid.edges[: end - 1], grid.edges * JUST)]
        times = sorted({*fixed, *others[::-1][:: max(len(others) // MOST_POINTS, 1)].tolist()})
        if people is None:
            return dict.fromkeys(times, True)
        events, exits = self._events(key, people), people.sum(axis=0).cumsum()
        shown, last, last_fixed = {}, (0.0, 0.0), (0.0, 0.0)
        for time in times:
            now = events[grid.at(time)], exits[grid.at(time)]
            if time in fixed:  # censoring in between keeps the events from being worked out
                steps = np.subtract(now, last_fixed)
                shown[time] = not (
                    is_small(now[0]) or (is_small(steps[0]) and np.ptp(steps) < TINY)
                )
                last = last_fixed = now if shown[time] else last_fixed
            else:
                coming = [events[grid.at(later)] for later in fixed if later > time]
                if not is_small(np.abs(np.subtract([last[0], *coming], now[0]))).any():
                    shown[time], last = True, now
        return shown

    def _median(self, key: Key, band: Band | None) -> Row:
        if band is None:
            return self._row(key, "median", None, Estimate(), TOO_FEW)
        if self._rests_on_few(key, self.found.end(key[0]) - 1):
            return self._row(key, "median", None, Estimate(), HIDDEN)
        value = self.found.curves[key].median(Band(*(x[: self.found.end(key[0])] for x in band)))
        note = NO_UPPER_LIMIT if math.isnan(value.high) else None
        return self._row(key, "median", None, value, NOT_REACHED if math.isnan(value[0]) else note)

    def _restricted_mean(self, key: Key, effects: Vector) -> Row:
        horizon, cell = self.found.horizon, self.found.grid.at(self.found.horizon)
        note = TOO_FEW if not horizon or cell >= self.found.end(key[0]) else None
        note = note or (HIDDEN if self._rests_on_few(key, cell) else None)
        value = Estimate() if note else self.found.curves[key].restricted_mean(effects)
        return self._row(key, "restricted_mean", horizon or None, value, note)

    def _rests_on_few(self, key: Key, cell: int) -> bool:
        people = self.found.counted(key[0])
        return people is not None and bool(is_small(self._events(key, people)[cell]))

    def _events(self, key: Key, people: Matrix) -> Vector:
        return (self.found.curves[key].causes @ people[1:]).cumsum()

    def _row(
        self, key: Key, measure: str, time: float | None, value: Estimate, note: str | None = None
    ) -> Row:
        cause = self.causes[key[1] - 1] if key[1] else None
        named = {"group": self.groups[key[0]], "measure": measure, "cause": cause, "time": time}
        return named | value._asdict() | {"note": note}


def _hidden(counts: Matrix) -> Mask:
    """Which to hide of everyone's counts and then each group's. The first column is of events.

    A small count is hidden, as is a small fall in those at risk; and with them the next smallest
    group, if the total would give them away.
    """
    counts = np.vstack([counts.sum(axis=0), counts])
    hidden = is_small(counts)
    hidden[:, 0] |= is_small(counts[:, 1] - counts[:, 0])
    hidden[:, 2:] |= is_small(-np.diff(counts[:, 1:]))
    for column, marked in zip(counts[1:].T, hidden[1:].T, strict=True):
        rest = np.flatnonzero(~marked & (column > TINY))
        if len(rest) and (marked.sum() == 1 or is_small(column[marked].sum())):
            marked[rest[column[rest].argmin()]] = True
    return hidden
