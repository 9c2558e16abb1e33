"""Under noise: d at the present point from all rounds' totals, and the curvature that they imply.

The reference rows say how d should have moved from round to round. What they miss corrects their
curvature, by the BFGS update.
"""

import numpy as np

from fedss.arrays import Matrix, Vector

MISMATCH = 0.4  # how far off, relatively, the reference rows' curvature is taken to be
CARRYING = 0.25  # the relative error of carrying an old total over to the present point
FLATTEST = 0.3  # one update lowers the curvature along its step to no less than this share


def pooled(
    guess: Matrix, moves: Matrix, carried: Matrix, noises: Vector
) -> tuple[Vector, float, Matrix]:
    """d, the variance of its noise, and the curvature.

    A row of `moves` leads from a round's point to the present one, and that of `carried` is the
    round's total, moved along it as the reference rows expect.
    """
    curvature = guess
    for at in range(len(moves) - 1):
        step = moves[at] - moves[at + 1]
        change = guess @ step + carried[at] - carried[at + 1]
        curvature = _updated(curvature, step, change, noises[at] ** 2 + noises[at + 1] ** 2)
    curvature = _floored(curvature, guess)
    carried = carried - moves @ (curvature - guess)
    errors = noises**2 + CARRYING**2 * np.mean((moves @ curvature) ** 2, axis=1)
    weights = 1 / errors / np.sum(1 / errors)
    return weights @ carried, float(weights**2 @ noises**2), curvature


def _floored(curvature: Matrix, guess: Matrix) -> Matrix:
    """Steps that follow noise look flat, and many such updates would let the next one run away."""
    root = np.linalg.cholesky(guess)
    values, vectors = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, curvature).T))
    axes = root @ vectors
    floored: Matrix = (axes * np.maximum(values, FLATTEST**2)) @ axes.T
    return floored


def _updated(curvature: Matrix, step: Vector, change: Vector, variance: float) -> Matrix:
    """`change` is how d fell over `step`. It is trusted as far as it stands out from its noise."""
    expected = curvature @ step
    if not (bend := float(step @ expected)) > 0:
        return curvature
    surprise = change - expected
    # A real surprise shrinks with the step. Noise does not, and would pass for a steep curvature.
    most = float(np.mean(expected**2))
    size = min(max(MISMATCH**2 * most, float(np.mean(surprise**2)) - variance), most)
    change = expected + surprise * size / (size + variance)
    change += expected * max(FLATTEST - float(step @ change) / bend, 0)
    added: Matrix = np.outer(change, change) / (step @ change)
    return curvature + added - np.outer(expected, expected) / bend
