"""The coordinates of a fit: a centred and scaled design, and the rows that may stick out of it."""

import math
from copy import copy
from dataclasses import replace
from itertools import islice, product

import numpy as np

from fedss.analyses.regression.census import Census, extremes, is_discrete, reference_values
from fedss.analyses.regression.likelihood import Likelihood, Reference
from fedss.analyses.regression.matrices import power, spectral
from fedss.analyses.seam import Subject
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression, constant, evaluate

MOST_PROBES = 128  # for one term
OTHERS = 60  # reference rows, over which a probe's interactions are averaged
PARTED = 1e-4, 0.1  # of a term's spread that is its own: below, it is collinear; above, distinct
UNSEEN = 50  # standard deviations of the reference rows: so far out, they say nothing
CALM = 0.015  # of the reference rows, cut at each end of a column
OUTER_KNOT = 0.05  # the same for a spline under noise, as Harrell advises
FLATTER = 0.5  # of the usual ratio of curvature to guess; anything above may be chance
MOST_CHANGE = 30.0  # of a curvature in one step, that the reference rows are believed on
LEAST_GUESS = 1e-5  # of its mean diagonal, added to a guess so that it is never singular


class Frame:
    """All of it follows from the question and the census.

    A probe is the design row of someone who is typical but for one term: in one cell of its
    factors, or far out in its numeric column.
    """

    def __init__(self, subject: Subject, likelihood: Likelihood, census: Census) -> None:
        self.subject, self.likelihood, self.census = subject, likelihood, census
        formula, values = likelihood.formula, reference_values(subject, likelihood, census)
        # Noise hides a column's ends, and a knot beyond the people leaves a spline collinear.
        self.knots = formula.knots(_calmed(values, OUTER_KNOT) if census.noise else values)
        self.design = formula.design(self.knots)
        self.size = self.design.width + len(likelihood.extras)
        rows, offset = evaluate([self.design, formula.offset or constant(0)], values)
        usable = np.isfinite(rows).all(axis=1) & np.isfinite(offset[:, 0])
        usable[:2] |= not usable.any()
        values, rows, offset = values[usable], np.nan_to_num(rows[usable]), offset[usable, 0]
        self.weights = evaluate([subject.weight], values)[0][:, 0].clip(1e-30)

        probes, self.moved, far = self._probes(values, rows.mean(axis=0))
        # Each cell counts as a row, so that a level that the reference lacks still has a scale.
        unseen = (np.abs(probes - rows.mean(axis=0)) > UNSEEN * rows.std(axis=0) + 1e-12).any(
            axis=1
        )
        rows = np.vstack([rows, probes[~far | unseen]])
        values, offset = (np.resize(own, (len(rows), *own.shape[1:])) for own in (values, offset))
        constants = np.array([not one.factors for one in formula.products])
        absorbed = constants.any() or any(extra.level for extra in likelihood.extras)
        centre = rows.mean(axis=0) * ~constants * absorbed
        spread = np.sqrt(((rows - centre) ** 2).mean(axis=0))
        reach = np.abs(probes - centre).max(axis=0)
        scale = np.maximum(spread, reach / 100)
        scale[scale <= 1e-12 * np.abs(centre)] = 1

        self.centre, self.scale, self.far, self.rows = centre, scale, far, rows
        self._shear = self._parting((rows - centre) / scale)
        self.x, scaling = self.standardised(self.design), self._shear / scale[:, None]
        self.probes = np.pad((probes - centre) @ scaling, [(0, 0), (0, len(likelihood.extras))])
        self.cells = likelihood.cells(self.probes[~far])
        # With noise, a curvature is measured times these on both sides, to fill the scores' ball.
        self.spread = np.ones(self.size) * (likelihood.overdispersion() if census.noise else 1)
        self.to_reported = likelihood.unscaling(scaling, -centre @ scaling)
        events = max(census.events, census.noise, 0.5)
        others = max(census.analysed - census.events, census.noise, 0.5)
        share = events / (events + others) if likelihood.event else math.nan
        self.reference = Reference(values, (rows - centre) @ scaling, np.nan_to_num(offset), share)
        read = formula.reads(range(len(formula.variables)))
        self.unseen = sum(str(at) in census.counts for at in read) / max(len(read), 1)
        self.calm = replace(self.reference, values=_calmed(values), x=_calmed(self.reference.x))
        self._calm_x, self.colour = self.calm.x, np.eye(self.design.width)
        self.unit = likelihood.unit(self.reference)
        self.largest_residual = likelihood.largest_residual(self.reference)
        self.start = likelihood.start(self.reference)

    def standardised(self, design: Expression) -> Expression:
        x: Expression = (design - self.centre) * (1 / self.scale)
        return x @ self._shear if np.triu(self._shear, 1).any() else x

    def recoloured(self, colour: Matrix) -> "Frame":
        """With its calm rows multiplied by this matrix."""
        other = copy(self)
        other.colour, other.calm = colour, replace(self.calm, x=self._calm_x @ colour)
        return other

    def matched(self, theta: Vector, curvature: Matrix) -> Matrix:
        """A colour that flattens the calm rows wherever the sites' rows have proved flatter.

        Columns that go together can take large and opposite coefficients. On reference rows in
        which they are independent, those would foretell changes that do not happen.
        """
        own = slice(self.design.width)
        guess = self.foretold(theta)[own, own]
        inward = power(guess, -0.5)
        ratios = inward @ curvature[own, own] @ inward
        ratios /= FLATTER * np.quantile(np.linalg.eigvalsh(ratios), 0.6)
        flattening = spectral(ratios, lambda values: np.sqrt(values.clip(1e-6, 1)))
        return np.asarray(self.colour @ inward @ flattening @ inward @ guess)

    def foretold(self, theta: Vector) -> Matrix:
        """A guess for comparing two θ, which no outlying row can rule."""
        return self.guess(theta, self.calm)

    def guess(self, theta: Vector, reference: Reference | None = None) -> Matrix:
        """Of the curvature of all people together, if each has one row."""
        mean = self.likelihood.guess(theta, reference or self.reference)
        least = LEAST_GUESS * np.trace(mean) / self.size + 1e-100
        total = self.census.people * float(self.weights.mean())
        return np.asarray(total * (mean + least * np.eye(self.size)))

    def transport(
        self, curvature: Matrix, theta: Vector, to: Vector, most: float = MOST_CHANGE
    ) -> Matrix:
        """T, such that the curvature H at `theta` is about T H Tᵀ at `to`."""
        if self.likelihood.quadratic or (theta == to).all():
            return np.eye(self.size)
        inward = power(self.foretold(theta), -0.5)
        change = inward @ self.foretold(to) @ inward
        root = spectral(change, lambda values: np.sqrt(values.clip(1 / MOST_CHANGE, most)))
        return np.asarray(power(curvature, 0.5) @ root @ power(curvature, -0.5))

    def widened(self, curvature: Matrix) -> Matrix:
        """In the shape of the meat."""
        return np.asarray(curvature * np.outer(self.spread, self.spread))

    def moments(self, curvature: Matrix) -> Matrix:
        """The curvature, scaled to stand for the second moments of a row."""
        # The intercept's entry is the sum of the slopes. The others are near it if well scaled.
        diagonal = curvature.diagonal()[
            : 1 if self.likelihood.formula.has_intercept else self.design.width
        ]
        return curvature / max(float(np.quantile(diagonal, 0.7)), 1e-150)

    def reach(self, step: Vector, curvature: Matrix) -> float:
        """How far a step moves the linear predictor of ordinary rows, in any cell."""
        cells = np.abs(self.cells @ step).max(initial=0)
        return float(max(cells, 2 * math.sqrt(abs(step @ self.moments(curvature) @ step))))

    def _parting(self, rows: Matrix) -> Matrix:
        """A matrix that takes from a term what the simpler terms of its own columns explain.

        With a number far from 0, `sex:year` is nearly `sex`, and `I(year^2)` nearly `year`.
        """
        reads, shear = self._reads(), np.eye(self.design.width)
        for at, own in enumerate(reads):
            simpler = [other for other in range(at) if reads[other] and reads[other] <= own]
            if simpler and not all(is_discrete(self.subject.columns[place]) for place in own):
                basis = shear[:, simpler]
                rest = shear[:, at] - basis @ np.linalg.lstsq(rows @ basis, rows[:, at])[0]
                left, whole = np.linalg.norm(rows @ rest), np.linalg.norm(rows[:, at])
                if PARTED[0] * whole < left < PARTED[1] * whole:
                    shear[:, at] = rest * whole / left
        return shear

    def _reads(self) -> list[set[int]]:
        formula = self.likelihood.formula
        return [formula.reads([one.column for one in own.factors]) for own in formula.products]

    def _probes(self, values: Matrix, mean: Vector) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """Their design rows; which entries each sets; and whether each is far out in a number."""
        reads, columns = self._reads(), self.subject.columns
        unset = np.full(len(columns), np.nan)
        settings, moved, far = [unset], [[False] * len(reads)], [False]
        for places in dict.fromkeys(tuple(sorted(own)) for own in reads if own):
            alone = len(places) == 1 and not is_discrete(columns[places[0]])
            choices = [self._choices(at, values[:, at], alone) for at in places]
            for chosen in islice(product(*choices), MOST_PROBES):
                settings.append(row := unset.copy())
                row[list(places)] = chosen
                moved.append([bool(own) and own <= {*places} for own in reads])
                far.append(alone)
        # Terms that interact are averaged over the same rows, or they would contradict each other.
        given, others = np.array(settings)[:, None], values[:: max(len(values) // OTHERS, 1)]
        mixed = np.where(np.isnan(given), others, given).reshape(-1, len(columns))
        rows = evaluate([self.design], mixed)[0].reshape(len(given), len(others), -1).mean(axis=1)
        interacting = [any(own <= both and len(both) > 1 for both in reads) for own in reads]
        rows = np.where((np.array(moved) | interacting) & np.isfinite(rows), rows, mean)
        return rows, np.array(moved), np.array(far)

    def _choices(self, at: int, values: Vector, alone: bool) -> Vector:
        column = self.subject.columns[at]
        if is_discrete(column):
            return np.arange(len(column.levels) or 2, dtype=float)
        if alone:
            return extremes(column, values, self.census)
        return np.quantile(values, [0.05, 0.95])


def _calmed(rows: Matrix, cut: float = CALM) -> Matrix:
    """Each column cut at its outer quantiles, but for one that is nearly constant within them."""
    low, second, last, high = np.quantile(rows, [cut, 4 * cut, 1 - 4 * cut, 1 - cut], axis=0)
    return np.where(second < last, rows.clip(low, high), rows)
