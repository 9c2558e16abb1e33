"""Natural cubic splines, in the basis of R's `ns`, as a cubic for each interval between knots."""

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression


def knots_for(values: Vector, df: int) -> Vector:
    """The ends of the values, and their quantiles between. Ties never make two knots one."""
    shares = np.linspace(0, 1, df + 1)
    values = values if len(values) else np.zeros(1)
    for candidates in (values, np.unique(values)):
        if (np.diff(knots := np.quantile(candidates, shares)) > 0).all():
            return knots
    return np.asarray(values[0] + max(abs(values[0]), 1) * (shares - 0.5))


def natural_spline(x: Expression, knots: Vector) -> Expression:
    """One column fewer than there are knots. Past the outer knots it is a straight line."""
    span = knots[-1] - knots[0]
    unit_knots = (knots - knots[0]) / span
    pieces = _natural_pieces(unit_knots)
    interval, t = x.bin(knots), (x - knots[0]) * (1 / span)
    value = interval.lookup(pieces[:, 3])
    for power in (2, 1, 0):
        value = value * t + interval.lookup(pieces[:, power])
    return value


def _natural_pieces(knots: Vector) -> Matrix:
    """Coefficients by interval, power and column, with an interval below 0 and one above 1."""
    pieces = _b_splines(knots)[:, :, 1:]
    bends = np.array([[0, 0, 2, 0] @ pieces[0], [0, 0, 2, 6] @ pieces[-1]])
    bends[0, 2:] = bends[1, :-3] = 0  # exactly, for a sign of rounding would change the basis
    pieces = pieces @ np.linalg.qr(bends.T, mode="complete")[0][:, 2:]
    below = np.diag([1, 1, 0, 0]) @ pieces[0]
    above = np.array([[1, 0, -1, -2], [0, 1, 2, 3], [0] * 4, [0] * 4]) @ pieces[-1]
    return np.concatenate([[below], pieces, [above]])


def _b_splines(knots: Vector) -> Matrix:
    """The recursion of Cox and de Boor, on coefficients by interval, power and spline."""
    padded = np.pad(knots, 3, mode="edge")
    pieces = np.zeros((len(knots) - 1, 4, len(padded) - 1))
    pieces[:, 0] = np.eye(len(knots) - 1, len(padded) - 1, 3)
    for degree in (1, 2, 3):
        starts, widths = padded[:-degree], padded[degree:] - padded[:-degree]
        times_t = np.roll(pieces, 1, axis=1)
        rise = (times_t - starts * pieces) / np.where(widths > 0, widths, 1)
        pieces = rise[..., :-1] + (pieces - rise)[..., 1:]
    return pieces
