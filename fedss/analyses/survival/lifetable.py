"""Estimates from counts of exits by cell, and the gradients that give their variances.

Every figure is a smooth function of the counts. With g its gradient, its sampling variance is
Σ count × g² (the infinitesimal jackknife, which for Kaplan-Meier is Greenwood's formula), and the
variance of its noise is gᵀ Σ g.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.analyses.answers import Z95
from fedss.analyses.cumulative import rising
from fedss.analyses.survival.grid import CLEAR
from fedss.arrays import Matrix, Vector

TINY = 1e-9


@dataclass(frozen=True, eq=False)
class LifeTable:
    """`raw` has a row for each status and a column for each cell. It is unbiased."""

    raw: Matrix
    noise: Matrix  # a row's errors are this times independent standard normals; empty for none

    @cached_property
    def counts(self) -> Matrix:
        """The nearest that could be counts."""
        return np.array([np.diff(rising(row.cumsum()).clip(0), prepend=0) for row in self.raw])

    @cached_property
    def at_risk(self) -> Vector:
        return onwards(self.counts.sum(axis=0))

    @cached_property
    def at_risk_sd(self) -> Vector:
        variances: Vector = len(self.raw) * np.square(onwards(self.noise.T)).sum(axis=0)
        return np.sqrt(variances)

    @cached_property
    def end(self) -> int:
        """The cells before this one clearly have people at risk."""
        clear = np.minimum(self.at_risk, onwards(self.raw.sum(axis=0))) > CLEAR * self.at_risk_sd
        return int(np.argmin(np.r_[(clear & (self.at_risk > TINY))[:-1], False]))

    def sampling_variance(self, gradients: Matrix) -> Vector:
        """`gradients` has the shape of `raw` for each figure."""
        variances: Vector = (np.square(gradients) * self.counts).sum(axis=(1, 2))
        return variances

    def other_variance(self, gradients: Matrix) -> Vector:
        """Of the noise, and of the order within cells, which tells only in very large studies.

        Unless they are tied, half of a cell's censorings come before its events. An untied cell
        holds at most twice the mean.
        """
        early = np.minimum(self.counts[0, 1:], 2 * self.at_risk[0] / len(self.at_risk)) / 2
        order: Vector = np.diff(gradients[:, 0]) @ early
        noise: Vector = np.square(self.noise_roots(gradients)).sum(axis=1)
        return noise + order**2

    def noise_roots(self, gradients: Matrix) -> Matrix:
        """A row for each figure, whose inner products are the covariances of their noise."""
        roots = gradients.reshape(-1, len(self.noise)) @ self.noise
        return roots.reshape(len(gradients), len(self.raw) * self.noise.shape[1])


def pooled(tables: Sequence[LifeTable]) -> LifeTable:
    return LifeTable(np.sum([one.raw for one in tables], 0), tables[0].noise * len(tables) ** 0.5)


def onwards(values: Matrix) -> Matrix:
    """The sum of each cell and all later ones."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def aalen_johansen(counts: Matrix, causes: Vector, end: int) -> tuple[Matrix, Vector, Vector]:
    """In each cell: the hazards of all causes, survival until it, and the incidence of `causes`.

    F(t) = Σ S(k−1) d(k) / R(k) over k ≤ t. With every cause, it is one less Kaplan-Meier's curve.
    """
    hazards = counts[1:, :end] / onwards(counts.sum(axis=0))[:end]
    before = np.append(1.0, 1 - hazards.sum(axis=0)).cumprod()[:-1]
    return hazards, before, (before * (causes @ hazards)).cumsum()


def incidence_gradients(table: LifeTable, causes: Vector, weights: Matrix) -> Matrix:
    """Of Σ weight(t) F(t), for each row of `weights`."""
    end = table.end
    hazards, before, incidence = aalen_johansen(table.counts, causes, end)
    total = onwards(weights)
    later = (onwards(weights * incidence) - total * incidence) / (1 - hazards.sum(0)).clip(TINY)
    by_hazard = causes[:, None] * (before * total)[:, None] - later[:, None]
    gradients = np.zeros((len(weights), *table.raw.shape))
    gradients[:, 1:, :end] = by_hazard / table.at_risk[:end]
    return _with_risk(gradients, -(gradients[:, 1:, :end] * hazards).sum(axis=1))


def score_interval(share: Vector, per_person: Vector, noise: Vector) -> tuple[Vector, Vector]:
    """Wilson's interval, with noise: all p for which (share − p)² ≤ z² (p (1 − p) / n + noise).

    `per_person` is 1 / n. Unlike one on a log scale, it holds where the noise outweighs a share.
    """
    a = Z95**2 * per_person
    half = np.sqrt(a * share * (1 - share) + a * a / 4 + (1 + a) * Z95**2 * noise)
    low, high = (((share + a / 2 + side * half) / (1 + a)).clip(0, 1) for side in (-1, 1))
    return np.minimum(low, share), np.maximum(high, share)


@dataclass(frozen=True, eq=False)
class LogRank:
    """Each group's observed less expected events of the first cause."""

    scores: Vector
    covariance: Matrix  # from sampling, if the groups are alike and the rows independent
    gradients: Matrix  # of each score, by each group's counts
    crossed: float  # the variance of one group's noisy events times another's noisy risk set


def log_rank(tables: Sequence[LifeTable]) -> LogRank:
    everyone = pooled(tables)
    end, noisy = everyone.end, bool(everyone.noise.size)
    raw = np.array([table.raw for table in tables])
    events, at_risk = raw[:, 1, :end], onwards(raw.sum(axis=1))[:, :end]
    total, died = everyone.at_risk[:end], everyone.counts[1, :end]
    # The numerator is unbiased, as the groups' noises are independent. Those at risk share the
    # noise of their cell's events, and those left halfway through them do not.
    halfway = np.maximum(at_risk.sum(0) - noisy * events.sum(0) / 2, total / 2)
    scores = ((events * at_risk.sum(0) - events.sum(0) * at_risk) / halfway).sum(axis=1)

    shares = np.array([table.at_risk[:end] for table in tables])
    shares /= shares.sum(axis=0).clip(TINY)
    ties = 1 - (died - 1).clip(0) / np.maximum(total - 1, died - 1).clip(TINY)
    sizes = died * ties * (total / halfway) ** 2
    covariance = np.diag(shares @ sizes) - (shares * sizes) @ shares.T

    contrasts = (np.eye(len(tables))[:, :, None] - shares[:, None]) * (total / halfway)
    gradients = np.zeros((len(tables), *raw.shape))
    gradients[:, :, 1, :end] = contrasts
    noise = tables[0].noise
    product = (noise[:end].T / total) @ onwards(noise.T).T[:end]
    crossed = (
        2 * (raw.shape[1] - 1) * np.square(product).sum() + np.square(product - product.T).sum()
    )
    return LogRank(scores, covariance, _with_risk(gradients, -contrasts * died / total), crossed)


def _with_risk(gradients: Matrix, by_risk: Matrix) -> Matrix:
    """Add what comes of being at risk in every cell up to one's own."""
    unused = [(0, 0)] * (by_risk.ndim - 1) + [(0, gradients.shape[-1] - by_risk.shape[-1])]
    through_risk: Matrix = np.pad(by_risk, unused).cumsum(axis=-1)
    return gradients + through_risk[..., None, :]
