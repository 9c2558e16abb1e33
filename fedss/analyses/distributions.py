"""Normal and chi-square tails, without the cost of importing scipy."""

import math

import numpy as np

from fedss.arrays import Matrix, Vector


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def chi_square_p(statistic: float, df: int) -> float:
    """P(χ² ≥ statistic), by the finite series that whole degrees of freedom have."""
    if df < 1 or math.isnan(statistic):
        return math.nan
    if not 0 < statistic < math.inf:
        return float(statistic <= 0)
    half = statistic / 2
    powers = (df % 2 / 2 + k for k in range(df // 2))
    series = math.fsum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(series + df % 2 * math.erfc(math.sqrt(half)), 1.0)


def wald_test(estimates: Vector, covariance: Matrix) -> dict[str, float]:
    """That all are zero: the `statistic`, `df` and `p` of a row of `tests`.

    Directions with no variance are left out, and take their degrees of freedom with them.
    """
    with np.errstate(all="ignore"):
        sd = np.sqrt(covariance.diagonal())
        z, correlation = estimates / sd, covariance / np.outer(sd, sd)
    if not (len(z) and np.isfinite(z).all() and np.isfinite(correlation).all()):
        return {"statistic": math.nan, "df": len(z), "p": math.nan}
    values, vectors = np.linalg.eigh(correlation)
    kept = values > 1e-10  # anything less is rounding
    statistic, df = float(((z @ vectors)[kept] ** 2 / values[kept]).sum()), int(kept.sum())
    return {"statistic": statistic, "df": df, "p": chi_square_p(statistic, df)}
