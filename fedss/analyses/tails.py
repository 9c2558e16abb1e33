"""A bound that few people pass, from a noised count of those beyond each rung of a ladder."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.analyses.cumulative import rising, square_root
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression, once_per_person
from fedss.queries.statistics import Cells


@dataclass(frozen=True, eq=False)
class Ladder:
    """Ask for `cells(length)` with a bound of 1, and give the reading's sums to `bound`."""

    rungs: Vector  # rising, and above 0

    @classmethod
    def between(cls, low: float, high: float, rungs: int = 24) -> Self:
        return cls(np.geomspace(low, high, rungs))

    def cells(self, length: Expression) -> Cells:
        """Each person counts once. Give all of a person's rows one length, by `person_sum`."""
        count = len(self.rungs) + 1
        # From the top down, because the first cumulative counts have the least noise.
        index = len(self.rungs) - length.bin(self.rungs)
        once = once_per_person(1 + 0 * length)
        return Cells(index, count, value=once, matrix=square_root(count).matrix)

    def people(self, sums: Matrix) -> float:
        """All who have a length. Unbiased, and so perhaps negative."""
        return float(square_root(sums.size).cumulative(sums.ravel())[-1])

    def beyond(self, sums: Matrix) -> Vector:
        """The people at or past each rung. It never rises, and is never negative."""
        return rising(square_root(sums.size).cumulative(sums.ravel()))[-2::-1].clip(0)

    def unsmoothed(self, sums: Matrix, noise: float) -> tuple[Vector, Matrix]:
        """`beyond` as it was measured, and the covariance of its noise: for fitting a curve."""
        root = square_root(sums.size)
        covariance = noise**2 * root.cumulative_covariance[-2::-1, -2::-1]
        return root.cumulative(sums.ravel())[-2::-1], covariance

    def sd(self, noise: float) -> float:
        """The noise on each of `beyond`, at most."""
        variances = square_root(len(self.rungs) + 1).cumulative_covariance.diagonal()
        return noise * float(np.sqrt(variances.max()))

    def bound(self, sums: Matrix, people: float) -> float:
        """The length that about so many people pass; or the end of the ladder nearest to it.

        Noise alone can seem to put 2 or 3 `sd` people beyond any rung: ask for at least as many.
        """
        beyond = self.beyond(sums)
        at = int((beyond > people).sum())
        if at in (0, len(beyond)):
            return float(self.rungs[min(at, len(beyond) - 1)])
        part = (beyond[at - 1] - people) / (beyond[at - 1] - beyond[at])
        return float(self.rungs[at - 1] * (self.rungs[at] / self.rungs[at - 1]) ** part)


def tail_end(passed_by: Callable[[float], float], few: float, most: float, target: float) -> float:
    """The value that `target` people pass, though noise hides any fewer than `few`.

    `passed_by` gives the value that so many pass, up to `most`. Past `few`, the tail is taken to
    fall off exponentially, at the rate that it has just before.
    """
    few = min(max(few, target), most / 2)
    more = min(4 * few, most)
    far, near = passed_by(few), passed_by(more)
    return far + (far - near) * max(math.log(few / target), 0) / math.log(more / few)
