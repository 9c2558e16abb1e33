"""People in bins of similar predictions: the calibration of a model, and its AUC."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.analyses.prediction.findings import SMALL_COUNT, Z95, CalibrationBin
from fedss.arrays import Matrix, Vector


@dataclass(frozen=True, eq=False)
class Bins:
    edges: Vector
    shares: Vector  # of the reference rows in each bin,
    predicted: Vector  # and their mean prediction

    @classmethod
    def of(cls, predictions: Vector, weights: Vector, most: int) -> Self:
        """Equally full bins of the reference rows' predictions, which are given in order."""
        places = np.searchsorted(np.cumsum(weights), np.arange(1, most) / most)
        # An edge lies between two values, or rounding would decide the bin of a common one.
        after = np.unique(np.searchsorted(predictions, predictions[places], "right"))
        after = after[after < len(predictions)]
        bins = np.searchsorted(after, np.arange(len(predictions)), "right")
        shares = np.bincount(bins, weights).astype(float)
        edges = (predictions[after - 1] + predictions[after]) / 2
        return cls(edges, shares, np.bincount(bins, weights * predictions) / shares)


def area_under_curve(people: Matrix, rates: Matrix) -> Vector:
    """The AUC of ordered groups with these event rates, along the last axis."""
    events = people * rates.clip(1e-9, 1 - 1e-9)
    others = people - events
    below = np.cumsum(others, axis=-1) - others / 2
    area: Vector = np.sum(events * below, axis=-1) / events.sum(axis=-1) / others.sum(axis=-1)
    return area


def calibration(
    people: Vector, predicted: Vector, observed: Matrix, binary: bool
) -> tuple[CalibrationBin, ...]:
    """`observed` has the likeliest means, then draws of them. Bins of small counts are merged."""
    groups: list[list[int]] = [[]]
    for at in range(len(people)):
        groups[-1].append(at)
        size, events = people[groups[-1]].sum(), people[groups[-1]] @ observed[0, groups[-1]]
        if (min(events, size - events) if binary else size) >= SMALL_COUNT:
            groups.append([])
    rest = groups.pop()
    if groups:
        groups[-1] += rest
    bins = []
    for group in groups:
        size = people[group].sum()
        means, expected = observed[:, group] @ people[group], predicted[group] @ people[group]
        margin = Z95 * float(means.std())
        bins.append(CalibrationBin(round(size), expected / size, means[0] / size, margin / size))
    return tuple(bins)
