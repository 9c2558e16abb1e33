"""How the rows were sampled, and the sandwich's filling that follows from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, Vector


@dataclass(frozen=True)
class Sampling:
    """Each vector has an entry for each row. Weights and frequencies are above zero."""

    weights: Vector | None = None  # of each of the row's people, in any unit
    frequencies: Vector | None = None  # how many people gave this row
    clusters: Integers | None = None  # numbered from 0 with no gap

    def take(self, rows: Any) -> "Sampling":
        return Sampling(*(None if each is None else each[rows] for each in vars(self).values()))

    def people(self, rows: int) -> int:
        return rows if self.frequencies is None else int(self.frequencies.sum())

    @property
    def cluster_count(self) -> int:
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def needs_sandwich(self) -> bool:
        return self.weights is not None or self.clusters is not None

    @property
    def row_weights(self) -> Vector | None:
        """What multiplies each row's log-likelihood. They add up to the number of people."""
        if self.weights is None:
            return self.frequencies
        each: Vector = self.weights / np.average(self.weights, weights=self.frequencies)
        return each if self.frequencies is None else each * self.frequencies

    def score_covariance(self, scores: Iterable[tuple[slice, Matrix]], parameters: int) -> Matrix:
        """Σ ssᵀ over people, or G / (G − 1) · Σ ssᵀ over the summed scores of G clusters."""
        if self.clusters is None:
            total = np.zeros((parameters, parameters))
            for rows, tile in scores:
                each = tile if self.frequencies is None else tile / self.frequencies[rows]
                total += each @ tile.T
            return total
        count = self.cluster_count
        sums = np.zeros((parameters, count))
        for rows, tile in scores:
            for own, row in zip(sums, tile, strict=True):
                np.add.at(own, self.clusters[rows], row)
        return count / (count - 1) * (sums @ sums.T)
