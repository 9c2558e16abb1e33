"""What is to be judged, and the form in which its figures are given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedss.analyses.accuracy.census import ROUNDING, Census, is_small
from fedss.analyses.answers import SMALL_COUNT, Row
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import ONE, Expression, constant, once_per_person
from fedss.queries.statistics import Products

MOST_BINS = 10  # of a calibration table
BIN_SDS = 16  # a bin holds at least as many people as this many sd of their count's noise,
BIN_PEOPLE = 30  # and at least this many
TOO_NOISY = "Too few people to measure it through the noise."
UNDEFINED = "It is not defined for these people."
HIDDEN = f"Hidden, since it would give away a count below {SMALL_COUNT}."
NO_GROUPS = constant(0)


@dataclass(frozen=True, eq=False)
class Target:
    outcome: Expression
    prediction: Expression
    weight: Expression  # in the census's units, and missing in a row that is not analysed
    census: Census
    low: float  # of the outcome
    high: float
    span: tuple[float, float]  # of the prediction
    group: Expression = NO_GROUPS
    labels: Sequence[str | None] = (None,)

    @property
    def room(self) -> float:
        """A bound on a person's weight. Without noise it is wider, so that nobody is clipped."""
        return 1 if self.census.noise else 2

    @property
    def once(self) -> Expression:
        return once_per_person(1 + 0 * self.weight)

    def sums(self, entries: Expression) -> Products:
        """Each group's weighted sums."""
        return Products(self.weight * self._marks, entries)

    def meat(self, entries: Expression) -> Products:
        """For each group, Σ s sᵀ over its people, where s is a person's part of `sums`."""
        if self.group is NO_GROUPS:
            return Products(weighted := self.weight * entries, weighted.person_sum())
        groups, places = np.indices((len(self.labels), entries.width)).reshape(2, -1)
        marks = self._marks.take(groups)
        spread = self.weight * marks * entries.take(places)
        return Products(spread, (spread.person_sum() * marks) @ np.eye(entries.width)[places])

    @property
    def _marks(self) -> Expression:
        places = np.arange(len(self.labels), dtype=float)
        return ONE if self.group is NO_GROUPS else self.group.equals(places)

    def bins(self, noise: float) -> int:
        each = self.census.mass / len(self.labels)
        people = max(BIN_SDS * noise, BIN_PEOPLE * self.census.square / self.census.mass)
        return int(min(max(each / people, 2), MOST_BINS))


@dataclass(frozen=True)
class Accuracy:
    rows: list[Row]
    calibration: list[Row]
    correction: tuple[float, float] = (0.0, 1.0)  # (a, b): the figures are of a + b × prediction


def figure(
    group: str | None, measure: str, values: Sequence[float] | Vector, note: str = ""
) -> Row:
    """`values` are the estimate and its limits. If any is unknown, the note says why."""
    known = len(values) and all(map(math.isfinite, values))
    estimate, low, high = map(float, values) if known else (None, None, None)
    row = {"group": group, "measure": measure, "estimate": estimate, "low": low, "high": high}
    return row | {"capped_at": None, "note": None if known else note}


def calibration_row(group: str | None, share: float, predicted: float, observed: Vector) -> Row:
    """`observed` is the mean outcome and its limits, among this share of the group."""
    figures = dict(zip(("observed", "low", "high"), observed.tolist(), strict=True))
    return {"group": group, "share": share, "predicted": predicted, **figures}


def hidden_groups(counts: Matrix) -> list[bool]:
    """Those with a small count in their row; and others, until no small count would follow."""
    hidden = [any(map(is_small, row)) for row in counts]
    for at in np.argsort(np.where(counts.sum(axis=1) > ROUNDING, counts.sum(axis=1), np.inf)):
        if any(hidden) and (sum(hidden) == 1 or any(map(is_small, counts[hidden].sum(axis=0)))):
            hidden[at] = True
    return hidden


def merged(counts: Matrix) -> list[list[int]]:
    """Runs of neighbouring bins, in which each of the columns of `counts` reaches SMALL_COUNT."""
    runs: list[list[int]] = [[]]
    for at in range(len(counts)):
        runs[-1].append(at)
        if counts[runs[-1]].sum(axis=0).min() >= SMALL_COUNT - ROUNDING:
            runs.append([])
    rest = runs.pop()
    return [*runs[:-1], runs[-1] + rest] if runs else []
