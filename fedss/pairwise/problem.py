"""Labels with their two sides' kernels, and what the kernel methods on them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.errors import InputError
from fedss.options import one_of
from fedss.pairwise import checks
from fedss.pairwise.checks import ConvergenceError
from fedss.pairwise.gram import Gram
from fedss.pairwise.labels import Labels, PairList, as_list, read_labels
from fedss.pairwise.sides import Side, fit_side
from fedss.pairwise.validation import RIDGES, CrossValidation, Shortcuts, Validation

TOLERANCE = 1e-10

Validator = Shortcuts | CrossValidation


@dataclass(frozen=True)
class Problem:
    """Each tuple has the left side's entry, then the right side's."""

    labels: Labels  # over the labelled objects
    labelled: tuple[Integers, Integers]  # their places among all objects
    sides: tuple[Side, Side]
    grams: tuple[Gram, Gram]
    sign: int  # F(u, x) = sign · F(x, u), or 0 for no such rule

    @property
    def count(self) -> int:
        return len(self.labels) if isinstance(self.labels, PairList) else self.labels.size


def prepare(
    left: Matrix, right: Matrix, y: Any, pairs: Any, kernel: Any, gamma: Any, symmetry: str | None
) -> Problem:
    """`kernel` and `gamma` serve both sides, or are (left, right) pairs."""
    one_of(symmetry, "symmetry", checks.SIGNS)
    sign = checks.SIGNS[symmetry]
    kernels, gammas = checks.each_side(kernel, "kernel"), checks.each_side(gamma, "gamma")
    same = kernels[0] == kernels[1] and gammas[0] == gammas[1] and np.array_equal(left, right)
    if sign and not same:
        raise InputError(
            f'The symmetry "{symmetry}" swaps the two objects of a pair. Give the same '
            "objects, in the same order and with the same kernel, as left and as right."
        )
    labels, rows, columns = read_labels(y, pairs, (len(left), len(right)), bool(sign))
    first = second = fit_side(left, rows, kernels[0], gammas[0], "left")
    if not (same and np.array_equal(rows, columns)):
        second = fit_side(right, columns, kernels[1], gammas[1], "right")
    return Problem(labels, (rows, columns), (first[0], second[0]), (first[1], second[1]), sign)


class KernelFit(ABC):
    """Minimises mean((F − y)²) + penalty · ‖F‖². A ridge is the penalty times the labels' count."""

    penalty: float
    search: dict[float, float]  # the held-out mean squared error of each penalty that was tried

    def __init__(self, problem: Problem, scale: float) -> None:
        """`scale` is the mean diagonal of the pairs' kernel."""
        self.problem, self._scale = problem, scale
        self._validators: dict[str, Validator] = {}

    def fit(
        self, penalty: Any, case: str, tolerance: float, validator: Validator | None = None
    ) -> None:
        """With no penalty, that of least error under `validator` or else this fit's own."""
        one_of(case, "case", checks.CASES)
        tolerance, self.search = checks.tolerance(tolerance), {}
        if penalty is None:
            penalties = RIDGES * self._scale / self.problem.count
            errors = (validator or self._validator(case)).errors(penalties * self.problem.count)
            self.search = dict(zip(penalties.tolist(), errors.tolist(), strict=False))
            penalty = min(self.search, key=self.search.__getitem__)
        self.penalty = checks.positive(penalty, "penalty") if not self.search else penalty
        while True:
            try:
                return self._solve(tolerance)
            except ConvergenceError:
                # The folds were solved loosely, so they may favour more than rounding allows.
                if not (larger := [tried for tried in self.search if tried > self.penalty]):
                    raise
                self.penalty = min(larger)

    @property
    def ridge(self) -> float:
        return self.penalty * self.problem.count

    def validate(self, case: str) -> Validation:
        return self._validator(case).at(self.ridge)

    @property
    @abstractmethod
    def effective_dimension(self) -> float: ...

    @abstractmethod
    def fitted(self, pairs: PairList) -> Vector:
        """The fit's values at pairs of labelled objects."""

    @abstractmethod
    def fold(self, train: PairList, test: PairList) -> Callable[[float], Vector]:
        """The same method on other labels: from a ridge to the predictions for `test`."""

    @abstractmethod
    def _solve(self, tolerance: float) -> None: ...

    def _new_validator(self, case: str) -> Validator:
        return CrossValidation(self.fold, as_list(self.problem.labels), case, self.problem.sign)

    def _validator(self, case: str) -> Validator:
        one_of(case, "case", checks.CASES)
        if case not in self._validators:
            self._validators[case] = self._new_validator(case)
        return self._validators[case]
