"""The choice of the inner bandwidth, and the baseline that the choice is judged against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fedss.arrays import Matrix, Vector
from fedss.distributions.embedders import Embedded, Embedder
from fedss.distributions.grid import LogGrid
from fedss.distributions.predictor import Means
from fedss.distributions.selection import Choice, Selection, divided, spread
from fedss.distributions.settings import DistributionSettings
from fedss.distributions.workers import Workers
from fedss.progress import Progress

PILOT_BAGS = 1000  # the inner bandwidth is chosen on at most this many


@dataclass(frozen=True)
class Trial:
    embedded: Embedded
    choice: Choice

    @property
    def error(self) -> float:
        return self.choice.error


def means_baseline(
    means: Matrix, labels: Vector, given: DistributionSettings, workers: Workers
) -> Trial:
    """Kernel ridge regression on the labeled bags' means, in as many parts as the model."""
    settings = DistributionSettings(parts=given.parts)
    if len(labels) > PILOT_BAGS:
        at = spread(len(labels), PILOT_BAGS)
        pilot = means_baseline(means[at], labels[at], _for_pilot(settings, len(labels)), workers)
        settings = replace(settings, outer_gamma=pilot.choice.kernel.gamma)
    return trial_of(
        Embedded(0, means, Means(means)), labels, settings, None, workers, lambda _: None
    )


def _for_pilot(settings: DistributionSettings, bags: int) -> DistributionSettings:
    parts = max(1, (settings.parts or 1) * min(bags, PILOT_BAGS) // bags)
    return replace(settings, laplacian=False, lambda2=0.0, parts=parts)


def best_trial(
    embedder: Embedder,
    labels: Vector,
    variance: float,
    settings: DistributionSettings,
    operator: Matrix | None,
    progress: Progress,
) -> Trial:
    gamma = settings.inner_gamma
    if gamma is None:
        pilot = _pilot(embedder, labels, variance, settings, progress)
        whole = len(pilot.embedded.embeddings) == len(embedder.names)
        if whole and not settings.laplacian and operator is None:
            return pilot
        gamma = pilot.embedded.gamma
    progress(f"Embedding all {len(embedder.names):,} bags with inner gamma {gamma:.3g}.")
    (embedded,) = embedder.embedded([gamma])
    progress("Fitting.")
    return trial_of(embedded, labels, settings, operator, embedder.workers, progress)


def _pilot(
    embedder: Embedder,
    labels: Vector,
    variance: float,
    settings: DistributionSettings,
    progress: Progress,
) -> Trial:
    """Choose the inner bandwidth, on some of the labeled bags and without the second penalty."""
    at = spread(len(labels), PILOT_BAGS)
    some = replace(embedder, names=[embedder.names[i] for i in at], sizes=embedder.sizes[at])
    plain = _for_pilot(settings, len(labels))
    progress(f"Choosing the inner bandwidth on {len(at):,} bags.")

    def tried(gammas: list[float]) -> Iterator[Trial]:
        for embedded in some.embedded(gammas):
            trial = trial_of(embedded, labels[at], plain, None, embedder.workers, lambda _: None)
            progress(f"  inner gamma {embedded.gamma:.3g}: RMSE {trial.choice.rmse:.4g}")
            yield trial

    return LogGrid.near(1 / variance, start=(-2, 2), limits=(-6, 14)).best(tried)


def trial_of(
    embedded: Embedded,
    labels: Vector,
    settings: DistributionSettings,
    operator: Matrix | None,
    workers: Workers,
    progress: Progress,
) -> Trial:
    embeddings = embedded.embeddings
    parts = divided(embeddings, labels, settings.parts or 1, settings.laplacian, operator)
    return Trial(embedded, Selection(embeddings, labels, parts, settings, workers, progress).best())
