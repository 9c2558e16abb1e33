"""Smooth functions of one number, as piecewise polynomials that a site can evaluate."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from fedss.arrays import Vector
from fedss.formulas.building import Expression

TERMS = 8  # of each polynomial
NODES = np.cos(np.pi * (np.arange(TERMS) + 0.5) / TERMS)  # Chebyshev's
TO_POWERS = np.linalg.inv(np.vander(NODES))  # from the values there, the highest power first
# A piece is halved while its last Chebyshev term is above this share of 1 + its largest result.
TOLERANCE, MOST_HALVINGS = 3e-7, 10
# Halving cuts a small error about a hundredfold, unless it is the function's own rounding.
SMALL, LEAST_GAIN = 1e-3, 2


def tabulated(
    function: Callable[[Vector], np.ndarray], ends: tuple[int, int], x: Expression, case: Expression
) -> list[Expression]:
    """`function` gives an array by case, result and point. Beyond the `ends` it is constant."""
    starts, width = np.arange(*ends, 2.0), 2.0
    before, pieces = np.full(len(starts), np.inf), []
    for halvings in range(MOST_HALVINGS + 1):
        points = starts[:, None] + width * (NODES + 1) / 2
        values = function(points.ravel())
        values = values.reshape(*values.shape[:2], *points.shape)
        powers = values @ TO_POWERS.T
        size = 1 + np.abs(values).max(axis=(1, 3))[:, None]
        error = (np.abs(powers[..., 0]) / 2 ** (TERMS - 2) / size).max(axis=(0, 1))
        rough = (error > SMALL) | (error > TOLERANCE) & (error < before / LEAST_GAIN)
        rough &= halvings < MOST_HALVINGS
        pieces += [(starts[at], width, powers[:, :, at]) for at in np.flatnonzero(~rough)]
        if not rough.any():
            break
        width, before = width / 2, np.tile(error[rough], 2)
        starts = np.r_[starts[rough], starts[rough] + width]
    starts, widths, powers = map(np.array, zip(*sorted(pieces, key=lambda p: p[0]), strict=True))
    _, cases, results, _ = powers.shape
    x = x.clip(starts[0], starts[-1] + widths[-1])
    piece = x.bin(starts[1:])
    within = (x - piece.lookup(starts + widths / 2)) * piece.lookup(2 / widths)
    row = piece * cases + case
    terms = (row.lookup(powers[..., at].reshape(-1, results)) for at in range(TERMS))
    total = reduce(lambda higher, term: higher * within + term, terms)
    return [total.take([at]) for at in range(results)]
