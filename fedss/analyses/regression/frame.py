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
from fedss.formulas.building import constant, evaluate

MOST_PROBES = 128  # for one term
UNSEEN = 50  # standard deviations of the reference rows: so far out, they say nothing
CALM = 0.015  # of the reference rows, cut at each end of a column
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
        self.knots = formula.knots(values)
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

        self.x = (self.design - centre) * (1 / scale)
        self.centre, self.scale, self.far = centre, scale, far
        self.probes = np.pad((probes - centre) / scale, [(0, 0), (0, len(likelihood.extras))])
        self.cells = likelihood.cells(self.probes[~far])
        # With noise, a curvature is measured times these on both sides, to fill the scores' ball.
        self.spread = np.ones(self.size) * (likelihood.overdispersion() if census.noise else 1)
        self.to_reported = likelihood.unscaling(np.diag(1 / scale), -centre / scale)
        events = max(census.events, census.noise, 0.5)
        others = max(census.analysed - census.events, census.noise, 0.5)
        share = events / (events + others) if likelihood.event else math.nan
        self.reference = Reference(values, (rows - centre) / scale, np.nan_to_num(offset), share)
        read = formula.reads(range(len(formula.variables)))
        self.unseen = sum(str(at) in census.counts for at in read) / max(len(read), 1)
        self.calm = replace(self.reference, values=_calmed(values), x=_calmed(self.reference.x))
        self._calm_x, self.colour = self.calm.x, np.eye(self.design.width)
        self.unit = likelihood.unit(self.reference)
        self.largest_residual = likelihood.largest_residual(self.reference)
        self.start = likelihood.start(self.reference)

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

    def _probes(self, values: Matrix, mean: Vector) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """Their design rows; which entries each sets; and whether each is far out in a number."""
        formula, columns = self.likelihood.formula, self.subject.columns
        typical = np.sort(values, axis=0)[len(values) // 2]
        reads = [formula.reads([one.column for one in own.factors]) for own in formula.products]
        settings, moved, far = [typical], [[False] * len(reads)], [False]
        for places in dict.fromkeys(tuple(sorted(own)) for own in reads if own):
            alone = len(places) == 1 and not is_discrete(columns[places[0]])
            choices = [self._choices(at, values[:, at], alone) for at in places]
            for chosen in islice(product(*choices), MOST_PROBES):
                settings.append(row := typical.copy())
                row[list(places)] = chosen
                moved.append([bool(own) and own <= {*places} for own in reads])
                far.append(alone)
        rows = evaluate([self.design], np.array(settings))[0]
        rows = np.where(np.array(moved) & np.isfinite(rows), rows, mean)
        return rows, np.array(moved), np.array(far)

    def _choices(self, at: int, values: Vector, alone: bool) -> Vector:
        column = self.subject.columns[at]
        if is_discrete(column):
            return np.arange(len(column.levels) or 2, dtype=float)
        if alone:
            return extremes(column, values, self.census.people)
        return np.quantile(values, [0.05, 0.95])


def _calmed(rows: Matrix) -> Matrix:
    """Each column cut at its outer quantiles, but for one that is nearly constant within them."""
    low, second, last, high = np.quantile(rows, [CALM, 4 * CALM, 1 - 4 * CALM, 1 - CALM], axis=0)
    return np.where(second < last, rows.clip(low, high), rows)
