"""Sums of the log-likelihood and its derivatives over the rows, a tile at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.counts import families
from fedss.counts.families import Exact, Range
from fedss.counts.groups import Answers
from fedss.counts.whitening import Basis
from fedss.threads import threaded

TILE = 16384


class Evaluation(NamedTuple):
    log: float
    gradient: Vector
    curvature: Matrix


def row_order(answers: Answers) -> Integers:
    """Rows with like answers side by side, so that a tile needs one formula."""
    return np.argsort(answers.codes.astype(np.min_scalar_type(len(answers.low))), kind="stable")


@dataclass(frozen=True)
class Likelihood:
    """All arrays are in `row_order`. The parameters are the coefficients of the bases, joined."""

    family: str
    answers: Answers
    bases: Sequence[Basis]  # of eta, then of the family's second predictor
    weights: Vector | None
    offset: Vector | None

    def split(self, theta: Vector) -> list[Vector]:
        first = len(self.bases[0].terms)
        return [theta[:first], theta[first:]][: len(self.bases)]

    def predictors(self, theta: Vector, rows: slice = slice(None)) -> tuple[Vector, Any]:
        parts = self.split(theta)
        eta = parts[0] @ self.bases[0].values[:, rows]
        if self.offset is not None:
            eta += self.offset[rows]
        if self.family == "zip":
            return eta, parts[1] @ self.bases[1].values[:, rows]
        return eta, float(np.clip(theta[-1], -50, 50)) if self.family == "negbin" else None

    def at(self, theta: Vector) -> Evaluation:
        def work(rows: slice, answer: Range | Exact, lowest: float) -> Evaluation:
            found = families.derivatives(self.family, *self.predictors(theta, rows), answer, lowest)
            gradient = [
                basis.values[:, rows] @ self._weighted(score, rows)
                for basis, score in zip(self.bases, found.scores, strict=True)
            ]
            log = self._weighted(found.log, rows).sum()
            return Evaluation(log, np.concatenate(gradient), self._gram(found.curvature, rows))

        return Evaluation(*self._total(work, self._tiles))

    def information(self, theta: Vector) -> Matrix:
        """The expected Fisher information, equation 4.6: for one scheme, untruncated."""

        def work(rows: slice) -> list[Matrix]:
            eta, second = self.predictors(theta, rows)
            each = families.information(self.family, eta, second, self.answers.groups)
            return [self._gram(each, rows)]

        total: Matrix = self._total(work, self._blocks)[0]
        return total

    def scores(self, theta: Vector) -> Iterator[tuple[slice, Matrix]]:
        """Some rows at a time, with their weighted scores: a column for each row."""
        for rows, answer, lowest in self._tiles:
            with np.errstate(all="ignore"):
                found = families.derivatives(
                    self.family, *self.predictors(theta, rows), answer, lowest
                )
            parts = zip(self.bases, found.scores, strict=True)
            yield rows, np.vstack([b.values[:, rows] * self._weighted(s, rows) for b, s in parts])

    def _weighted(self, values: Vector, rows: slice) -> Vector:
        return values if self.weights is None else values * self.weights[rows]

    def _gram(self, entries: list[Any], rows: slice) -> Matrix:
        """The sum over rows of X entries X', where an entry of None is zero."""
        first = len(self.bases[0].terms)
        places = slice(0, first), slice(first, None)
        total = np.zeros((sum(len(basis.terms) for basis in self.bases),) * 2)
        for entry, (s, t) in zip(entries, [(0, 0), (0, 1), (1, 1)], strict=False):
            if entry is not None:
                left, right = self.bases[s].values[:, rows], self.bases[t].values[:, rows]
                block = left @ (right * self._weighted(entry, rows)).T
                total[places[s], places[t]], total[places[t], places[s]] = block, block.T
        return total

    def _total(self, work: Callable[..., Sequence[Any]], tiles: Sequence[Any]) -> list[Any]:
        def quietly(tile: Any) -> Sequence[Any]:
            with np.errstate(all="ignore"):  # a trial step may overflow, and is then turned down
                return work(*tile)

        large = len(self.answers.codes) > 8 * TILE
        results = threaded(quietly, tiles) if large else map(quietly, tiles)
        totals = list(next(results))
        with np.errstate(all="ignore"):
            for result in results:
                totals = [total + part for total, part in zip(totals, result, strict=True)]
        return totals

    @property
    def _blocks(self) -> list[tuple[slice]]:
        return [(rows,) for rows in _cut(0, len(self.answers.codes))]

    @cached_property
    def _tiles(self) -> list[tuple[slice, Range | Exact, float]]:
        codes, low, high = self.answers.codes, self.answers.low, self.answers.high
        floor = self.answers.floor
        exact = (high - low == 1) & (low > 0)
        # Neighbouring exact counts share a run. Every other answer has its own.
        firsts = np.flatnonzero(
            np.append(True, ~(exact[1:] & exact[:-1] & (floor[1:] == floor[:-1])))
        )
        edges = np.append(np.searchsorted(codes, firsts), len(codes)).tolist()
        tiles: list[tuple[slice, Range | Exact, float]] = []
        for code, start, stop in zip(firsts, edges, edges[1:], strict=False):
            for rows in _cut(start, stop):
                least, most = codes[rows.start], codes[rows.stop - 1]
                answer: Range | Exact = Range(float(low[code]), float(high[code]))
                if exact[code]:
                    answer = Exact(low[least : most + 1], codes[rows] - least)
                tiles.append((rows, answer, float(floor[code])))
        return tiles


def _cut(start: int, stop: int) -> Iterator[slice]:
    return (slice(at, min(at + TILE, stop)) for at in range(start, stop, TILE))
