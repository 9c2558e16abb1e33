"""How many people there are, and the most rows and weight that one of them may add."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fedss import limits
from fedss.analyses.seam import Reading, Request
from fedss.analyses.table.layout import Layout
from fedss.analyses.tails import Ladder, tail_end
from fedss.formulas.building import Expression
from fedss.queries.statistics import Cells

SIGNIFICANT = 3.5  # standard deviations of noise: one table in 4,000 passes it by chance
VISIBLE = 2.5  # standard deviations of noise at which a ladder's count is taken as real
CLIPPED = 8  # people, whose rows or weights may pass their bound
MOST = 0.75  # of the people: a tail is fitted to no more
STEEPEST = 0.6  # of a tail's power law, whose mean is infinite at 1
GUESSED_ROWS = 16  # for each person, where there is no round in which to measure them
SLACK = 1.001  # a site rounds a value to 14 bits, perhaps upwards, before it clips
# Just above whole numbers, so that a rung counts those with more rows than that.
ROWS = Ladder(np.unique(np.rint([*np.geomspace(1, 2**9, 29), *4.0 ** np.arange(5, 10)])) + 0.001)


class Bound(NamedTuple):
    length: float
    loss: float = 0.0  # about what clipping there takes from the sum of all lengths


@dataclass(frozen=True)
class Design:
    people: float = math.nan
    people_sd: float = 0.0
    clustered: bool = False  # some people have several rows
    rows: float = 1.0  # the bound on a person's rows
    weight: float = 1.0  # and on the sum of a person's weights
    trimmed: bool = False  # those bounds are measured, and a few people may pass them
    losses: dict[str, float] = field(default_factory=dict)  # of each weighting, by its name
    exceeded: bool = False  # they were guessed, and too many passed them

    @property
    def size(self) -> float:
        """The number of people, made safe to divide by."""
        return max(np.nan_to_num(self.people), self.people_sd, 1.0)

    @property
    def lost(self) -> bool:
        """Nobody's rows can be bounded."""
        return self.exceeded or (self.people_sd > 0 and self.rows > limits.MAX_PERSON_ROWS)


def first_design(layout: Layout) -> Design:
    clustered = bool(layout.subject.study.terms.schema.person)
    rows = GUESSED_ROWS if clustered else 1
    return Design(clustered=clustered, rows=rows, weight=rows * layout.subject.heaviest)


def count_request(layout: Layout, share: float) -> Request:
    """People with one row, and with more. A site may group rows though the study does not."""
    several = layout.counted.person_sum() > 1
    return Request("people", Cells(several, 2, value=layout.once), SLACK, share)


def counted(design: Design, reading: Reading) -> Design:
    one, several = reading.sums[0].tolist()
    clustered = design.clustered or several > SIGNIFICANT * reading.noise + 0.5
    if not reading.noise:
        return replace(design, people=round(one + several), clustered=several > 0.5)
    people, noise = (one + several, math.sqrt(2)) if clustered else (one, 1.0)
    return replace(design, people=people, people_sd=noise * reading.noise, clustered=clustered)


def ladder_requests(layout: Layout, design: Design, share: float) -> list[Request]:
    wanted = {"rows": design.clustered or not layout.subject.noisy, "weights": layout.weighted}
    return [
        Request(name, ladder.cells(each.person_sum() * layout.counted), SLACK, share)
        for name, (ladder, each) in _ladders(layout, design.clustered).items()
        if wanted[name]
    ]


def bounded(layout: Layout, design: Design, readings: dict[str, Reading]) -> Design:
    """With the bounds that the ladders show."""
    ladders = _ladders(layout, "rows" in readings)
    found = {
        name: bound_of(ladder, readings[name], design.size, CLIPPED)
        for name, (ladder, _) in ladders.items()
        if name in readings
    }
    rows = found.get("rows", Bound(1))
    rows = Bound(max(round(rows.length), 1), rows.loss)
    whole = Bound(rows.length * layout.subject.heaviest, rows.loss * layout.subject.heaviest)
    weight = found.get("weights", whole)
    # A declared range holds for certain, which is worth a little more noise.
    weight = whole if layout.subject.noisy and weight.length > 0.8 * whole.length else weight
    trimmed = layout.subject.noisy and (rows.length > 1 or weight.length < whole.length)
    losses = {"counts": rows.loss, "weights": weight.loss}
    return replace(design, rows=rows.length, weight=weight.length, trimmed=trimmed, losses=losses)


def checked(design: Design, reading: Reading) -> Design:
    """After a round whose bound on rows was a guess."""
    beyond = ROWS.beyond(reading.sums)[np.searchsorted(ROWS.rungs, design.rows)]
    return replace(design, exceeded=bool(beyond > VISIBLE * ROWS.sd(reading.noise) + 0.5))


def bound_of(ladder: Ladder, reading: Reading, people: float, clipped: float) -> Bound:
    """A length that about so many people pass; without noise, nobody.

    The unseen tail is taken to be exponential; but for the loss, a power law, which is longer.
    """
    if not reading.noise:
        passed = int((ladder.beyond(reading.sums) > 0.5).sum())
        return Bound(float(ladder.rungs[min(passed, len(ladder.rungs) - 1)]))
    tail, top = _tail(ladder, reading, people, clipped), float(ladder.rungs[-1])
    if not tail:
        return Bound(top)
    length = min(
        tail_end(partial(ladder.bound, reading.sums), tail.few, MOST * people, clipped), top
    )
    return Bound(length, tail.loss(length) * (length < top))


def balanced_bound(
    ladder: Ladder, reading: Reading, people: float, noise: float, limit: float
) -> Bound:
    """The length that minimises (noise × length)² + loss², where nobody is longer than `limit`."""
    tail, top = _tail(ladder, reading, people, CLIPPED), float(ladder.rungs[-1])
    if not tail:
        return Bound(top)
    lengths = np.geomspace(tail.far, top, 50).tolist()
    bounds = [Bound(x, tail.loss(x) - tail.loss(limit)) for x in lengths]
    return min(bounds, key=lambda x: math.hypot(noise * x.length, x.loss))


class _Tail(NamedTuple):
    """A power law past `far`, which the `few` that noise leaves visible pass."""

    few: float
    far: float
    power: float

    def loss(self, length: float) -> float:
        part = min(self.far / length, 1) ** (1 / self.power - 1)
        return float(self.few * self.far * part * self.power / (1 - self.power))


def _tail(ladder: Ladder, reading: Reading, people: float, clipped: float) -> _Tail | None:
    """None where nothing can be seen."""
    few = max(VISIBLE * ladder.sd(reading.noise), clipped)
    if few > people / 2:
        return None
    more = min(4 * few, MOST * people)
    far, near = (ladder.bound(reading.sums, count) for count in (few, more))
    return _Tail(few, far, min(max(math.log(far / near) / math.log(more / few), 0.01), STEEPEST))


def _ladders(layout: Layout, clustered: bool) -> dict[str, tuple[Ladder, Expression]]:
    top = layout.subject.heaviest
    if layout.subject.noisy:
        weights = Ladder.between(
            top / 1e4, top * (300 if clustered else 1), 60 if clustered else 42
        )
    else:
        weights = Ladder.between(top / 1e12, top * 1e6, 60)
    return {"rows": (ROWS, layout.counted), "weights": (weights, layout.weight)}
