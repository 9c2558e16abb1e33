"""Predictions for labels that a fit has not seen: by shortcuts, or by cross-validation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fedss.arrays import Integers, Matrix, Vector
from fedss.comparison import clearly_smaller
from fedss.errors import InputError
from fedss.pairwise.checks import ConvergenceError
from fedss.pairwise.complete import Complete
from fedss.pairwise.labels import PairList
from fedss.pairwise.measures import concordance_index

# Given the pairs to train on and those to test on: a function from a ridge to predictions.
Learner = Callable[[PairList, PairList], Callable[[float], Vector]]
Mask = NDArray[np.bool_]

# Ridges, over the mean diagonal of the pairs' kernel, in half decades.
RIDGES = 10.0 ** np.arange(3.5, -6.5, -0.5)
FOLDS = 5
ENOUGH_PAIRS = 40_000  # no further fold is fitted once this many are held out
SEARCH_PAIRS = 1900  # held-out labels that are enough to tell neighbouring ridges apart
SEARCH_DOUBLES = 2**19  # a side's sample of objects, times all of its objects
MIN_SAMPLE = 256
RISE = 0.002  # the error is smooth in the ridge, so a rise this large means that it has turned


class TooFewLabels(InputError):
    def __init__(self, case: str) -> None:
        super().__init__(
            f'There are too few labelled pairs or objects to hold any out for the case "{case}". '
            "Give a penalty, or more labels."
        )


@dataclass(frozen=True)
class Validation:
    """Labels beside their predictions by fits that did not see them."""

    case: str
    method: str  # "leave-out" or "cross-validation"
    y: Vector
    predicted: Vector
    both_orders: bool = False  # a skew label says the same as its negative on the swapped pair

    @cached_property
    def mse(self) -> float:
        return float(np.square(self.y - self.predicted).mean())

    def beats(self, other: "Validation") -> bool:
        """On the same labels."""
        return clearly_smaller(self.y - self.predicted, other.y - other.predicted)

    @property
    def variance(self) -> float:
        return float(np.square(self.y).mean() if self.both_orders else self.y.var())

    @cached_property
    def c_index(self) -> float:
        if self.both_orders:
            return concordance_index([self.y, -self.y], [self.predicted, -self.predicted])
        return concordance_index(self.y, self.predicted)


class Shortcuts:
    """Leave-out predictions for a complete matrix, all from its one decomposition."""

    def __init__(self, solver: Complete, y: Matrix, case: str, sign: int) -> None:
        height, width = y.shape
        if {"pair": y.size, "left": height, "right": width, "both": min(y.shape)}[case] < 2:
            raise TooFewLabels(case)
        self._solver, self._y, self._case, self._sign = solver, y, case, sign

    def errors(self, ridges: Vector) -> Vector:
        """Large matrices compare the ridges on a fixed sample of the held-out pairs."""
        return np.array([self._on(ridge, sampled=True, rough=True).mse for ridge in ridges])

    def at(self, ridge: float) -> Validation:
        # These two cases cost dozens of matrix products, and the others only a few.
        return self._on(ridge, sampled=self._case == "both" or bool(self._sign), rough=False)

    def _on(self, ridge: float, sampled: bool, rough: bool) -> Validation:
        rows, columns = (_sample(size) if sampled else np.arange(size) for size in self._y.shape)
        predicted = self._solver.leave_out(self._case, ridge, rows, columns, rough)
        y = self._y[np.ix_(rows, columns)]
        return Validation(self._case, "leave-out", y.ravel(), predicted.ravel())


class CrossValidation:
    def __init__(self, learner: Learner, pairs: PairList, case: str, sign: int) -> None:
        self._case, self._skew, self._fits, labels = case, sign < 0, [], []
        for train, test in folds(pairs, case, one_set=bool(sign)):
            if train.any() and test.any():
                self._fits.append(learner(pairs.where(train), pairs.where(test)))
                labels.append(pairs.values[test])
            if sum(map(len, labels)) >= ENOUGH_PAIRS:
                break
        if not labels:
            raise TooFewLabels(case)
        self._y = np.concatenate(labels)
        self._found: dict[tuple[int, float], Vector] = {}
        # A held-out object's labels err together, so there the search needs every fold.
        enough = np.searchsorted(np.cumsum(list(map(len, labels))), SEARCH_PAIRS) + 1
        self._searched = int(enough) if case == "pair" else FOLDS

    def errors(self, ridges: Vector) -> Vector:
        """Walk down the ridges, since small ones are slow, until the error has clearly turned."""
        errors = [self._on(ridges[0], self._searched).mse]
        for ridge in ridges[1:]:
            try:
                errors.append(self._on(ridge, self._searched).mse)
            except ConvergenceError:
                break
            risen = errors[-1] > (1 + RISE) * min(errors)
            level = len(errors) > len(ridges) // 2 and min(errors[-2:]) > 0.999 * min(errors[:-2])
            if level or (risen and len(errors) > len(ridges) // 3):
                break
        return np.array(errors)

    def at(self, ridge: float) -> Validation:
        return self._on(ridge, FOLDS)

    def _on(self, ridge: float, folds: int) -> Validation:
        parts = []
        for fold, fit in enumerate(self._fits[:folds]):
            if (fold, ridge) not in self._found:
                self._found[fold, ridge] = fit(ridge)
            parts.append(self._found[fold, ridge])
        predicted = np.concatenate(parts)
        y = self._y[: len(predicted)]
        return Validation(self._case, "cross-validation", y, predicted, self._skew)


def folds(pairs: PairList, case: str, one_set: bool) -> Iterator[tuple[Mask, Mask]]:
    """Which pairs to train on and to test on. Repeats of a pair, in either order, stay together."""
    random = np.random.default_rng(0)

    def dealt(keys: Integers) -> Integers:
        distinct, which = np.unique(keys, return_inverse=True)
        return np.asarray(random.permutation(len(distinct))[which] % FOLDS)

    rows, columns = pairs.rows, pairs.columns
    if case == "pair":
        if one_set:
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        left = right = dealt(rows * (columns.max() + 1) + columns)
    elif one_set:  # a new object is new on both sides
        left, right = dealt(np.concatenate([rows, columns])).reshape(2, -1)
    elif case == "both":
        left, right = dealt(rows), dealt(columns)
    else:
        left = right = dealt(rows if case == "left" else columns)
    one_new = one_set and case in ("left", "right")
    for fold in range(FOLDS):
        new_left, new_right = left == fold, right == fold
        yield ~(new_left | new_right), (new_left ^ new_right if one_new else new_left & new_right)


def _sample(size: int) -> Integers:
    count = max(MIN_SAMPLE, SEARCH_DOUBLES // size)
    return np.sort(np.random.default_rng(0).permutation(size)[:count])
