"""Divide and conquer, with the outer bandwidth and the penalties chosen by leave-one-bag-out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.distributions.grid import LogGrid
from fedss.distributions.penalties import laplacian_operator, squared_distances
from fedss.distributions.ridge import LocalProblem, root_mean_square, solve_part
from fedss.distributions.settings import DistributionSettings
from fedss.distributions.workers import Task, Workers
from fedss.kernels import Kernel
from fedss.progress import Progress

MAX_JUDGED_BAGS = 4000  # every part predicts for these, so that the cost stays linear in the bags
LAMBDA1 = LogGrid(1.0, start=(-16, 2), limits=(-20, 8))
LAMBDA2 = LogGrid(1.0, start=(-2, 0), limits=(-6, 4), decades=1)


@dataclass(frozen=True)
class Choice:
    """One setting's fit to all parts."""

    error: float  # the RMSE with its handicap, by which settings are compared
    rmse: float
    kernel: Kernel
    lambda1: float
    lambda2: float
    coefficients: Vector  # one for each bag
    residuals: Vector  # of the judged bags, each held out


@dataclass(frozen=True)
class _Step:
    error: float
    column: int


def spread(count: int, most: int) -> Integers:
    """At most this many places below `count`: fixed, and in step with no order of the bags."""
    return np.sort(np.random.RandomState(0).permutation(count)[:most])


def divided(
    embeddings: Matrix, labels: Vector, count: int, laplacian: bool, operator: Matrix | None
) -> list[LocalProblem]:
    """Deal the bags to the parts in turn. The labeled ones come first in `embeddings`."""
    parts = []
    for first in range(count):
        places = own = np.arange(first, len(labels), count)
        local = None
        if laplacian:
            places = np.r_[own, np.arange(len(labels) + first, len(embeddings), count)]
            local = laplacian_operator(embeddings[places])
        elif operator is not None:  # every part obeys the whole of a given V
            places = np.r_[own, np.setdiff1d(np.flatnonzero(operator.any(axis=0)), own)]
            local = operator[:, places]
        parts.append(LocalProblem(places, embeddings[places], labels[own], local))
    return parts


@dataclass(frozen=True)
class Selection:
    embeddings: Matrix
    labels: Vector
    parts: list[LocalProblem]
    settings: DistributionSettings
    workers: Workers
    progress: Progress

    def best(self) -> Choice:
        if self.settings.lambda2 is not None:
            return self._best_kernel(self.settings.lambda2)
        without = self._best_kernel(0.0)
        if self.parts[0].operator is None:
            return without
        found = LAMBDA2.best(lambda values: map(self._best_kernel, values))
        return found if found.error < without.error else without

    def _best_kernel(self, lambda2: float) -> Choice:
        if self.settings.outer == "linear":
            return self._averaged(Kernel("linear"), lambda2)

        def tried(gammas: list[float]) -> Iterator[Choice]:
            return (self._averaged(Kernel("gaussian", gamma), lambda2) for gamma in gammas)

        if self.settings.outer_gamma is not None:
            return LogGrid(self.settings.outer_gamma).best(tried)
        distances = squared_distances(self.embeddings[spread(len(self.embeddings), 300)])
        apart = distances[distances > 1e-13]
        typical = float(np.median(apart)) if len(apart) else 1.0
        return LogGrid.near(1 / typical, start=(-3, -1), limits=(-8, 4)).best(tried)

    def _averaged(self, kernel: Kernel, lambda2: float) -> Choice:
        """Average the parts' fits by size (Yu 2021, scheme 8), and keep the best λ1.

        A bag is left out of its own part, and no other part has its label. So the error is that
        of the average, whose best λ1 is smaller than a lone part's.
        """
        grid = LAMBDA1 if self.settings.lambda1 is None else LogGrid(self.settings.lambda1)
        lambda1s = np.array(grid.values(*grid.limits))
        judged = spread(len(self.labels), MAX_JUDGED_BAGS)
        shared = kernel, lambda1s, lambda2, judged, self.embeddings[judged]
        paths = self.workers.results(Task(partial(solve_part, p, *shared)) for p in self.parts)
        held_out = np.zeros((len(judged), len(lambda1s)))
        coefficients = np.zeros((len(self.embeddings), len(lambda1s)))
        inflation = np.zeros(len(lambda1s))
        for part, path in zip(self.parts, paths, strict=True):
            weight = len(part.labels) / len(self.labels)
            held_out += weight * path.held_out
            inflation += weight * path.inflation
            coefficients[part.places] += weight * path.coefficients
        residuals = held_out - self.labels[judged, None]
        errors = root_mean_square(residuals)
        # Near interpolation the error swings widely, and one of many tries dips by luck.
        step = _best_step(grid, errors * (1 + np.log(inflation) / np.sqrt(len(self.labels))))
        rmse = float(errors[step.column])
        tried = f"outer gamma {kernel.gamma:.3g}" if kernel.bounded else "linear outer kernel"
        tried += f", lambda2 {lambda2:.3g}" if lambda2 else ""
        self.progress(f"  {tried}: RMSE {rmse:.4g}")
        lambda1 = float(lambda1s[step.column])
        return Choice(
            step.error,
            rmse,
            kernel,
            lambda1,
            lambda2,
            coefficients[:, step.column].copy(),
            residuals[:, step.column].copy(),
        )


def _best_step(grid: LogGrid, errors: Vector) -> _Step:
    """`errors` covers the grid up to its limits, since one decomposition gives them all."""
    steps = {
        value: _Step(float(errors[column]), column)
        for column, value in enumerate(grid.values(*grid.limits))
    }
    return grid.best(lambda values: [steps[value] for value in values])
