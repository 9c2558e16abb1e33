"""What the public rows fix: the encoding, the kernel's width and the empirical features."""

import math

import numpy as np

from fedss import limits
from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.kernels import Kernel, map_tiles
from fedss.queries.encoding import Encoding, expand, widths
from fedss.queries.features import Features
from fedss.study.frozen import ModelSettings
from fedss.study.outliers import is_wild
from fedss.tables.schema import Column
from fedss.tiles import Tiles

SPREADS = 5  # a numeric value counts up to this many standard deviations from the public mean
ZERO_EIGENVALUE = 1e-10  # of the largest


def check_columns(predictors: tuple[Column, ...], outcome: Column) -> None:
    if outcome.levels and len(outcome.levels) != 2:
        raise InputError(f'The outcome "{outcome.name}" needs exactly two levels, such as no,yes.')
    if not outcome.levels and not 0 < outcome.high - outcome.low < math.inf:
        raise InputError(f'The outcome "{outcome.name}" needs a range from low to high, like 0:10.')
    if not 1 <= (width := sum(widths(predictors))) <= limits.MAX_ENCODED_COLUMNS:
        raise InputError(
            f"It has {width:,} predictors, counting each level. Give 1 to "
            f"{limits.MAX_ENCODED_COLUMNS:,} with --columns."
        )


def public_encoding(columns: tuple[Column, ...], public: Matrix) -> Encoding:
    """Numbers become z-scores. A gap is filled with the median, or with the levels' shares."""
    wide = expand(columns, public)
    wide[:, np.isnan(wide).all(axis=0)] = 0
    numeric = np.repeat([not column.levels for column in columns], widths(columns))
    wide[is_wild(wide)] = np.nan
    mean, sd = np.nanmean(wide, axis=0), np.nanstd(wide, axis=0)
    sd = np.where(numeric & (sd > 1e-12 * np.abs(mean)), sd, 1)
    fill = np.where(numeric, np.nanmedian(wide, axis=0), mean)
    return Encoding(columns, fill, mean - SPREADS * sd, mean + SPREADS * sd, mean, 1 / sd)


def public_kernel(settings: ModelSettings, points: Matrix, width: float = 1) -> Kernel:
    """Without a given bandwidth, take `width` times the typical distance between public rows."""
    if settings.kernel == "laplacian":
        typical = np.abs(points - np.roll(points, 1, axis=0)).sum(axis=1).mean()
        return Kernel("laplacian", 1 / (settings.bandwidth or width * float(typical) or 1))
    bandwidth = settings.bandwidth or width * float(np.sqrt(2 * points.var(axis=0).sum())) or 1
    halved = 2 if settings.kernel == "gaussian" else 1
    return Kernel(settings.kernel, 1 / (halved * bandwidth**2), settings.degree)


def empirical_features(
    encoding: Encoding, kernel: Kernel, centres: Matrix, *, unrounded: bool
) -> tuple[Features, Vector]:
    """φ_i(x) = Σ_l V_li K(u_l, x) / √(n λ_i), and λ_i, largest first (Wang 2021, 3.1)."""
    tiles = Tiles(kernel, centres, on_grid=not unrounded)
    gram = np.vstack(list(map_tiles(tiles, centres, lambda _, tile: tile / len(centres))))
    values, vectors = np.linalg.eigh(gram)
    top = np.flatnonzero(values > max(ZERO_EIGENVALUE * values[-1], 0))[::-1]
    projection = vectors[:, top] / np.sqrt(len(centres) * values[top])
    features = Features(encoding, kernel, centres, projection, np.zeros(len(top)), unrounded)
    return features, values[top]


def sparse_coefficients(d: Vector, eigenvalues: Vector, gamma: float) -> Vector:
    """c_i = soft(d_i, γ/2) / λ_i (Wang 2021, section 3.2)."""
    coefficients: Vector = (d - d.clip(-gamma / 2, gamma / 2)) / eigenvalues
    return coefficients
