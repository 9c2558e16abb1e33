"""The operator V of the second penalty, and the schedules from the theory.

V acts through f's values at the bags: it is a matrix with a column per bag.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.errors import InputError

NEIGHBOURS = 7
MAX_OPERATOR_VALUES = 25_000_000
MAX_OPERATOR_BAGS = 5000
# ‖V‖² is at most the mean over edges of ‖K(·, a) − K(·, b)‖², and both kernels lie in [0, 1].
LAPLACIAN_BOUND = 2.0


@dataclass(frozen=True)
class Operator:
    """A user's V, as its entries. Those for the same row and bag add up."""

    rows: Integers
    bags: Sequence[str]
    weights: Vector

    def matrix(self, names: Sequence[str]) -> Matrix:
        """V with a column for each of these bags, or a V with fewer rows and the same ‖Vf‖."""
        places = {name: place for place, name in enumerate(names)}
        if unknown := [name for name in self.bags if name not in places]:
            raise InputError(
                f'V names bag "{unknown[0]}", which has no complete point in the data. '
                "Correct its name, or take it out of V."
            )
        if not (self.weights.any() and np.abs(self.weights).max() < 1e30):
            raise InputError("V is all zero, or has NaN or a weight beyond ±1e30. Correct it.")
        height = int(self.rows.max()) + 1
        if height * len(names) > MAX_OPERATOR_VALUES or len(set(self.bags)) > MAX_OPERATOR_BAGS:
            raise InputError(
                f"V is too large: it may name {MAX_OPERATOR_BAGS:,} bags, and its rows times all "
                f"bags may reach {MAX_OPERATOR_VALUES:,}. Give a smaller V, or use the Laplacian."
            )
        matrix = np.zeros((height, len(names)))
        np.add.at(matrix, (self.rows, np.array([places[name] for name in self.bags])), self.weights)
        return np.linalg.qr(matrix).R if height > len(names) else matrix


class Schedule(NamedTuple):
    lambda1: float
    lambda2: float
    parts: int


def schedule(bags: int, r: float, beta: float, c_v: float = LAPLACIAN_BOUND) -> Schedule:
    """The penalties and the most parts that keep the best rate (Yu 2021, corollaries, theorem 3).

    `r` is the target's regularity, `beta` the capacity index, and `c_v` a bound on ‖VᵀV‖.
    """
    if not (0 < r <= 1 and 0 < beta <= 1):
        raise InputError(f"The schedule has r = {r:g}, beta = {beta:g}. Give both in (0, 1].")
    if not (bags >= 1 and c_v > 0):
        raise InputError(f"The schedule has {bags} bags and c_v = {c_v:g}. Give positive numbers.")
    power = max(2 * r, 1)
    lambda1 = bags ** (-1 / (power + beta))
    parts = math.floor(bags ** ((power - 1) / (power + beta)) + 1e-9)
    return Schedule(lambda1, lambda1**power / (2 * c_v), parts)


def operator_bound(operator: Matrix) -> float:
    """A bound c_V for a given V, from |f(bag)| ≤ ‖f‖."""
    return float((np.abs(operator).sum(axis=1) ** 2).sum())


def laplacian_operator(embeddings: Matrix) -> Matrix:
    """V with ‖Vf‖² the mean of (f(a) − f(b))² over the edges of the nearest-neighbour graph."""
    count = len(embeddings)
    distances = squared_distances(embeddings)
    # Rounding must not decide between bags that are equally near.
    distances /= distances.max() or 1.0
    distances = distances.round(10)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : min(NEIGHBOURS, count - 1)]
    joined = np.zeros((count, count))
    np.put_along_axis(joined, nearest, 1, axis=1)
    joined = np.maximum(joined, joined.T)
    laplacian = (np.diag(joined.sum(axis=1)) - joined) / (joined.sum() / 2)
    values, vectors = np.linalg.eigh(laplacian)
    root: Matrix = (vectors * np.sqrt(values.clip(0))).T
    return root


def squared_distances(rows: Matrix) -> Matrix:
    centred = rows - rows.mean(axis=0)
    products = centred @ centred.T
    norms = np.diag(products)
    distances: Matrix = (norms[:, None] + norms - 2 * products).clip(0)
    return distances
