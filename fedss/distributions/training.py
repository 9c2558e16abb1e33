"""A whole fit, from shards to a predictor. It is the same with and without a cluster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.comparison import clearly_smaller
from fedss.distributions.bag_statistics import BagStatistics, merged, shard_statistics
from fedss.distributions.bags import Shard
from fedss.distributions.embedders import Embedded, Embedder
from fedss.distributions.embeddings import Scaling
from fedss.distributions.penalties import LAPLACIAN_BOUND, Operator, operator_bound, schedule
from fedss.distributions.predictor import Means, Predictor
from fedss.distributions.search import best_trial, means_baseline, trial_of
from fedss.distributions.settings import DistributionSettings
from fedss.distributions.workers import Task, Workers
from fedss.errors import InputError
from fedss.progress import Progress

PART_EQUATIONS, MAX_PART_EQUATIONS = 2000, 10_000
MAX_EXACT_POINTS, MAX_EXACT_BAGS = 1_000_000, 10_000
# Past these, exact embeddings take longer than Nyström's with the default landmarks.
EXACT_POINTS, EXACT_BAGS = 4000, 500
MAX_SHARPNESS = 1e8  # inner gamma times the points' variance
MAX_EMBEDDING_VALUES = 120_000_000  # what a model file holds


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    lambda1: float
    lambda2: float
    parts: int
    error: float
    baseline_error: float
    distribution_error: float | None  # where it lost to the baseline, which is then the model
    bags: int
    unlabeled_bags: int
    points: int
    unused_bags: int
    skipped_rows: int


def train(
    shards: Sequence[Shard],
    width: int,
    settings: DistributionSettings,
    operator: Operator | None,
    workers: Workers,
    progress: Progress,
) -> Trained:
    if settings.laplacian and operator is not None:
        raise InputError("There is one second penalty. Give the Laplacian or your own V, not both.")
    if settings.lambda2 and not settings.laplacian and operator is None:
        raise InputError("lambda2 has no V to act on. Ask for the Laplacian, or give your own V.")
    statistics = _bag_statistics(shards, width, settings.landmarks, workers, progress)
    used, labels = _used_bags(statistics, settings, operator)
    names, labeled = [statistics.names[place] for place in used], used[: len(labels)]
    matrix = None if operator is None else operator.matrix(names)
    settings = _with_parts(
        _scheduled(settings, len(labels), matrix), len(labels), len(used), matrix
    )

    centre, sd = statistics.moments(labeled)
    if not sd.any():
        raise InputError("All points are the same. Give columns that vary.")
    sd = statistics.spreads(sd)
    unit = np.where(sd > 0, sd, 1.0)
    scaling = Scaling(centre, unit if settings.standardize else np.ones(width))
    sizes = statistics.sizes[used]
    landmarks = None if _is_exact(settings, sizes) else scaling(statistics.sample)
    embedder = Embedder(shards, names, sizes, scaling, landmarks, workers)
    variance = float(np.sum((sd / scaling.scale) ** 2))
    if (settings.inner_gamma or 0) * variance > MAX_SHARPNESS:
        raise InputError(
            f"inner_gamma is {settings.inner_gamma:g}, so large that rounding would decide the "
            f"kernel. Give at most {MAX_SHARPNESS / variance:.2g}, or leave it out."
        )
    means = scaling(statistics.means[used])
    progress("Fitting the bags' means.")
    baseline = means_baseline(means[: len(labels)], labels, settings, workers)
    lost = None
    if settings.embedding == "means":
        best = trial_of(
            Embedded(0, means, Means(means)), labels, settings, matrix, workers, progress
        )
    else:
        best = best_trial(embedder, labels, variance, settings, matrix, progress)
        if (
            settings.chooses_freely
            and matrix is None
            and not clearly_smaller(best.choice.residuals, baseline.choice.residuals)
        ):
            best, lost = baseline, best.choice.rmse

    embedded, choice = best.embedded, best.choice
    function = embedded.gamma, choice.kernel, embedded.support, choice.coefficients
    return Trained(
        Predictor(scaling, *function, intercept=float(labels.mean())),
        lambda1=choice.lambda1,
        lambda2=choice.lambda2,
        parts=settings.parts or 1,
        error=choice.rmse,
        baseline_error=baseline.choice.rmse,
        distribution_error=lost,
        bags=len(labels),
        unlabeled_bags=len(used) - len(labels),
        points=int(sizes.sum()),
        unused_bags=len(statistics.names) - len(used),
        skipped_rows=statistics.skipped,
    )


def _bag_statistics(
    shards: Sequence[Shard], width: int, sample_size: int, workers: Workers, progress: Progress
) -> BagStatistics:
    progress("Reading the points.")
    tasks = (Task(partial(shard_statistics, s, width, sample_size), s.path) for s in shards)
    statistics = merged(workers.results(tasks), width, sample_size)
    progress(f"Found {statistics.sizes.sum():,} points in {len(statistics.names):,} bags.")
    return statistics


def _used_bags(
    statistics: BagStatistics, settings: DistributionSettings, operator: Operator | None
) -> tuple[Integers, Vector]:
    """The places of the labeled bags and then of the unlabeled ones that V needs; the labels."""
    outcomes, filled = statistics.outcomes(), statistics.sizes > 0
    labeled = np.flatnonzero(filled & ~np.isnan(outcomes))
    if len(labeled) < 2:
        raise InputError(
            f"A fit needs at least 2 bags with a label and a complete point, and the data has "
            f"{len(labeled)}. Check the bags, the outcome and the columns."
        )
    named = set(operator.bags if operator else ())
    needed = np.array([settings.laplacian or name in named for name in statistics.names])
    return np.r_[labeled, np.flatnonzero(filled & np.isnan(outcomes) & needed)], outcomes[labeled]


def _scheduled(
    settings: DistributionSettings, bags: int, operator: Matrix | None
) -> DistributionSettings:
    if settings.schedule is None:
        return settings
    bound = LAPLACIAN_BOUND if operator is None else operator_bound(operator)
    found = schedule(bags, *settings.schedule, bound)
    lambda2 = found.lambda2 if settings.laplacian or operator is not None else 0.0
    parts = settings.parts or min(found.parts, bags // 2)
    return replace(settings, schedule=None, lambda1=found.lambda1, lambda2=lambda2, parts=parts)


def _with_parts(
    settings: DistributionSettings, labeled: int, bags: int, operator: Matrix | None
) -> DistributionSettings:
    """A part solves an equation for each of its labels, and for each row of its V."""
    shared = labeled + (bags if settings.laplacian else 0)
    parts = settings.parts or max(1, min(math.ceil(shared / PART_EQUATIONS), labeled // 10))
    if parts > labeled // 2:
        raise InputError(
            f"{labeled:,} labeled bags are too few for {parts:,} parts, which need 2 each. "
            f"Give at most {labeled // 2:,}."
        )
    equations = math.ceil(shared / parts) + (0 if operator is None else len(operator))
    if equations > MAX_PART_EQUATIONS:
        raise InputError(
            f"A part would have {equations:,} equations, and the limit is "
            f"{MAX_PART_EQUATIONS:,}. Give more parts, or fewer bags."
        )
    return replace(settings, parts=parts)


def _is_exact(settings: DistributionSettings, sizes: Integers) -> bool:
    if settings.embedding == "exact":
        if sizes.sum() > MAX_EXACT_POINTS or len(sizes) > MAX_EXACT_BAGS:
            raise InputError(
                f"Exact embeddings take at most {MAX_EXACT_POINTS:,} points in {MAX_EXACT_BAGS:,} "
                f"bags, and there are {sizes.sum():,} in {len(sizes):,}. Use Nyström embeddings."
            )
        return True
    if settings.embedding == "means":
        return False
    small = sizes.sum() <= EXACT_POINTS and len(sizes) <= EXACT_BAGS
    if settings.embedding == "auto" and small:
        return True
    if len(sizes) * settings.landmarks > MAX_EMBEDDING_VALUES:
        raise InputError(
            f"{settings.landmarks:,} landmarks are too many for {len(sizes):,} bags. "
            f"Give at most {MAX_EMBEDDING_VALUES // len(sizes):,}."
        )
    return False
