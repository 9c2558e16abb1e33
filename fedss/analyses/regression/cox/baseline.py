"""The baseline hazard: a life table's, times a smooth factor that is fitted with the coefficients.

The table's hazard holds all that is abrupt, such as ties. The factor is the exponential of a
polynomial in the rank of time, with its own coefficients in each stratum.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fedss.analyses.regression.cox.spells import counted
from fedss.analyses.seam import Readings
from fedss.analyses.survival.grid import CLEAR, Grid
from fedss.analyses.survival.lifetable import TINY, onwards
from fedss.arrays import Matrix, Vector

# Of a polynomial. With fewer, the life table's noise reaches the coefficients. More add their own,
# but a large study needs them: what the polynomial misses does not shrink with the people.
NOISY_TERMS, MOST_TERMS = (3, 4), 8
MANY_EVENTS = 4000  # from which a noisy fit has the larger number
RIDGE = 0.02  # keeps a polynomial small where there are few events
MOST_PARAMETERS = 48  # of all strata, unless there are more strata
FEWEST_EVENTS = 15  # for each term of a polynomial, besides those that noise could hide
HIGHEST = 0.95  # the share of those at risk that may have the event in one cell


@dataclass(frozen=True, eq=False)
class Baseline:
    """Each matrix has a row for each stratum and a column for each cell."""

    grid: Grid
    at_risk: Matrix
    events: Matrix
    ranks: Matrix  # from 0 to 1
    terms: tuple[int, ...]  # of each stratum's polynomial; none where it has no event
    risk_sd: float = 0.0  # the noise on those at risk

    @classmethod
    def flat(cls, strata: int) -> Self:
        """For what comes before the life table."""
        halves = np.full((strata, 2), 0.5)
        return cls(Grid(np.ones(1)), halves, halves, halves, (1,) * strata)

    @classmethod
    def read(cls, grid: Grid, readings: Readings, with_event: float, room: int) -> Self:
        """`with_event` counts people, where the table may count weights; `room`, parameters."""
        tables = {n: counted(readings[n]) for n in ("events", "exits", "entries") if n in readings}
        events, exits = tables["events"].counts, tables["exits"].counts
        entries = tables["entries"].counts if "entries" in tables else 0 * exits
        sd, risk_sd = (np.linalg.norm(tables[n].noise.sum(axis=0)) for n in ("events", "exits"))
        # Someone may enter and have the event in one cell, so the events are at risk in any case.
        at_risk = np.maximum(onwards(exits - entries), np.maximum(events, risk_sd)) + TINY
        totals = events.sum(axis=1)
        if sd:  # a stratum whose events are near the noise borrows the shape of all strata's hazard
            common = (events.sum(axis=0) + sd / grid.cells / 10) / at_risk.sum(axis=0) * at_risk
            common *= (np.maximum(totals, sd / 2) / common.sum(axis=1))[:, None]
            trust = (totals**2 / (totals**2 + (5 * sd) ** 2))[:, None]
            events = trust * events + (1 - trust) * common
        people = with_event / max(totals.sum(), TINY) * totals
        afforded = NOISY_TERMS[int(with_event >= MANY_EVENTS)] if sd else MOST_TERMS
        most = np.clip(min(MOST_PARAMETERS, room) // len(totals), 1, afforded)
        terms = (people / (FEWEST_EVENTS + CLEAR * sd)).clip(1, most) * (events.sum(axis=1) > TINY)
        ranks = (_ranks(events) + _ranks(exits + entries)) / 2
        return cls(grid, at_risk, events, ranks, tuple(terms.astype(int).tolist()), float(risk_sd))

    @cached_property
    def hazards(self) -> Matrix:
        """Cumulated over each cell."""
        return np.asarray(-np.log1p(-(self.events / self.at_risk).clip(0, HIGHEST)))

    @cached_property
    def unspent(self) -> Matrix:
        """The part of its cell that an event misses on average: a half, or more if there are many.

        A censored row is at risk for the whole of its cell. That is Efron's rule for ties.
        """
        hazards = self.hazards.clip(1e-6)
        return np.asarray(1 - 1 / hazards + 1 / np.expm1(hazards))

    @cached_property
    def basis(self) -> Matrix:
        """By stratum, cell and parameter: polynomials near orthonormal among the events."""
        values = np.polynomial.legendre.legvander(2 * self.ranks - 1, MOST_TERMS - 1)
        shares = self.events / (self.events.sum(axis=1)[:, None] + TINY)
        moments = np.einsum("sk,ski,skj->sij", shares, values, values)
        moments += RIDGE * np.diag(np.arange(MOST_TERMS) > 0) + TINY * np.eye(MOST_TERMS)
        values = values @ np.linalg.inv(np.linalg.cholesky(moments)).transpose(0, 2, 1)
        basis: Matrix = values[:, :, self.degrees] * self.members[:, None]
        return basis

    @cached_property
    def degrees(self) -> list[int]:
        return [degree for count in self.terms for degree in range(count)]

    @cached_property
    def members(self) -> Matrix:
        """1 where a parameter, in a column, belongs to a stratum, in a row."""
        return np.eye(len(self.terms)).repeat(self.terms, axis=1)

    def factor(self, gamma: Vector) -> Matrix:
        return np.asarray(np.exp((self.basis @ gamma).clip(-30, 30)))

    @cached_property
    def progress(self) -> Vector:
        """One less all strata's Kaplan-Meier curve, standardised among the events.

        It is 0 where so few are at risk that the table's hazard is not to be trusted.
        """
        events, at_risk = self.events.sum(axis=0) + TINY, self.at_risk.sum(axis=0)
        hazards = self.events.sum(axis=0) / at_risk
        clear = (self.at_risk - self.risk_sd).sum(axis=0) >= CLEAR * self.risk_sd * len(
            self.terms
        ) ** 0.5
        failed = 1 - np.exp(hazards / 2 - hazards.cumsum())
        failed = clear * (failed - np.average(failed, weights=clear * events + TINY))
        progress: Vector = failed / np.sqrt(np.average(failed**2, weights=events) + TINY)
        return progress


def _ranks(counts: Matrix) -> Matrix:
    ranks: Matrix = (counts.cumsum(axis=1) - counts / 2) / (counts.sum(axis=1)[:, None] + TINY)
    return ranks
