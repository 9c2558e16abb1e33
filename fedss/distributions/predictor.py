"""A fitted function of bags."""

from dataclasses import dataclass

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.distributions.bag_statistics import shard_statistics
from fedss.distributions.bags import Shard
from fedss.distributions.embeddings import (
    Scaling,
    cross_gram,
    gathered,
    landmark_sums,
    squared_norms,
)
from fedss.kernels import Kernel, kernel_product

BAGS_AT_ONCE = 1000
FAR = 1000  # bandwidths


@dataclass(frozen=True)
class Exact:
    """The training bags, as their scaled points."""

    bags: list[Matrix]
    norms: Vector


@dataclass(frozen=True)
class Nystrom:
    """The training bags, as coordinates in the landmarks' span."""

    landmarks: Matrix
    whitening: Matrix
    embeddings: Matrix


@dataclass(frozen=True)
class Means:
    """The training bags, as the means of their scaled points."""

    embeddings: Matrix


Support = Exact | Nystrom | Means


@dataclass(frozen=True)
class Predictor:
    """intercept + Σ coefficient · K(training bag, bag). An average of parts has this form too."""

    scaling: Scaling
    inner_gamma: float
    outer: Kernel
    support: Support
    coefficients: Vector
    intercept: float

    def predict(self, shard: Shard) -> tuple[list[str], Vector]:
        """The bags' names and predictions. A bag with no usable point gets NaN."""
        if isinstance(self.support, Exact):
            return self._exact(self.support, shard)
        if isinstance(self.support, Means):
            found = shard_statistics(shard, len(self.scaling.centre), 1)
            names, sizes, embeddings = found.names, found.sizes, self.scaling(found.means)
        else:
            gammas, landmarks = [self.inner_gamma], self.support.landmarks
            names, sizes, sums = landmark_sums(shard, None, self.scaling, landmarks, gammas)
            embeddings = sums[:, 0] @ self.support.whitening / np.maximum(sizes, 1)[:, None]
        embeddings[sizes == 0] = 0
        values = kernel_product(self.outer, embeddings, self.support.embeddings, self.coefficients)
        return names, np.where(sizes > 0, self.intercept + values, np.nan)

    def _exact(self, support: Exact, shard: Shard) -> tuple[list[str], Vector]:
        found = gathered(shard, None, self.scaling)
        bags, values = list(found.values()), np.full(len(found), np.nan)
        filled = np.flatnonzero([len(bag) for bag in bags])
        # A wild value, such as 1e20 for "missing", would drown its bag's own distances in rounding.
        reach = max(np.abs(bag).max() for bag in support.bags) + FAR / np.sqrt(self.inner_gamma)
        for start in range(0, len(filled), BAGS_AT_ONCE):
            at = filled[start : start + BAGS_AT_ONCE]
            some = [bags[place].clip(-reach, reach) for place in at]
            gram = cross_gram(some, support.bags, self.inner_gamma)
            if self.outer.name == "gaussian":
                norms = squared_norms(some, self.inner_gamma)[:, None] + support.norms
                gram = np.exp(-self.outer.gamma * (norms - 2 * gram).clip(0))
            values[at] = self.intercept + gram @ self.coefficients
        return list(found), values
