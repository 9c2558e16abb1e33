"""Where to cap a value, and how much of its sum and its sum of squares lies beyond the cap.

Noise hides the farthest few people, who may carry most of a skewed value's variance. So each side's
tail is taken to be generalised Pareto, N(x) = N₀ (1 + ξ (x − x₀) / σ)^(−1/ξ), as far as the value
can reach. Its shape ξ and scale σ are weighed by how well they fit the histogram. No such curve
follows a majority and then a separate minority, so x₀ moves past any group that the curve misses.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedss.analyses.accuracy.histogram import Histogram
from fedss.analyses.cumulative import rising
from fedss.analyses.seam import Reading
from fedss.arrays import Matrix, Vector

# A normal tail has about −0.1, medical costs 0.6, and the sizes of towns over 1.
SHAPES = np.linspace(-0.475, 1.475, 40)
USUAL_SHAPE, SHAPE_SD = 0.12, 0.2  # the prior. Above its centre it is Student's,
SHAPE_DF = 4  # so that the histogram can overrule it where a tail is very long
SCALES = np.geomspace(0.03, 30, 50)  # of x₀; or of half the tail's median, if that is more
TAIL_SDS = 20  # a tail is fitted to as many people as this many sd of their count's noise,
MOST_OF_SIDE = 0.5  # or to this share of its side
MISFIT = 0.1  # no real tail follows the curve more closely than this, relatively
EXCESS_SDS = {1: 0.6, 2: 0.25}  # so each power's excess may be this far off, however sure the fit
GROUP_SDS = 3  # of noise: a tail may leave out no more people than this
UNLIKELY = 1e-3  # of the best candidate's chance: others are dropped
POINTS = 48  # at which a tail is integrated


@dataclass(frozen=True, eq=False)
class Tail:
    """One side's, with an entry in each vector for each candidate."""

    start: float  # x₀
    people: float  # N₀
    reach: float
    shapes: Vector
    scales: Vector
    chances: Vector
    moved: bool = False  # past a group that a nearer tail missed

    @classmethod
    def of(cls, distances: Vector, beyond: Vector, covariance: Matrix, reach: float) -> Self:
        smooth = rising(beyond[::-1])[::-1].clip(0)
        most = min(TAIL_SDS * np.sqrt(covariance[0, 0]), MOST_OF_SIDE * smooth[0])
        first = min(int(np.sum(smooth > most)), len(smooth) - 1)
        if first > 1 and smooth[first] < most / 2:  # a pile of equal values ends here
            first -= 1
        errors = covariance + np.diag((MISFIT * smooth) ** 2 + smooth + 1)
        nearest = first
        while True:
            far = slice(first + 1, None)
            tail = cls._candidates(distances[first:], smooth[first:], reach)
            tail = tail._weighed(distances[far], beyond[far], errors[far, far])
            group = tail._missed_group(distances[far], beyond[far], covariance[far, far])
            if group is None:
                return replace(tail, moved=first > nearest)
            # The group may be noise. With the cap beyond it, the sums count it afresh.
            first = min(int(np.sum(distances <= group)), len(smooth) - 1)

    @classmethod
    def _candidates(cls, distances: Vector, smooth: Vector, reach: float) -> Self:
        """All that start at the first of these distances."""
        # Past a pile of zeros x₀ is tiny, and says nothing of the scale.
        median = distances[min(int(np.sum(smooth > smooth[0] / 2)), len(smooth) - 1)]
        scales = SCALES * max(median / distances[0] / 2, 1)
        shapes, scales = np.repeat(SHAPES, len(scales)), np.tile(scales, len(SHAPES))
        return cls(distances[0], smooth[0], reach, shapes, scales, np.empty(0))

    def _weighed(self, distances: Vector, beyond: Vector, errors: Matrix) -> Self:
        gaps = self.counts(distances) - beyond
        misses = np.sum(gaps @ np.linalg.inv(errors) * gaps, axis=1)
        normal = ((self.shapes - USUAL_SHAPE) / SHAPE_SD) ** 2
        student = (SHAPE_DF + 1) * np.log1p(normal / SHAPE_DF)
        misses += np.where(self.shapes > USUAL_SHAPE, student, normal)
        chances = np.exp((misses.min() - misses) / 2)
        kept = chances > UNLIKELY
        chances = chances[kept] / chances[kept].sum()
        return replace(self, shapes=self.shapes[kept], scales=self.scales[kept], chances=chances)

    def _missed_group(self, distances: Vector, beyond: Vector, covariance: Matrix) -> float | None:
        """The distance of people whom the histogram shows where this tail has faded into the noise.

        A group adds its size to each count up to its own distance. For each distance that it
        could have, that size is estimated by generalised least squares.
        """
        fitted = self.chances @ self.counts(distances)
        faded = fitted**2 < covariance.diagonal()
        steps = np.tri(faded.sum())[distances[faded] < self.reach]
        weights = steps @ np.linalg.inv(covariance[np.ix_(faded, faded)])
        sds = weights @ (beyond - fitted)[faded] / np.sqrt(np.sum(weights * steps, axis=1))
        return float(distances[faded][sds.argmax()]) if np.any(sds > GROUP_SDS) else None

    def counts(self, distances: Vector) -> Matrix:
        """The people beyond each distance, with a row for each candidate."""
        growth = np.outer(self.shapes / self.scales, np.maximum(distances / self.start - 1, 0))
        counts: Matrix = self.people * np.maximum(1 + growth, 1e-9) ** (-1 / self.shapes[:, None])
        return counts * (distances < self.reach)

    def excess(self, caps: Vector, power: int) -> Matrix:
        """Σ (x^power − cap^power) over those beyond each rising cap, for each candidate."""
        ends = np.union1d(caps, np.geomspace(caps[0], max(self.reach, caps[-1]), POINTS))
        parts = self.counts(np.sqrt(ends[1:] * ends[:-1])) * np.diff(ends**power)
        beyond = np.column_stack([parts[:, ::-1].cumsum(axis=1)[:, ::-1], np.zeros(len(parts))])
        return beyond[:, np.searchsorted(ends, caps)]


@dataclass(frozen=True, eq=False)
class Tails:
    sides: tuple[Tail, ...]  # below and above. Without noise there are none,
    farthest: float  # and nobody passes this

    @classmethod
    def of(cls, histogram: Histogram, reading: Reading, reaches: tuple[float, float]) -> Self:
        """`reaches` are the farthest that the value can be, on each side."""
        sides, rungs = histogram.beyond(reading.sums), histogram.rungs
        if not reading.noise:
            return cls((), float(rungs[np.sum(sides[:, 1:].max(axis=0) > 1e-6)]))
        distances, covariance = np.append(rungs[0] / 2, rungs[:-1]), histogram.covariance(1)
        tails = (
            Tail.of(distances, beyond, reading.noise**2 * covariance, reach)
            for beyond, reach in zip(sides, reaches, strict=True)
        )
        return cls(tuple(tails), float(rungs[-1]))

    def cap(self, power: int, noise: float) -> float:
        """With the least error in the sum of this power: the noise's, and that of the excess."""
        if not self.sides:
            return self.farthest
        caps = np.geomspace(max(side.start for side in self.sides), self.farthest, POINTS)
        errors = (noise * caps**power) ** 2
        for side in self.sides:
            excess = side.excess(caps, power)
            mean = side.chances @ excess
            errors += side.chances @ (excess - mean) ** 2 + (EXCESS_SDS[power] * mean) ** 2
        return float(caps[np.argmin(errors)])

    def excess(self, caps: tuple[float, float], rng: np.random.Generator, draws: int) -> Matrix:
        """Draws of what these caps take from the sum and the sum of squares, in their units."""
        total = np.zeros((2, draws))
        for sign, side in zip((-1, 1), self.sides, strict=False):
            chosen = rng.choice(len(side.chances), draws, p=side.chances)
            misfit = rng.standard_normal(draws)
            for at, cap in enumerate(caps):
                excess = side.excess(np.array([cap]), at + 1)[chosen, 0] / cap ** (at + 1)
                total[at] += sign ** (at + 1) * np.exp(EXCESS_SDS[at + 1] * misfit) * excess
            squares = side.excess(np.array(caps[:1]), 2)[chosen, 0]
            total[0] += np.sqrt(squares) / caps[0] * rng.standard_normal(draws)  # its sampling
        return total
