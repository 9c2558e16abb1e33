"""From the totals d(c) to the next coefficients: a Newton step that knows its own noise.

The curvature starts as the reference rows', and is corrected by how d moved from round to round.
Without noise it is measured, by asking for d at a small step along each feature.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.summary.basis import Basis
from fedss.summary.posterior import Evidence, posterior, thresholded
from fedss.summary.records import Table
from fedss.summary.statistics import LINKS, Models, even_weights

MISMATCH = 0.4  # how far off, relatively, the reference rows' curvature is taken to be
BENDING = 0.15  # the relative error in carrying an old total over to the present coefficients
CAUTION = 0.01
EASING = 0.25
INFL = 1
PINFL = 1
LOGIT_STEP = 1.5  # the most that one step may move the logits, in root mean square


@dataclass(frozen=True, eq=False)
class Descent:
    link: str
    point: Vector  # the coefficients to ask at next
    dispersion: float  # the residuals' variance; 1 for the logistic link
    tails: float  # how long the outcome's tails are: 1 for a normal one
    clip: float  # the bound on a person's vector, in the round under way
    points: Table  # where d was asked so far,
    gradients: Table  # what it was there,
    variances: Vector  # and the variance of its noise
    curvature: Table  # the measured one; empty under noise
    signal: float = 0.0  # the variance of the function sought
    evidence: float = 0.0  # the log Bayes factor for there being any
    freedom: float = 0.0  # the effective number of coefficients
    gain: float = math.inf  # the latest step's fall in loss, relative to the dispersion
    blur: float = math.inf  # the loss that the noise still adds, likewise

    def models(self, shifts: Matrix | None = None) -> Models:
        points = np.atleast_2d(self.point if shifts is None else self.point + shifts)
        return Models(self.link, np.zeros(len(points)), points)

    @property
    def probe(self) -> float:
        return 0.005 if self.link == "logistic" else math.sqrt(self.dispersion) / 4


def new_descent(link: str, point: Vector, dispersion: float, tails: float) -> Descent:
    none = np.empty((0, len(point)))
    return Descent(link, point, dispersion, tails, 1.0, none, none, np.empty(0), none)


def slopes(link: str, scores: Vector) -> Vector:
    prediction = LINKS[link](scores)
    return prediction * (1 - prediction) + 1e-4 if link == "logistic" else np.ones(len(scores))


def with_totals(descent: Descent, points: Matrix, gradients: Matrix, noise: float) -> Descent:
    return replace(
        descent,
        points=np.vstack([descent.points, points]),
        gradients=np.vstack([descent.gradients, gradients]),
        variances=np.append(descent.variances, np.full(len(points), noise**2)),
    )


def with_probes(descent: Descent, gradients: Matrix) -> Descent:
    """The first total is at the point, and each other one a step along a feature."""
    change = (gradients[0] - gradients[1:]) / descent.probe
    values, vectors = np.linalg.eigh((change + change.T) / 2)
    # The true curvature is symmetric, so the asymmetry shows how large the errors are.
    error = np.linalg.norm(change - change.T) / math.sqrt(len(change)) + 1e-9 * abs(values[-1])
    curvature = (vectors * np.maximum(np.abs(values), error + 1e-300)) @ vectors.T
    fresh = new_descent(descent.link, descent.point, descent.dispersion, descent.tails)
    return with_totals(replace(fresh, curvature=curvature), descent.point[None], gradients[:1], 0)


def stepped(descent: Descent, basis: Basis, people: float, gamma: float | None) -> Descent:
    measured = len(descent.curvature) > 0
    guess, expected, damping = _reference_model(descent, basis, measured)
    gradient, variance, curvature = _pooled(descent, guess, expected)
    if not measured:
        caution = CAUTION * EASING ** (len(descent.points) - 1) * basis.eigenvalues.sum()
        curvature = curvature + np.diag(np.append(0, caution * guess[0, 0] * basis.scales**2))
    dispersion, point = descent.dispersion, descent.point
    for _ in range(3 if measured and descent.link == "identity" else 1):
        evidence = Evidence(
            point, gradient, curvature, damping * dispersion / people * INFL, variance * PINFL
        )
        found = posterior(evidence, basis)
        step = thresholded(found, evidence, basis, gamma) - point
        gain = float(step @ curvature @ step)
        if descent.link == "identity":
            left = descent.dispersion - (2 * float(gradient @ step) - gain)
            dispersion = max(left, descent.dispersion * (1e-6 if measured else 0.3))
    if descent.link == "logistic":
        step *= _safe_length(basis, point, step, gain + float(found.ridge @ step**2))
    elif not measured:  # a step cannot explain more than is left, unless the curvature is too low
        step /= max(1, gain / descent.dispersion)
    unit = dispersion if descent.link == "identity" else 4 * float(curvature[0, 0]) / damping
    return replace(
        descent,
        point=point + step,
        dispersion=dispersion,
        signal=found.signal,
        evidence=found.evidence,
        freedom=found.freedom,
        gain=gain / unit,
        blur=found.blur / unit,
    )


def _safe_length(basis: Basis, point: Vector, step: Vector, bend: float) -> float:
    """Newton's step overshoots where the logistic curve steepens. The reference rows show how far."""
    scores, moves = basis.rows @ point, basis.rows @ step
    lengths = np.linspace(0.05, 1, 20)
    rise = LINKS["logistic"](scores + lengths[:, None] * moves) - LINKS["logistic"](scores)
    excess = (rise - lengths[:, None] * moves * slopes("logistic", scores)) * moves
    short = lengths * bend + np.maximum(excess, 0) @ basis.weights <= 1.05 * bend
    length = float(lengths[short].max(initial=lengths[0]))
    return min(length, LOGIT_STEP / max(math.sqrt(basis.weights @ moves**2), 1e-9))


def _reference_model(
    descent: Descent, basis: Basis, measured: bool
) -> tuple[Matrix, Matrix, float]:
    """The curvature; d at each earlier point, were the present one right; a row's usual weight."""
    rows, moves = basis.rows, descent.point - descent.points
    if measured:
        return descent.curvature, moves @ descent.curvature, 1.0
    norms, scores = np.linalg.norm(rows, axis=1), rows @ descent.point
    if descent.link == "identity":  # the chance that a row is not clipped, for logistic errors
        kept = np.tanh(0.9 * descent.clip / norms / math.sqrt(descent.dispersion))
        curvature = (rows.T * (basis.weights * kept)) @ rows
        return curvature, moves @ curvature, float(basis.weights @ kept)
    now, then = LINKS["logistic"](scores), LINKS["logistic"](descent.points @ rows.T)
    expected = (even_weights(then, norms, descent.clip) * (now - then) * basis.weights) @ rows
    kept = even_weights(now, norms, descent.clip)
    weights = basis.weights * kept * slopes("logistic", scores)
    return (rows.T * weights) @ rows, expected, float(weights @ kept / weights.sum())


def _pooled(descent: Descent, guess: Matrix, expected: Matrix) -> tuple[Vector, float, Matrix]:
    """d at the present point from all totals, its variance, and the corrected curvature.

    This is kriging: the guess is taken to be off by a random matrix, so totals from far away
    count for little, unless they lie on both sides and their errors cancel.
    """
    size = len(guess)
    scale = float(np.trace(guess)) / size
    moves, carried = descent.point - descent.points, descent.gradients - expected
    pushes = moves @ guess
    overlap = pushes @ moves.T * scale / size
    errors = descent.variances + BENDING**2 * overlap.diagonal()
    errors += 1e-9 * errors.max() + 1e-300
    inverse = np.linalg.inv(MISMATCH**2 * overlap + np.diag(errors))
    weights = inverse.sum(axis=1) / inverse.sum()
    gradient = weights @ carried
    variance = float(weights**2 @ descent.variances)
    if len(moves) == 1:
        return gradient, variance, guess
    correction = (carried - gradient).T @ inverse @ pushes * (MISMATCH**2 * scale / size)
    return gradient, variance, _corrected(guess, correction, moves)


def _corrected(guess: Matrix, correction: Matrix, moves: Matrix) -> Matrix:
    """The block BFGS update: it takes the correction along `moves`, and stays positive definite."""
    values, vectors = np.linalg.eigh(moves @ guess @ moves.T)
    clear = values > 1e-9 * values[-1] + 1e-300
    axes = moves.T @ (vectors[:, clear] / np.sqrt(values[clear]))
    before, after = guess @ axes, (guess + correction) @ axes
    inner = axes.T @ after
    values, vectors = np.linalg.eigh((inner + inner.T) / 2)
    values = np.maximum(values, 0.2)
    after += before @ ((vectors * values) @ vectors.T - inner)
    root = after @ (vectors / np.sqrt(values))
    corrected: Matrix = guess - before @ before.T + root @ root.T
    return corrected
