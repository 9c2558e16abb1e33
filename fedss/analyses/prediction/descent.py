"""From the totals d(c) to the next coefficients: a Newton step that knows its own noise.

The curvature starts as the reference rows', and is corrected by how d moved from round to round.
Without noise it is measured, by asking for d at a small step along each feature.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.prediction.basis import Basis
from fedss.analyses.prediction.families import dispersion_of, expected_terms, slopes
from fedss.analyses.prediction.posterior import Evidence, posterior, thresholded
from fedss.analyses.prediction.records import Table
from fedss.analyses.prediction.statistics import LINKS, Models, even_weights
from fedss.arrays import Matrix, Vector

MISMATCH = 0.4  # how far off, relatively, the reference rows' curvature is taken to be
BENDING = 0.15  # the relative error in carrying an old total over to the present coefficients
CAUTION = 0.01  # of the spectrum's sum: the first step trusts no smaller eigenvalue
EASING = 0.25  # and each round lowers that by this factor
LONGEST_STEP = 1.5  # in logits or logarithms, as a root mean square


@dataclass(frozen=True, eq=False)
class Descent:
    link: str
    point: Vector  # the coefficients to ask at next
    variance: float  # of the residuals; 1 for the logistic link
    tails: float  # how long the outcome's tails are: 1 for a normal one
    clip: float  # the bound on a person's vector, in the round under way
    points: Table  # where d was asked so far,
    gradients: Table  # what it was there,
    noises: Vector  # and the standard deviation of its noise
    curvature: Table  # the measured one; empty under noise
    reach: float = 0.0  # for `even_weights`, in the round under way; 0 for none
    signal: float = 0.0  # the variance of the scores sought
    evidence: float = 0.0  # the log Bayes factor for there being any
    freedom: float = 0.0  # the effective number of coefficients
    gain: float = math.inf  # the latest step's fall in loss, as a share of what is at stake
    blur: float = math.inf  # the loss that the noise still adds, likewise

    def models(self, shifts: Matrix | None = None) -> Models:
        points = np.atleast_2d(self.point if shifts is None else self.point + shifts)
        # Sites round coefficients relative to the largest, so the intercept travels apart.
        return Models(self.link, points[:, 0], points * (np.arange(len(self.point)) > 0))

    def dispersion(self, basis: Basis) -> float:
        return dispersion_of(self.link, self.variance, basis.rows @ self.point, basis.weights)

    @property
    def probe(self) -> float:
        return math.sqrt(self.variance) / 4 if self.link == "identity" else 0.005


def new_descent(link: str, point: Vector, variance: float, tails: float) -> Descent:
    none = np.empty((0, len(point)))
    return Descent(link, point, variance, tails, 1.0, none, none, np.empty(0), none)


def with_total(descent: Descent, gradient: Vector, noise: float) -> Descent:
    return replace(
        descent,
        points=np.vstack([descent.points, descent.point]),
        gradients=np.vstack([descent.gradients, gradient]),
        noises=np.append(descent.noises, noise),
    )


def with_probes(descent: Descent, gradients: Matrix) -> Descent:
    """The first total is at the point, and each other one a step along a feature."""
    change = (gradients[0] - gradients[1:]) / descent.probe
    values, vectors = np.linalg.eigh((change + change.T) / 2)
    # The true curvature is symmetric, so the asymmetry shows how large the errors are.
    error = np.linalg.norm(change - change.T) / math.sqrt(len(change)) + 1e-9 * abs(values[-1])
    curvature = (vectors * np.maximum(np.abs(values), error + 1e-30)) @ vectors.T
    fresh = new_descent(descent.link, descent.point, descent.variance, descent.tails)
    return with_total(replace(fresh, curvature=curvature), gradients[0], 0)


def stepped(descent: Descent, basis: Basis, people: float, gamma: float | None) -> Descent:
    measured, linear = len(descent.curvature) > 0, descent.link == "identity"
    guess, expected, kept = _reference_model(descent, basis)
    gradient, privacy, curvature = _pooled(descent, guess, expected)
    if not measured:
        caution = CAUTION * EASING ** (len(descent.points) - 1) * basis.eigenvalues.sum()
        curvature = curvature + np.diag(np.append(0, caution * guess[0, 0] * basis.scales**2))
    dispersion = descent.dispersion(basis)
    for _ in range(3 if measured and linear else 1):  # the step and the loss after it, in turn
        seen = Evidence(descent.point, gradient, curvature, kept * dispersion / people, privacy)
        found = posterior(seen, basis)
        step = thresholded(found, seen, basis, gamma) - descent.point
        gain = float(step @ curvature @ step)
        if linear:
            left = descent.variance - (2 * float(gradient @ step) - gain)
            dispersion = max(left, descent.variance * (1e-6 if measured else 0.3))
    if not linear:
        step *= _safe_length(descent, basis, step, gain + float(found.ridge @ step**2))
    elif not measured:  # a step cannot explain more than is left, unless the curvature is too low
        step /= max(1, gain / descent.variance)
    point = descent.point + step
    stake = max(
        min(dispersion, 2 * float(point[1:] @ curvature[1:, 1:] @ point[1:])), 1e-9 * dispersion
    )
    return replace(
        descent,
        point=point,
        variance=dispersion if linear else descent.variance,
        signal=found.signal,
        evidence=found.evidence,
        freedom=found.freedom,
        gain=gain / stake,
        blur=found.blur / stake,
    )


def _safe_length(descent: Descent, basis: Basis, step: Vector, bend: float) -> float:
    """Newton's step overshoots where the link steepens. The reference rows show by how much."""
    scores, moves = basis.rows @ descent.point, basis.rows @ step
    longest = min(1, LONGEST_STEP / max(math.sqrt(basis.weights @ moves**2), 1e-9))
    lengths = longest * np.linspace(0.05, 1, 20)
    rise = -expected_terms(descent.link, scores + lengths[:, None] * moves, scores)
    excess = (rise - lengths[:, None] * moves * slopes(descent.link, scores)) * moves
    short = lengths * bend + np.maximum(excess, 0) @ basis.weights <= 1.05 * bend
    return float(lengths[short].max(initial=lengths[0]))


def _reference_model(descent: Descent, basis: Basis) -> tuple[Matrix, Matrix, float]:
    """The curvature; d at each earlier point, were the present one right; what clipping keeps."""
    if len(descent.curvature):
        return descent.curvature, (descent.point - descent.points) @ descent.curvature, 1.0
    link, rows = descent.link, basis.rows
    norms, now, then = np.linalg.norm(rows, axis=1), rows @ descent.point, descent.points @ rows.T
    slope = slopes(link, now)
    kept = kept_then = np.ones(len(now))
    if descent.reach:
        kept = even_weights(link, LINKS[link](now), norms, descent.reach)
        kept_then = even_weights(link, LINKS[link](then), norms, descent.reach)
    if link != "logistic":  # the chance that a row is not clipped, were its errors logistic
        sds = kept * np.sqrt(descent.dispersion(basis) * slope)
        unclipped = np.tanh(0.9 * descent.clip / (norms * sds))
        kept, kept_then = kept * unclipped, kept_then * unclipped
    expected = (expected_terms(link, then, now) * kept_then * basis.weights) @ rows
    weights = basis.weights * kept * slope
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
    errors = descent.noises**2 + BENDING**2 * overlap.diagonal()
    errors += 1e-9 * errors.max() + 1e-300
    inverse = np.linalg.inv(MISMATCH**2 * overlap + np.diag(errors))
    weights = inverse.sum(axis=1) / inverse.sum()
    gradient = weights @ carried
    variance = float(weights**2 @ descent.noises**2)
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
