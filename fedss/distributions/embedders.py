"""The training bags' embeddings, gathered from the shards that hold their points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fedss.arrays import Integers, Matrix
from fedss.distributions.bags import BagIndex, Shard
from fedss.distributions.embeddings import (
    Scaling,
    coordinates,
    embedding_gram,
    gathered,
    landmark_sums,
    whitening,
)
from fedss.distributions.predictor import Exact, Nystrom, Support
from fedss.distributions.workers import Task, Workers
from fedss.errors import InputError


@dataclass(frozen=True)
class Embedded:
    gamma: float
    embeddings: Matrix  # a row for each bag
    support: Support


@dataclass(frozen=True)
class Embedder:
    """Embeds the named bags: by Nyström's method if there are landmarks, otherwise exactly."""

    shards: Sequence[Shard]
    names: list[str]
    sizes: Integers
    scaling: Scaling
    landmarks: Matrix | None
    workers: Workers

    def embedded(self, gammas: list[float]) -> Iterator[Embedded]:
        if self.landmarks is None:
            return map(self._exact, gammas)
        return self._nystrom(self.landmarks, gammas)

    def _exact(self, gamma: float) -> Embedded:
        gram = embedding_gram(self._bags, gamma)
        return Embedded(gamma, coordinates(gram), Exact(self._bags, gram.diagonal().copy()))

    @cached_property
    def _bags(self) -> list[Matrix]:
        read = partial(gathered, wanted=set(self.names), scaling=self.scaling)
        pieces = {name: [np.empty((0, len(self.scaling.centre)))] for name in self.names}
        for found in self.workers.results(Task(partial(read, s), s.path) for s in self.shards):
            for name, points in found.items():
                pieces[name].append(points)
        bags = [np.concatenate(found) for found in pieces.values()]
        self._check_unchanged(np.array([len(bag) for bag in bags]))
        return bags

    def _nystrom(self, landmarks: Matrix, gammas: list[float]) -> Iterator[Embedded]:
        """One pass over the points serves all of the gammas. Only sums by bag come back."""
        shared = set(self.names), self.scaling, landmarks, gammas
        tasks = (Task(partial(landmark_sums, shard, *shared), shard.path) for shard in self.shards)
        index, seen = BagIndex(self.names), np.zeros_like(self.sizes)
        means = np.zeros((len(index), len(gammas), len(landmarks)))
        for names, sizes, sums in self.workers.results(tasks):
            at = index.add(names)
            means[at] += sums / self.sizes[at, None, None]
            seen[at] += sizes
        self._check_unchanged(seen)
        for place, gamma in enumerate(gammas):
            projection = whitening(landmarks, gamma)
            embeddings = means[:, place] @ projection
            yield Embedded(gamma, embeddings, Nystrom(landmarks, projection, embeddings))

    def _check_unchanged(self, sizes: Integers) -> None:
        if not np.array_equal(sizes, self.sizes):
            raise InputError("The data changed during the fit. Let it settle, and run this again.")
