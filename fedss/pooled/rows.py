"""Rows that are read twice and never held: once for a sample, and once for their moments."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError

FOLDS = 5
SAMPLE_ROWS = 20_000
BLOCK_ROWS = 8192
GOLDEN = (5**0.5 - 1) / 2

# A block's columns are the predictors, then these. The unit is a whole number that rows share if
# they must be held out together, or NaN for a row that stands alone.
OUTCOME, UNIT = -2, -1
Blocks = Callable[[], Iterable[Matrix]]


@dataclass(frozen=True)
class Pooled:
    blocks: Blocks
    count: int
    sample: Matrix  # in random order, so that its first rows are a sample too

    @classmethod
    def read(cls, blocks: Blocks) -> Self:
        random, count = np.random.default_rng(0), 0
        keys, sample = np.empty(0), np.empty((0, 0))
        for block in _even(blocks()):
            keys = np.concatenate([keys, random.random(len(block))])
            kept = np.argsort(keys, kind="stable")[:SAMPLE_ROWS]
            keys, sample = keys[kept], (np.vstack([sample, block]) if count else block)[kept]
            count += len(block)
        if not count or np.ptp(folds(sample)) == 0:
            raise InputError("There are too few rows, or people, to hold some out. Give more.")
        return cls(blocks, count, sample)

    def first(self, count: int) -> "Pooled":
        sample = self.sample[:count]
        return Pooled(lambda: [sample], len(sample), sample)

    def moments(self, features: Callable[[Matrix], Matrix], shift: float) -> Matrix:
        """For each fold, Σ zzᵀ with z = (the features, 1, the outcome − shift)."""
        size = features(self.sample[:1, :OUTCOME]).shape[1] + 2
        sums = np.zeros((FOLDS, size, size))
        for block in _even(self.blocks()):
            for fold, total in enumerate(sums):
                rows = block[folds(block) == fold]
                ones, outcome = np.ones(len(rows)), rows[:, OUTCOME] - shift
                z = np.column_stack([features(rows[:, :OUTCOME]), ones, outcome])
                total += z.T @ z
        return sums


def folds(rows: Matrix) -> Vector:
    """Multiples of the golden ratio fill the folds evenly, and follow no period in the rows."""
    fold: Vector = np.floor(rows[:, UNIT] * GOLDEN % 1 * FOLDS)
    return fold


def _even(blocks: Iterable[Matrix]) -> Iterator[Matrix]:
    """Blocks of one size, so that no sum depends on how the rows were split into files."""
    rest, seen = np.empty((0, 0)), 0
    for block in blocks:
        rest = np.vstack([rest, block]) if len(rest) else block.copy()
        units = rest[len(rest) - len(block) :, UNIT]
        np.copyto(units, np.arange(seen, seen + len(block)), where=np.isnan(units))
        seen += len(block)
        while len(rest) >= BLOCK_ROWS:
            yield rest[:BLOCK_ROWS]
            rest = rest[BLOCK_ROWS:]
    if len(rest):
        yield rest
