"""All that one life table by group estimates, and the influence of each cell on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.analyses.answers import SMALL_COUNT
from fedss.analyses.distributions import wald_test
from fedss.analyses.survival.curves import Curve
from fedss.analyses.survival.grid import Grid
from fedss.analyses.survival.lifetable import TINY, LifeTable, LogRank, log_rank, onwards, pooled
from fedss.arrays import Matrix, Vector

Key = tuple[int, int]  # a place in `tables`; and a cause, or 0 for all of them


@dataclass(frozen=True, eq=False)
class Estimates:
    grid: Grid
    groups: list[LifeTable]
    people: Matrix | None  # without noise: unweighted counts by group, status and cell

    @cached_property
    def tables(self) -> list[LifeTable]:
        """Everyone's, and then each group's if there are several."""
        return [pooled(self.groups), *self.groups] if len(self.groups) > 1 else self.groups

    def counted(self, place: int) -> Matrix | None:
        """Without noise, the people of one of the `tables`."""
        if self.people is None:
            return None
        people: Matrix = self.people[place - 1] if place else self.people.sum(axis=0)
        return people

    def end(self, place: int) -> int:
        """A table's curves stop before this cell."""
        end, people = self.tables[place].end, self.counted(place)
        return end if people is None else min(end, (onwards(people.sum(0)) >= SMALL_COUNT).sum())

    @cached_property
    def horizon(self) -> float:
        """The last mark that every curve reaches, among those that reach any; or else 0.

        Unless the marks were asked for, a tenth of all people must still be at risk there.
        """
        ends = [self.end(place) for place in range(len(self.tables))]
        if not self.grid.asked:
            at_risk = self.tables[0].at_risk
            many = max(
                (at_risk >= at_risk[0] / 10).sum(),
                self.grid.at(min(self.grid.marks, default=0)) + 1,
            )
            ends = [min(end, many) for end in ends]
        reached = [[mark for mark in self.grid.marks if self.grid.at(mark) < end] for end in ends]
        return min((marks[-1] for marks in reached if marks), default=0)

    @cached_property
    def curves(self) -> dict[Key, Curve]:
        count = len(self.groups[0].raw) - 1
        causes = [np.ones(count), *np.eye(count)] if count > 1 else [np.ones(1)]
        return {
            (place, cause): Curve(self.grid, table, chosen, self.horizon)
            for place, table in enumerate(self.tables)
            for cause, chosen in enumerate(causes)
            if self.end(place)
        }

    @cached_property
    def influences(self) -> list[Matrix]:
        """For each curve, and then the test: each probe's gradient by group, status and cell.

        They are scaled to a variance of 1 for independent rows with no weights. So the sum over
        people of the square of a person's weighted influence is the probe's design effect.
        """
        found, own = [], np.vstack([np.ones(len(self.groups)), np.eye(len(self.groups))])
        for (place, _), curve in self.curves.items():
            sd = np.sqrt(curve.table.sampling_variance(curve.probes))
            scaled = curve.probes / np.where(sd > TINY, sd, np.inf)[:, None, None]
            found.append(scaled[:, None] * own[place][:, None, None])
        values, vectors = np.linalg.eigh(self._log_rank.covariance)
        kept = values > TINY * (1 + values[-1])
        whitening = vectors[:, kept] / np.sqrt(values[kept])
        return [*found, np.tensordot(whitening.T, self._log_rank.gradients, 1)]

    def test(self, effects: Vector) -> dict[str, float]:
        """The log-rank test. The mean design effect scales its variance (Rao and Scott)."""
        found, present = self._log_rank, [table.at_risk[0] > TINY for table in self.groups]
        roots = [table.noise_roots(found.gradients[:, at]) for at, table in enumerate(self.groups)]
        covariance = found.covariance * (effects.mean() if len(effects) else 1)
        covariance += np.hstack(roots) @ np.hstack(roots).T
        covariance += found.crossed * (len(roots) * np.eye(len(roots)) - 1)
        free = np.flatnonzero(present & (covariance.diagonal() > TINY))[1:]
        return wald_test(found.scores[free], covariance[np.ix_(free, free)])

    @cached_property
    def _log_rank(self) -> LogRank:
        return log_rank(self.groups)
