"""Row and column effects: y ≈ mean + a[left] + b[right], with a and b shrunk towards 0.

This is the mixed model with crossed random intercepts. Each side's ridge is the ratio of the
labels' variance to its effects' variance, and both are estimated from the labels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedss.arrays import Integers, Vector
from fedss.pairwise.gram import LEADING, Gram, Identity
from fedss.pairwise.iterative import conjugate_gradients
from fedss.pairwise.labels import PairList

RIDGE_LIMITS = 1e-6, 1e6  # past these, effects are not shrunk at all, or shrunk to nothing
UPDATES = 30
SETTLED = 0.002  # a change in the mean shrinkage that no prediction would show
ROUGH = 0.03  # of the residual: enough between two updates of the ridges
TOLERANCE, MAX_ITERATIONS = 1e-8, 1000
EVIDENCE = 5.41  # the likelihood-ratio test of a variance against 0, at the level of 1%
SIGNALS = np.append(0, np.logspace(-3, 9, 49))  # prior variances of the features' part, over noise


@dataclass(frozen=True)
class Effects:
    mean: float
    left: Vector
    right: Vector
    ridges: Vector
    dimension: float  # about the trace of the hat matrix, for the effects alone
    # For a side with features: the effect of another object is its kernel's values times these.
    weights: tuple[Vector | None, ...] = (None, None)

    def at(self, pairs: PairList) -> Vector:
        return self.mean + self.left[pairs.rows] + self.right[pairs.columns]


def fit_effects(
    pairs: PairList, shape: tuple[int, int], sign: int = 0, ridge: float | None = None
) -> Effects:
    """With a `sign`, the sides are one set of objects, and b = sign · a."""
    if sign:
        pairs = pairs.mirrored(sign)
    sides, y = (pairs.rows, pairs.columns), pairs.values - pairs.values.mean()
    counts = [np.bincount(side, minlength=size) for side, size in zip(sides, shape, strict=True)]
    ridges, solution = np.full(2, ridge or 1.0), np.zeros(sum(shape) + 1)

    def fitted(x: Vector) -> Vector:
        return np.asarray(x[-1] + x[sides[0]] + x[shape[0] + sides[1]])

    def sums(values: Vector) -> Vector:
        each = (np.bincount(side, values, size) for side, size in zip(sides, shape, strict=True))
        return np.concatenate([*each, [values.sum()]])

    def solved(start: Vector, tolerance: float) -> Vector:
        """Henderson's equations, from `start`."""
        penalty = np.repeat([*ridges, 0], [*shape, 1])
        diagonal = np.concatenate([*counts, [len(y)]]) + penalty
        step, _ = conjugate_gradients(
            lambda x: sums(fitted(x)) + penalty * x,
            lambda residual: residual / diagonal,
            sums(y - fitted(start)) - penalty * start,
            tolerance,
            MAX_ITERATIONS,
        )
        return start + step

    dimensions_at = _dimensions(pairs, shape)
    dimensions = dimensions_at(ridges)
    for _ in range(0 if ridge else UPDATES):  # MacKay's fixed point, which is that of REML
        solution = solved(solution, ROUGH)
        noise = np.square(y - fitted(solution)).sum() / max(len(y) - dimensions.sum() - 1, 1)
        squares = [np.square(part).sum() for part in np.split(solution[:-1], [shape[0]])]
        ridges = np.clip(noise * dimensions / np.maximum(squares, 1e-300), *RIDGE_LIMITS)
        ridges[dimensions < 1e-9] = RIDGE_LIMITS[1]  # a side's only object is the mean
        before, dimensions = dimensions, dimensions_at(ridges)
        if (np.abs(dimensions - before) < SETTLED * np.array(shape)).all():
            break
    solution = solved(solution, TOLERANCE)
    left, right = np.split(solution[:-1], [shape[0]])
    mean = float(pairs.values.mean() + solution[-1])
    if not sign:
        return Effects(mean, left, right, ridges, float(dimensions.sum()))
    left = (left + sign * right) / 2  # exactly so, whatever the rounding
    return Effects(mean * (sign > 0), left, sign * left, ridges, float(dimensions[0]))


def _dimensions(pairs: PairList, shape: tuple[int, int]) -> Callable[[Vector], Vector]:
    """From the ridges to each side's degrees of freedom. Each call refines the last one's.

    Labels say less about an object the less its partners' effects are known from elsewhere. This
    is Gaussian belief propagation: exact where one side is nested in the other, but for the mean.
    """
    cells, repeats = np.unique(pairs.rows * shape[1] + pairs.columns, return_counts=True)
    ends, told = np.divmod(cells, shape[1]), [repeats.astype(float)] * 2

    def at(ridges: Vector) -> Vector:
        for own, other in (0, 1), (1, 0):
            elsewhere = np.bincount(ends[other], told[other])[ends[other]] - told[other]
            told[own] = 1 / (1 / repeats + 1 / (ridges[other] + elsewhere))
        found = []
        for end, precision, ridge in zip(ends, told, ridges, strict=True):
            shrinkage = 1 - ridge / (ridge + np.bincount(end, precision))
            found.append(shrinkage.sum() - shrinkage @ shrinkage / shrinkage.sum())  # the mean's
        return np.array(found)

    return at


def effects_with_features(pairs: PairList, grams: tuple[Gram, Gram], sign: int) -> Effects:
    """Each effect is shrunk towards what the object's features predict, and not towards 0."""
    shape = len(grams[0]), len(grams[1])
    plain = fit_effects(pairs, shape, sign)
    named = np.append(pairs.rows, pairs.columns) if sign else pairs.rows
    left, weights = _smoothed(grams[0], plain.left, named, plain.ridges[0])
    right, others = sign * left, None if weights is None else sign * weights
    if not sign:
        right, others = _smoothed(grams[1], plain.right, pairs.columns, plain.ridges[1])
    rest = fit_effects(pairs.less(left[pairs.rows] + right[pairs.columns]), shape, sign)
    return replace(rest, left=rest.left + left, right=rest.right + right, weights=(weights, others))


def _smoothed(
    gram: Gram, effects: Vector, named: Integers, ridge: float
) -> tuple[Vector, Vector | None]:
    """Gaussian process regression of the unshrunk effects, on the kernel's leading eigenvectors.

    Its one variance ratio maximises the marginal likelihood. Returns the fit and its dual weights.
    """
    if isinstance(gram, Identity):
        return np.zeros(len(gram)), None
    features = gram.leading[:, :LEADING] / np.sqrt(gram.scale)
    counts = np.bincount(named, minlength=len(gram))
    reliability = counts / (counts + ridge)  # an unshrunk effect's variance is as its inverse
    design = features * np.sqrt(reliability / reliability.max())[:, None]
    target = effects / np.sqrt(np.where(counts, reliability, 1) * reliability.max())
    values, vectors = np.linalg.eigh(design.T @ design)
    along, spread = target @ design @ vectors, 1 + np.outer(SIGNALS, values.clip(0))
    total = target @ target
    squares = np.maximum(total - SIGNALS * (along**2 / spread).sum(axis=1), 1e-9 * total + 1e-300)
    deviance = np.log(spread).sum(axis=1) + np.count_nonzero(counts) * np.log(squares)
    best = np.argmin(deviance + EVIDENCE * (SIGNALS > 0))
    coefficients = vectors @ (SIGNALS[best] * along / spread[best])
    lengths = np.square(features).sum(axis=0)
    inverse = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-12 * lengths[0])
    return features @ coefficients, features @ (coefficients * inverse) / gram.scale
