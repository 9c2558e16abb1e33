"""What each chart draws. The templates turn it into SVG."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fedss.analyses.prediction.effects import Effect
from fedss.analyses.prediction.model import SummaryModel
from fedss.phrases import declared, number, percent, power_of_ten
from fedss.reports.axes import Axis, as_percent, axis
from fedss.reports.prediction import wording

MOST_LEVELS = 10


@dataclass(frozen=True)
class Panel:
    """One column's effect: a curve along `x`, or a dot for each level."""

    name: str
    importance: float
    importance_text: str
    x: Axis | None
    points: list[tuple[float, float]]
    levels: list[tuple[str, float, str]]  # a label, its prediction, and that in words
    left_out: int  # levels


@dataclass(frozen=True)
class Spectrum:
    rank: Axis
    size: Axis
    weight: Axis
    features: list[tuple[int, float, float]]  # i, log₁₀ λ_i, and c_i √λ_i


def prediction_axis(model: SummaryModel, ranked: Sequence[Effect]) -> Axis:
    """One for every panel, so that a small effect looks small."""
    ends = [end(effect.predictions) for effect in ranked for end in (np.min, np.max)]
    return axis(ends, _tick_label(model), steps=4)


def panels(model: SummaryModel, ranked: Sequence[Effect]) -> list[Panel]:
    spread = max((float(np.ptp(effect.predictions)) for effect in ranked), default=0)
    return [_panel(model, effect, ranked[0].importance, spread) for effect in ranked]


def _panel(model: SummaryModel, effect: Effect, largest: float, spread: float) -> Panel:
    column, size = effect.column, wording.importance_text(model, effect, largest)
    points = list(zip(effect.values.tolist(), effect.predictions.tolist(), strict=True))
    if not column.levels:
        x = axis(effect.values, steps=4, tight=True)
        return Panel(column.name, effect.importance, size, x, points, [], 0)
    commonest = sorted(np.argsort(-effect.shares, kind="stable")[:MOST_LEVELS])
    levels = [
        (column.levels[int(level)], value, _outcome_text(model, value, spread / 10))
        for level, value in (points[at] for at in commonest)
    ]
    left_out = len(column.levels) - len(levels)
    return Panel(column.name, effect.importance, size, None, [], levels, left_out)


def spectrum(model: SummaryModel) -> Spectrum | None:
    if not len(model.coefficients):
        return None
    if model.findings:
        eigenvalues, coefficients = model.findings.eigenvalues, model.findings.coefficients
    else:  # a column of the exact method's projection is a unit vector over √(n λ_i)
        projection, coefficients = model.features.projection, model.coefficients
        eigenvalues = 1 / (len(projection) * np.square(projection).sum(axis=0))
    eigenvalues = np.maximum(eigenvalues, 1e-300)
    sizes, weights = np.log10(eigenvalues).tolist(), (coefficients * eigenvalues**0.5).tolist()
    ranks = range(1, len(sizes) + 1)
    return Spectrum(
        axis([0, len(sizes) + 1], tight=True, least_step=1),
        axis(sizes, power_of_ten, least_step=1),
        axis([0, *weights], steps=4),
        list(zip(ranks, sizes, weights, strict=True)),
    )


def _binary(model: SummaryModel) -> bool:
    return bool(model.outcome.levels)


def _tick_label(model: SummaryModel) -> Callable[[float], str]:
    return as_percent if _binary(model) else declared


def _outcome_text(model: SummaryModel, value: float, scale: float) -> str:
    return percent(value) if _binary(model) else number(value, scale)
