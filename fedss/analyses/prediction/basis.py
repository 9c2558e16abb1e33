"""The features to ask for: the kernel's eigenfunctions on the reference rows, as many as pay."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fedss.analyses.prediction.problem import Problem
from fedss.arrays import Matrix, Vector
from fedss.kernels import Kernel
from fedss.queries.encoding import Encoding, expand
from fedss.queries.features import Features
from fedss.study.spectrum import public_encoding, public_kernel
from fedss.tables.schema import Column
from fedss.tiles import Tiles

WIDTH = 1.4  # the bandwidth, in typical distances between rows, at USUAL_ERROR
USUAL_ERROR = 1e-4  # of a coefficient, over the signal: that of 10,000 people
WIDTH_POWER = 1 / 12  # as in any smoother, the bandwidth shrinks slowly as the errors do
WIDTHS = 1.2, 2.2
FEW_DIMENSIONS = 4  # counted as the covariance's squared trace over the trace of its square
USUAL_FEATURES = 30  # that share the noise, for judging the error before any is chosen
BEYOND_REFERENCE = 0.5  # sd
WIDEST_SPAN = 7  # of a column, once scaled: that of 1,000 normal values
SMALLEST = 1e-7  # of the kernel's diagonal: below this, rounding would drown a feature
FAINTEST = 1 / 30  # of its sampling variance: a feature with less signal is not asked for
RELEVANCE_POWER = 0.75  # 1 would trust the scout's slopes fully, and 0 not at all
RELEVANCE_FLOOR = 0.1  # of the average: no column is dropped on the scout's word
BENDS = 4  # a slope that varies counts this many times: curves need a narrower kernel than lines


@dataclass(frozen=True, eq=False)
class Basis:
    """Feature 0 is a constant. Feature i is scales[i − 1] × φ_i, less its mean."""

    content: bytes  # the features, as sites get them
    eigenvalues: Vector
    scales: Vector

    def features(self, problem: Problem) -> Features:
        return cached_features(self.content, problem.terms.columns)

    def rows(self, problem: Problem, reference: Matrix) -> Matrix:
        """The reference rows' features."""
        return _cached_rows(self.features(problem), reference.tobytes())


@dataclass(frozen=True)
class Precision:
    """Variances that decide which features pay, in units of the outcome's (or its logit's)."""

    signal: float  # of the function sought
    sampling: float  # of one coefficient
    privacy: float  # of one coefficient, if it were the only one asked for


def new_basis(
    problem: Problem,
    reference: Matrix,
    importance: Vector,
    precision: Precision,
    most: int,
    most_centres: int,
    relevance: Vector | float = 1,
) -> Basis:
    """`importance` weighs each reference row by what it says about the model."""
    encoding = _encoding(problem, reference)
    encoding = replace(encoding, weight=encoding.weight * relevance)
    points = encoding(reference)
    kernel = public_kernel(problem.settings, points, _width(problem, points, precision))
    centres, root = _centres(kernel, points, most_centres)
    # Nyström: `root` holds the rows' coordinates in an orthonormal basis of the centres' span.
    weights = importance / importance.sum()
    centred = root - weights @ root
    values, vectors = np.linalg.eigh((centred.T * weights) @ centred)
    values, vectors = values[::-1][:most], vectors[:, ::-1][:, :most]
    values = values[values > SMALLEST * np.square(root).sum(axis=1).mean()]
    variances = _water_filled(values, precision)
    values, variances = values[variances > 0], variances[variances > 0]
    scales = np.sqrt(variances / values)
    projection = np.zeros((len(centres), len(values) + 1))
    if len(values):
        projection[:, 1:] = np.linalg.solve(root[centres].T, vectors[:, : len(values)] * scales)
    features = Features(encoding, kernel, points[centres], projection, np.zeros(len(values) + 1))
    offset = np.append(-1, weights @ features(reference)[:, 1:])
    return Basis(replace(features, offset=offset, places=problem.places).content, values, scales)


def adapts(problem: Problem) -> bool:
    """Whether the columns may be weighted by their relevance."""
    several = len(problem.predictors) > 1
    return several and problem.settings.kernel == "gaussian" and problem.settings.bandwidth is None


def column_relevance(
    features: Features, coefficients: Vector, reference: Matrix, importance: Vector
) -> Vector:
    """Weights for the encoded columns, from a Gaussian model's mean squared slope along each."""
    points, alpha = features.encoding(reference), features.projection @ coefficients
    slopes = np.empty_like(points)
    for at, tile in features.tiles.each(points):
        tile *= alpha
        slopes[at] = tile @ features.centres - tile.sum(axis=1, keepdims=True) * points[at]
    mean = importance @ slopes / importance.sum()
    bends = importance @ (slopes - mean) ** 2 / importance.sum()
    squares = (mean**2 + BENDS * bends) ** RELEVANCE_POWER
    squares = squares / (squares.mean() or 1) + RELEVANCE_FLOOR
    relevance: Vector = np.sqrt(squares / squares.mean())
    return relevance


def _width(problem: Problem, points: Matrix, precision: Precision) -> float:
    """In few dimensions a wide kernel acts as a polynomial, whose ends a number follows wildly."""
    error = (precision.sampling + USUAL_FEATURES * precision.privacy) / precision.signal
    width = float(np.clip(WIDTH * (error / USUAL_ERROR) ** WIDTH_POWER, *WIDTHS))
    if problem.link == "logistic":
        return width
    covariance = np.atleast_2d(np.cov(points.T))
    dimensions = covariance.trace() ** 2 / (np.square(covariance).sum() or 1)
    return width * math.sqrt(np.clip(dimensions, 1, FEW_DIMENSIONS) / FEW_DIMENSIONS)


def _encoding(problem: Problem, reference: Matrix) -> Encoding:
    """A number is followed as far out as the reference rows go, however many sd that is.

    Beyond them a bounded kernel has no centre, and its features would be wild. A long tail or a
    rare value is drawn in, so that its rows are not strangers to all others.
    """
    encoding = public_encoding(problem.predictors, reference)
    if problem.settings.kernel not in ("gaussian", "laplacian"):
        return encoding
    wide = expand(problem.predictors, reference)
    wide, room = np.where(np.isnan(wide), encoding.fill, wide), BEYOND_REFERENCE / encoding.weight
    low, high = wide.min(axis=0) - room, wide.max(axis=0) + room
    weight = np.minimum(encoding.weight, WIDEST_SPAN / (high - low))
    return replace(encoding, low=low, high=high, weight=weight)


def _centres(kernel: Kernel, points: Matrix, most: int) -> tuple[list[int], Matrix]:
    """Randomly pivoted Cholesky: each centre is drawn where the earlier ones explain least."""
    tiles = Tiles(kernel, points, on_grid=True)
    gram = np.empty((len(points), len(points)))
    for rows, tile in tiles.each(points):
        gram[rows] = tile
    left, root = gram.diagonal().copy(), np.zeros((most, len(points)))
    smallest, centres = SMALLEST * left.mean(), list[int]()
    for draw in np.random.default_rng(0).random(most):
        chances = np.cumsum(np.where(left > smallest, left, 0))
        if not chances[-1]:
            break
        at, done = int(np.searchsorted(chances, draw * chances[-1], "right")), len(centres)
        root[done] = (gram[at] - root[:done, at] @ root[:done]) / math.sqrt(left[at])
        left -= root[done] ** 2
        centres.append(at)
    return centres or [0], root[: len(centres) or 1].T


def _water_filled(eigenvalues: Vector, precision: Precision) -> Vector:
    """Each feature's variance, at most 1, and 0 for those that do not pay.

    Clipping fixes the features' total variance, so each takes its share from the others. Water-
    filling gives the shares with the least expected error, when signal falls as the eigenvalues do.
    """
    if not len(eigenvalues):
        return eigenvalues
    signal = precision.signal * eigenvalues / eigenvalues.sum()
    cuts = np.geomspace(signal[-1] * 1e-3, signal[0] * 0.99, 400)[:, None]
    shares = np.maximum(signal - cuts, 0) / (signal + precision.sampling)
    # At the optimum, the cut is the privacy variance times the sum of the shares.
    best = min(np.sum(cuts[:, 0] < precision.privacy * shares.sum(axis=1)), len(cuts) - 1)
    chosen: Vector = shares[best] * (signal > min(FAINTEST * precision.sampling, signal[0] / 2))
    return chosen / float(chosen[0])


@lru_cache(maxsize=1)  # the same object each round, so that simulated sites keep their features
def cached_features(content: bytes, columns: tuple[Column, ...]) -> Features:
    return Features.parse(content, columns)


@lru_cache(maxsize=1)  # they are the same from a phase's start to the next one's
def _cached_rows(features: Features, reference: bytes) -> Matrix:
    return features(np.frombuffer(reference).reshape(-1, len(features.places)))
