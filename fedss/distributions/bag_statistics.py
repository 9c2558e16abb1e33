"""The first pass over the points: each bag's size, label and moments, and a sample of points."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fedss.arrays import Integers, Matrix, Vector, Words
from fedss.distributions.bags import BagIndex, PointBlock, Shard, grown
from fedss.errors import InputError


@dataclass(frozen=True)
class BagStatistics:
    """The arrays have a row for each of `names`, but for `sample`."""

    names: list[str]
    sizes: Integers
    labels: Matrix  # the least and the greatest
    means: Matrix
    squares: Matrix  # sums of squared distances from the bag's mean
    sample: Matrix
    skipped: int

    def outcomes(self) -> Vector:
        """Each bag's one label, or NaN."""
        low, high = self.labels.T
        if len(clash := np.flatnonzero(np.isinf(high) & ~np.isnan(low))):
            raise InputError(
                f'Bag "{self.names[clash[0]]}" is among the unlabeled bags, and also has a label. '
                "Give different bags different names."
            )
        # A label that went through two programs may differ in its last bits.
        mixed = np.flatnonzero(high - low > 1e-12 * np.abs(high))
        if len(mixed):
            first = mixed[0]
            others = f" It is one of {len(mixed):,} such bags." if len(mixed) > 1 else ""
            raise InputError(
                f'Bag "{self.names[first]}" has different labels, {low[first]:.15g} and '
                f"{high[first]:.15g}.{others} Give all rows of a bag the same outcome, and "
                "different bags different names, across files too."
            )
        return np.array(low)

    def moments(self, bags: Integers) -> tuple[Vector, Vector]:
        """The mean and the population SD of these bags' points. A constant column has SD 0."""
        shares = self.sizes[bags] / self.sizes[bags].sum()
        mean = shares @ self.means[bags]
        within = self.squares[bags].sum(axis=0) / self.sizes[bags].sum()
        sd = np.sqrt(within + shares @ (self.means[bags] - mean) ** 2)
        return mean, np.where(sd > 1e-11 * np.abs(mean), sd, 0.0)

    def spreads(self, sd: Vector) -> Vector:
        """The SDs, but where a few wild values, such as a code 9999, would flatten all others."""
        if len(self.sample) < 100:
            return sd
        ends = np.quantile(self.sample, [0.05, 0.95], axis=0, method="nearest")
        bulk = self.sample.clip(*ends).std(axis=0)
        # The floor keeps the wild values near enough that rounding does not swamp the kernel.
        return np.where((ends[0] < ends[1]) & (sd > 5 * bulk), np.maximum(bulk, sd / 1000), sd)


def shard_statistics(shard: Shard, width: int, sample_size: int) -> BagStatistics:
    return merged((_of_block(block) for block in shard.blocks()), width, sample_size)


def merged(pieces: Iterable[BagStatistics], width: int, sample_size: int) -> BagStatistics:
    index, skipped = BagIndex(), 0
    sizes, labels = np.zeros(0, np.int64), np.zeros((0, 2))
    means, squares, sample = (np.zeros((0, width)) for _ in range(3))
    for new in pieces:
        at = index.add(new.names)
        sizes, means, squares = (grown(array, len(index)) for array in (sizes, means, squares))
        labels = grown(labels, len(index), np.nan)
        labels[at, 0] = np.fmin(labels[at, 0], new.labels[:, 0])
        labels[at, 1] = np.fmax(labels[at, 1], new.labels[:, 1])
        # Chan's update, which stays accurate for columns that lie far from zero.
        share = (new.sizes / np.maximum(sizes[at] + new.sizes, 1))[:, None]
        gap = new.means - means[at]
        squares[at] += new.squares + gap**2 * share * sizes[at, None]
        means[at] += gap * share
        sizes[at] += new.sizes
        sample = _sampled(np.vstack([sample, _sampled(new.sample, sample_size)]), sample_size)
        skipped += new.skipped
    end = len(index)
    return BagStatistics(
        index.names, sizes[:end], labels[:end], means[:end], squares[:end], sample, skipped
    )


def _of_block(block: PointBlock) -> BagStatistics:
    sizes = block.sizes
    filled = sizes > 0
    starts = (np.cumsum(sizes) - sizes)[filled]
    means, squares = np.zeros((2, len(sizes), block.points.shape[1]))
    means[filled] = np.add.reduceat(block.points, starts) / sizes[filled, None]
    squares[filled] = np.add.reduceat((block.points - means[block.owners]) ** 2, starts)
    return BagStatistics(
        list(block.names), sizes, block.labels, means, squares, block.points, block.skipped
    )


def _sampled(points: Matrix, size: int) -> Matrix:
    """The distinct points with the least hashes: the same however the rows are ordered or split."""
    hashes = _hashes(points)
    least = np.sort(hashes)
    least = least[np.r_[True, least[1:] != least[:-1]][: len(least)]][:size]
    near = np.flatnonzero(hashes <= least.max(initial=0))
    return points[near[np.unique(hashes[near], return_index=True)[1]]]


def _hashes(points: Matrix) -> Words:
    hashes = np.ones(len(points), np.uint64)
    # The last bits are rounded off, since programs differ in how many digits they save.
    for column in points.T:
        hashes += (column.view(np.uint64) + np.uint64(2**11)) >> np.uint64(12)
        for _ in range(2):
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(32)
    return hashes
