"""A likelihood's derivatives as the statistics that a site computes, in the ball's coordinates."""

import math
from functools import reduce
from operator import add

import numpy as np

from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import SingleIndex
from fedss.analyses.regression.matrices import symmetric
from fedss.analyses.seam import Reading, Readings, Request
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import ONE, Expression, apply, once_per_person, stack
from fedss.queries.statistics import Products

CURVATURE_ROOM, LEAST_ROOM = (
    0.8,
    0.35,
)  # of the bound: what a curvature may fill, at most and always
# A curvature written out entry by entry is slow. Past this many entries for all people together,
# in units of a count's noise, it is sent apart from the score and pays a share of its own.
MOST_ENTRIES, APART_SHARE = 1e5, 0.25


class Sums:
    """Each person's score and curvature at one θ, weighted and multiplied by the ball."""

    def __init__(
        self, frame: Frame, theta: Vector, ball: Matrix, x: Expression | None = None
    ) -> None:
        found, weight = frame.likelihood.derivatives(theta, x or frame.x), frame.subject.weight
        census, down_across = frame.census, np.triu_indices(frame.size)
        flat = census.people * len(down_across[0]) < MOST_ENTRIES * census.noise
        grouped = frame.subject.study.terms.schema.person
        self._single: tuple[Expression, Expression, Expression] | None = None
        self._flat: Expression | None = None
        if isinstance(found, SingleIndex):
            row, residual = found.row @ ball, weight * found.residual
            slope = weight * found.slope + 0 * residual
            self.score, self.pairs = residual * row, [(slope * row, row)]
            self._factors = residual, row
            # In this form a person's rows add their lengths, though their scores may cancel.
            if not (flat and grouped):
                self._single, length = (residual, slope, row), row.length()
                self.score_length = (apply("abs", residual) * length).person_sum()
                self.curvature_length = (apply("abs", slope) * length * length).person_sum()
                return
        else:
            self.score = weight * (found.score @ ball)
            weight = weight + 0 * self.score.length()
            wide = frame.spread[:, None] * ball
            self.pairs = [(weight * s * (a @ wide), b @ wide) for s, a, b in found.curvature]
            self._factors = ONE, self.score
        if grouped:
            self.score_length = self.score.person_sum().length()
        else:  # with a row for each person this is the same, and faster
            self.score_length = self.score.length().person_sum()
        if flat:
            entries = (a.take(down_across[0]) * b.take(down_across[1]) for a, b in self.pairs)
            self._flat = reduce(add, entries) * _doubling(frame.size)
            self.curvature_length = self._flat.person_sum().length()
        else:
            lengths = (left.length() * right.length() for left, right in self.pairs)
            self.curvature_length = reduce(add, lengths).person_sum()

    def requests(self, bound: float, cap: float, share: float) -> list[Request]:
        """For the score within `bound`, and the curvature within `cap`.

        Most people's scores are far shorter than the bound. The curvature travels in that spare
        room, in one vector with the score, and so takes no share of the budget.
        """
        spare = apply(
            "sqrt", apply("max", bound**2 - self.score_length**2, (LEAST_ROOM * bound) ** 2)
        )
        full = CURVATURE_ROOM * bound
        room = apply("min", spare, full)
        factor = room / apply("max", self.curvature_length, room * (cap / full))
        if self._single:
            residual, slope, row = self._single
            together = Products(stack([residual, slope * factor * row]), row)
        elif self._flat:
            together = Products(ONE, stack([self.score, factor * self._flat]))
        else:
            each = APART_SHARE * share / len(self.pairs)
            curvatures = [Request("curvature", Products(*pair), cap, each) for pair in self.pairs]
            return [Request("score", self.scores(), bound, (1 - APART_SHARE) * share), *curvatures]
        return [Request("together", together, bound, share)]

    def scores(self, times: Expression = ONE) -> Products:
        left, right = self._factors
        return Products(times * left, right)

    def meat(self) -> Products:
        """Σ over people of score ⊗ score, which is the middle of the sandwich."""
        own = self.score.person_sum()
        return Products(own * once_per_person(1 + 0 * self.score.take([0])), own)


def totals(readings: Readings, size: int, bound: float, cap: float) -> tuple[Reading, Reading]:
    """The score and the curvature. The noise of the curvature is that on its diagonal."""
    if "score" in readings:
        sums, noise = readings["curvature"]
        pairs = sums.reshape(-1, size, size)
        curvature = Reading(symmetric(pairs.sum(axis=0)), noise * math.sqrt(len(pairs)))
        return readings["score"], curvature
    (sums, noise), scale = readings["together"], CURVATURE_ROOM * bound / cap
    if len(sums) > 1:
        entries = sums[1:]
    else:
        entries = np.zeros((size, size))
        entries[np.triu_indices(size)] = sums[0, size:] * _doubling(size)
    return Reading(sums[:1, :size], noise), Reading(symmetric(entries) / scale, noise / scale)


def _doubling(size: int) -> Vector:
    """An entry above the diagonal stands for two."""
    down, across = np.triu_indices(size)
    return np.where(down == across, 1, math.sqrt(2))
