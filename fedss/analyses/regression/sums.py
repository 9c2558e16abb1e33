"""A likelihood's derivatives as the statistics that a site computes, in the ball's coordinates."""

import math
from functools import reduce
from operator import add

import numpy as np

from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import SingleIndex
from fedss.analyses.regression.matrices import symmetric
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import ONE, Expression, apply, once_per_person, stack
from fedss.queries.statistics import Products

MOST_FLATTENED = 30  # parameters, for the tighter but slower form that --person gains from


class Sums:
    """Each person's score and curvature at one θ, weighted and multiplied by the ball."""

    def __init__(self, frame: Frame, theta: Vector, ball: Matrix) -> None:
        found, weight = frame.likelihood.derivatives(theta, frame.x), frame.subject.weight
        self._single: tuple[Expression, Expression, Expression] | None = None
        if isinstance(found, SingleIndex):
            row, residual = found.row @ ball, weight * found.residual
            slope = weight * found.slope + 0 * residual
            self.score, self.pairs = residual * row, [(slope * row, row)]
            self.scores = Products(residual, row)
            if not frame.subject.study.terms.schema.person or frame.size > MOST_FLATTENED:
                self._single = residual, slope, row
        else:
            self.score = weight * (found.score @ ball)
            weight = weight + 0 * self.score.length()
            self.pairs = [(weight * (left @ ball), right @ ball) for left, right in found.curvature]
            self.scores = Products(ONE, self.score)
        self._own_score = self.score.person_sum()
        if self._single:
            length = row.length()
            self.score_length = (apply("abs", residual) * length).person_sum()
            self.curvature_length = (apply("abs", slope) * length * length).person_sum()
        else:
            down, across = np.triu_indices(frame.size)
            entries = reduce(add, (a.take(down) * b.take(across) for a, b in self.pairs))
            self._flat = entries * _doubling(frame.size)
            self.score_length = self._own_score.length()
            self.curvature_length = self._flat.person_sum().length()

    def together(self, cap: float, scale: float) -> Products:
        """The score, and `scale` times the curvature cut to a length of `cap`, as one vector.

        Most people's scores are far shorter than the bound. The curvature travels in that spare
        room, and so takes no share of the budget.
        """
        factor = scale * cap / apply("max", self.curvature_length, cap)
        if self._single:
            residual, slope, row = self._single
            return Products(stack([residual, slope * factor * row]), row)
        return Products(ONE, stack([self.score, factor * self._flat]))

    def meat(self) -> Products:
        """Σ over people of score ⊗ score, which is the middle of the sandwich."""
        once = once_per_person(1 + 0 * self.score.take([0]))
        return Products(self._own_score * once, self._own_score)


def apart(sums: Matrix, size: int) -> tuple[Vector, Matrix]:
    """The score and the scaled curvature, from the total of `together`."""
    if len(sums) > 1:
        return sums[0], symmetric(sums[1:])
    upper = np.zeros((size, size))
    upper[np.triu_indices(size)] = sums[0, size:] * _doubling(size)
    return sums[0, :size], symmetric(upper)


def _doubling(size: int) -> Vector:
    """An entry above the diagonal stands for two."""
    down, across = np.triu_indices(size)
    return np.where(down == across, 1, math.sqrt(2))
