"""1 / (st + α) as a short sum of products f(s) g(t), by the alternating-direction (ADI) method.

For s, t in [0, 1] and any node (S, T),

    1 / (st + α) = (ST + α) / ((sT + α)(St + α)) + E / (st + α),
    E = −α (s − S)(t − T) / ((sT + α)(St + α)).

E is itself a product, so the step repeats on what is left. A few dozen nodes bring the relative
error to rounding level, whatever the sizes of the two sides.
"""

import math
from collections.abc import Iterator

import numpy as np

from fedss.arrays import Matrix, Vector

RELATIVE_ERROR = 1e-13
GRID = 1000


def separated(
    s: Vector,
    t: Vector,
    ridge: float,
    without: tuple[Matrix, Matrix] | None = None,
    error: float = RELATIVE_ERROR,
) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield the terms (f(s), g(t)) of 1 / (st + ridge), for eigenvalues s and t.

    `without` holds rows of the two eigenvector matrices. A term then has a row for each of those
    objects: f(K₋ᵢ) kᵢ in K's eigenbasis, with K₋ᵢ the Gram matrix without object i, and kᵢ that
    object's similarities to the others.
    """
    s_top, t_top = s.max() or 1.0, t.max() or 1.0
    s, t, alpha = s / s_top, t / t_top, ridge / (s_top * t_top)
    u, v = without or (None, None)
    left = np.ones_like(s) if u is None else u * (s * s_top)
    right = np.ones_like(t) if v is None else v * (t * t_top)
    root = math.sqrt(1 + alpha)
    for s_node, t_node in _nodes(alpha, error):
        left = _solved(left, s * t_node + alpha, u)
        right = _solved(right, t * s_node + alpha, v)
        yield left * ((s_node * t_node + alpha) / (s_top * t_top)), right
        left = left * ((s - s_node) * ((t_node + alpha) / root))
        right = right * ((t_node - t) * ((s_node + alpha) / root))


def _solved(vectors: Matrix, diagonal: Vector, without: Matrix | None) -> Matrix:
    """Divide by a diagonal matrix, each row within the subspace that leaves out its object."""
    solved = vectors / diagonal
    if without is not None:
        pull = without / diagonal
        pull *= (np.vecdot(without, solved) / np.vecdot(without, pull))[:, None]
        solved -= pull
    return solved


def _nodes(alpha: float, error: float) -> Iterator[tuple[float, float]]:
    """Put each S where the error is largest. Its partner T keeps |E| at most 1 everywhere."""
    ends = np.sin(np.linspace(0, np.pi / 2, GRID)) ** 2  # the error swings fastest near the ends
    grid = (alpha * np.expm1(ends * math.log1p(1 / alpha))).clip(0, 1)
    left = np.ones(GRID)
    while (worst := np.abs(left)).max() ** 2 > error:  # the right side's error mirrors the left's
        s_node = float(grid[worst.argmax()])
        t_node = alpha * (1 - s_node) / (alpha + s_node)
        yield s_node, t_node
        left *= (grid - s_node) / (grid * t_node + alpha) * (t_node + alpha) / math.sqrt(1 + alpha)
