"""Mean embeddings of bags under the Gaussian kernel: exact, or by Nyström's method."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.distributions.bags import BagIndex, PointBlock, Shard, checked_bags, grown, stacked
from fedss.kernels import Kernel, kernel_matrix, kernel_product
from fedss.threads import threaded
from fedss.tiles import Tiles

CENTRES_PER_TASK = 512
POINTS_PER_TASK = 4096
RANK_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Scaling:
    centre: Vector
    scale: Vector

    def __call__(self, points: Matrix) -> Matrix:
        return (points - self.centre) / self.scale


def embedding_gram(bags: Iterable[Any], gamma: float) -> Matrix:
    """G[i, j]: the mean of exp(−γ‖x − x′‖²) over the points x of bag i and x′ of bag j."""
    points, owners = stacked(checked_bags(bags))
    points, sizes = points.astype(float, copy=False), np.bincount(owners)
    starts = np.cumsum(sizes) - sizes
    # G is symmetric, so each run of centres meets only its own bags and the later ones.
    sums = _pair_sums(gamma, points, owners, points, owners, starts)
    lower = np.tril(sums) / sizes / sizes[:, None]
    gram: Matrix = lower + np.tril(lower, -1).T
    return gram


def cross_gram(bags: Sequence[Matrix], others: Sequence[Matrix], gamma: float) -> Matrix:
    """The inner products of the embeddings of `bags`, in rows, with those of `others`."""
    (points, owners), (centres, holders) = stacked(bags), stacked(others)
    sums = _pair_sums(gamma, points, owners, centres, holders, np.zeros(len(others), np.int64))
    return sums / np.bincount(holders) / np.bincount(owners)[:, None]


def squared_norms(bags: Sequence[Matrix], gamma: float) -> Vector:
    """The diagonal of `embedding_gram`."""
    kernel = Kernel("gaussian", gamma)
    return np.array(
        [
            embedding_gram([bag], gamma)[0, 0]
            if len(bag) > POINTS_PER_TASK
            else kernel_product(kernel, bag, bag, np.ones(len(bag))).sum() / len(bag) ** 2
            for bag in bags
        ]
    )


def coordinates(gram: Matrix) -> Matrix:
    """Vectors with these inner products, so that exact embeddings are handled as Nyström's are."""
    values, vectors = np.linalg.eigh(gram)
    rows: Matrix = vectors[:, values > 0] * np.sqrt(values[values > 0])
    return rows


def whitening(landmarks: Matrix, gamma: float) -> Matrix:
    """Takes a bag's mean kernel values at the landmarks to coordinates in their span."""
    values, vectors = np.linalg.eigh(kernel_matrix(Kernel("gaussian", gamma), landmarks, landmarks))
    kept = values > RANK_TOLERANCE * values[-1]
    projection: Matrix = vectors[:, kept] / np.sqrt(values[kept])
    return projection


def landmark_sums(
    shard: Shard, wanted: set[str] | None, scaling: Scaling, landmarks: Matrix, gammas: list[float]
) -> tuple[list[str], Integers, Matrix]:
    """The bags' names and sizes, and their points' summed kernel values at the landmarks.

    The sums have the shape (bags, gammas, landmarks).
    """
    tiles = [Tiles(Kernel("gaussian", gamma), landmarks) for gamma in gammas]
    index, sizes = BagIndex(), np.zeros(0, np.int64)
    totals = np.zeros((0, len(gammas), len(landmarks)))

    def pieces() -> Iterator[tuple[Integers, Matrix]]:
        for block in _only(shard, wanted):
            places = index.add(block.names)[block.owners]
            for start in range(0, len(places), POINTS_PER_TASK):
                at = slice(start, start + POINTS_PER_TASK)
                yield places[at], block.points[at]

    def task(piece: tuple[Integers, Matrix]) -> tuple[Integers, Integers, Matrix]:
        places, points = piece[0], scaling(piece[1])
        first = np.r_[True, places[1:] != places[:-1]]
        owners = np.cumsum(first) - 1
        sums = [_bag_sums(each, points, owners, len(landmarks)) for each in tiles]
        return places[first], np.bincount(owners), np.stack(sums, axis=1)

    for places, counts, sums in threaded(task, pieces()):
        sizes, totals = grown(sizes, len(index)), grown(totals, len(index))
        np.add.at(sizes, places, counts)
        for place, row in zip(places, sums, strict=True):  # a bag may come twice in a piece
            totals[place] += row
    end = len(index)
    return index.names, grown(sizes, end)[:end], grown(totals, end)[:end]


def gathered(shard: Shard, wanted: set[str] | None, scaling: Scaling) -> dict[str, Matrix]:
    """The bags' scaled points themselves, which exact embeddings need."""
    index, found = BagIndex(), dict[str, list[Matrix]]()
    for block in _only(shard, wanted):
        index.add(block.names)
        pieces = np.split(scaling(block.points), np.cumsum(block.sizes)[:-1])
        for name, piece in zip(block.names, pieces, strict=False):
            found.setdefault(name, []).append(piece)
    return {name: np.concatenate(pieces) for name, pieces in found.items()}


def _only(shard: Shard, wanted: set[str] | None) -> Iterator[PointBlock]:
    for block in shard.blocks():
        kept = np.array([wanted is None or name in wanted for name in block.names], dtype=bool)
        if kept.all():
            yield block
        else:
            names = [name for name, keep in zip(block.names, kept, strict=True) if keep]
            rows = kept[block.owners]
            owners = (np.cumsum(kept) - 1)[block.owners[rows]]
            yield PointBlock(names, block.points[rows], owners, block.labels[kept])


def _pair_sums(
    gamma: float,
    points: Matrix,
    owners: Integers,
    centres: Matrix,
    holders: Integers,
    first_point: Integers,
) -> Matrix:
    """The kernel summed over pairs of bags. Bag j's centres meet points from first_point[j] on."""
    kernel = Kernel("gaussian", gamma)

    def task(start: int) -> tuple[int, int, Matrix]:
        at = slice(start, start + CENTRES_PER_TASK)
        held, top = holders[at], first_point[holders[start]]
        sums = _bag_sums(Tiles(kernel, centres[at]), points[top:], owners[top:], len(held))
        edges = np.flatnonzero(np.r_[True, held[1:] != held[:-1]])
        return owners[top], held[0], np.add.reduceat(sums, edges, axis=1)

    total = np.zeros((owners[-1] + 1, holders[-1] + 1))
    for row, column, sums in threaded(task, range(0, len(centres), CENTRES_PER_TASK)):
        total[row:, column : column + sums.shape[1]] += sums
    return total


def _bag_sums(tiles: Tiles, points: Matrix, owners: Integers, centres: int) -> Matrix:
    """The kernel's rows summed by bag, for the bags owners[0], owners[0] + 1, ... owners[-1]."""
    ends = np.cumsum(np.bincount(owners - owners[0])).tolist()
    sums, ones = np.zeros((len(ends), centres)), np.ones(POINTS_PER_TASK)
    bag = done = 0
    for start in range(0, len(points), POINTS_PER_TASK):
        for _, tile in tiles.each(points[start : start + POINTS_PER_TASK]):
            # A product with ones for each bag is several times faster than add.reduceat.
            while len(tile):
                taken = min(len(tile), ends[bag] - done)
                sums[bag] += np.dot(ones[:taken], tile[:taken])
                tile, done = tile[taken:], done + taken
                bag += done == ends[bag]
    return sums
