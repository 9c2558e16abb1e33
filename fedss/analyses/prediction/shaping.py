"""Without public rows, one more round shapes the reference rows.

It measures how the columns go together, where that can be afforded; and the numbers' means and sds,
where Table 1 has left them unknown.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.analyses.answers import Z95, Row
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.reference import reference_rows, table_figures
from fedss.analyses.seam import Reading, Readings, Request
from fedss.arrays import Matrix, Vector
from fedss.formulas import building
from fedss.queries.statistics import Products

MOMENTS_SHARE, CORRELATIONS_SHARE = 0.025, 0.03  # of the budget
Z_CAP = 2.5  # in sd
ROOM = 1.3  # a row's squared length is clipped at this many times its mean
NOISIEST = 0.25  # the sd of a correlation, or of a mean in sd: with more, it is not worth asking
LEAST_EIGENVALUE = 0.01


@dataclass(frozen=True, eq=False)
class Shaping:
    problem: Problem
    reference: Matrix
    table: Sequence[Row]
    people: float

    def requests(self, noise: float, share: float) -> list[Request]:
        """`share` is what is left of the budget. A level counts as its number."""
        if len(self.problem.public) or not noise:
            return []
        (centre, sd), once = self._scale, building.once_per_person(1 + 0 * self.problem.y)
        z = ((building.columns(*self.problem.places) - centre) / sd).clip(-Z_CAP, Z_CAP)
        requests, whole = [], z.fill(0)
        if len(sd) > 1:
            products = Products(once * whole, whole)
            requests.append(
                Request("products", products, ROOM * len(sd), CORRELATIONS_SHARE * share)
            )
        if vague := self._vague:
            powers = building.stack([z.take(vague), (z.take(vague) ** 2 - 1) / 2]).fill(0)
            bound = ROOM * math.sqrt(len(vague)) + 1
            requests.append(
                Request("moments", Products(once, powers), bound, MOMENTS_SHARE * share)
            )
        return [
            x for x in requests if noise * x.bound < NOISIEST * self.people * math.sqrt(x.share)
        ]

    def shaped(self, readings: Readings) -> Matrix:
        reference, means = self.reference, np.zeros(len(self.problem.places))
        if "moments" in readings:
            means[self._vague] = readings["moments"].sums[0, : len(self._vague)] / self.people
            reference = reference_rows(
                self.problem, [*self.table, *self._rows(readings["moments"])]
            )
        if "products" not in readings:
            return reference
        sums, noise = readings["products"]
        return _correlated(reference, Reading(sums - self.people * np.outer(means, means), noise))

    @cached_property
    def _scale(self) -> tuple[Vector, Vector]:
        known = np.ma.masked_invalid(self.reference)
        sd = known.std(axis=0).filled(0)
        return known.mean(axis=0).filled(0), np.where(sd > 0, sd, 1)

    @cached_property
    def _vague(self) -> list[int]:
        """The numbers whose mean is not known to within NOISIEST."""
        figures, sd = table_figures(self.table), self._scale[1]
        return [
            at
            for at, column in enumerate(self.problem.predictors)
            if not column.levels
            and figures.get(column.name, {}).get(("mean", None), (0, math.inf))[1]
            > NOISIEST * sd[at]
        ]

    def _rows(self, reading: Reading) -> Iterator[Row]:
        """As Table 1's."""
        (centre, sd), sides = self._scale, Z95 * np.array([0, -1, 1])
        for at, (first, second) in zip(self._vague, reading.sums.reshape(2, -1).T, strict=True):
            present = max(self.people * np.isfinite(self.reference[:, at]).mean(), reading.noise)
            z, error = first / present, reading.noise / present
            variance = max(1 + 2 * second / present - z * z, 0) + sides * 2 * error * math.hypot(
                1, z
            )
            found = {
                "mean": centre[at] + sd[at] * (z + sides * error),
                "sd": sd[at] * variance.clip(0) ** 0.5,
            }
            for measure, values in found.items():
                row = {
                    "column": self.problem.predictors[at].name,
                    "level": None,
                    "measure": measure,
                }
                yield row | dict(zip(("estimate", "low", "high"), values.tolist(), strict=True))


def _correlated(reference: Matrix, reading: Reading) -> Matrix:
    """Each column reordered to follow the ranks of correlated normal rows (Iman and Conover)."""
    sums = (reading.sums + reading.sums.T) / 2
    scales = np.sqrt(np.maximum(sums.diagonal(), Z95 * reading.noise))
    scales = np.outer(scales, scales)
    found, noise = (sums / scales).clip(-1, 1), reading.noise / math.sqrt(2) / scales
    found *= np.maximum(1 - 2 * noise**2 / (found**2 + 1e-300), 0)  # a garrote on what is noise
    np.fill_diagonal(found, 1)
    values, vectors = np.linalg.eigh(found)
    normal = np.random.default_rng(0).standard_normal(reference.shape)
    normal = normal * np.sqrt(values.clip(LEAST_EIGENVALUE)) @ vectors.T
    rows = reference.copy()
    for cells, latent in zip(rows.T, normal.T, strict=True):
        present = np.flatnonzero(~np.isnan(cells))
        cells[present[latent[present].argsort()]] = np.sort(cells[present])
    return rows
