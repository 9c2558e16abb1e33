"""Kronecker kernel ridge regression (Wang 2021, chapter 2)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.pairwise import measures
from fedss.pairwise.complete import Complete
from fedss.pairwise.labels import PairList
from fedss.pairwise.problem import KernelFit, Problem, Validator
from fedss.pairwise.sides import SimilaritySide
from fedss.pairwise.systems import PairFunction, System
from fedss.pairwise.validation import Shortcuts

FOLD_TOLERANCE = 1e-3  # enough to compare penalties: squared, it is a millionth of the variance


class KroneckerFit(KernelFit):
    function: PairFunction

    def __init__(self, problem: Problem, center: bool) -> None:
        super().__init__(problem, problem.grams[0].scale * problem.grams[1].scale)
        self._center = center and problem.sign >= 0
        self.system = System(*problem.grams, problem.labels, problem.sign, self._center)

    @property
    def effective_dimension(self) -> float:
        left, right = (gram.eigenvalues / len(gram) for gram in self.problem.grams)
        return measures.effective_dimension(left, right, self.penalty, self.problem.sign)

    def bilinear_matrix(self, objects: Matrix) -> Matrix:
        """M = XᵀCX (2.20), for a symmetric fit with the linear kernel."""
        labelled = objects[self.problem.labelled[0]]
        matrix: Matrix = labelled.T @ (self.function.coefficients @ labelled)
        return (matrix + matrix.T) / 2

    def fitted(self, pairs: PairList) -> Vector:
        return self._values(self.function.coefficients, self.system.mean, pairs)

    def fold(self, train: PairList, test: PairList) -> Callable[[float], Vector]:
        system = System(*self.problem.grams, train, self.problem.sign, self._center)
        return partial(self._predict_fold, system, test)

    def _predict_fold(self, system: System, test: PairList, ridge: float) -> Vector:
        return self._values(system.solve(ridge, FOLD_TOLERANCE), system.mean, test)

    def _values(self, coefficients: Any, mean: float, pairs: PairList) -> Vector:
        left, right = (gram.matrix for gram in self.problem.grams)
        side, other = (SimilaritySide(len(gram), np.arange(len(gram))) for gram in (left, right))
        return PairFunction(side, other, coefficients, mean).at(
            left, right, pairs.rows, pairs.columns
        )

    def _solve(self, tolerance: float) -> None:
        coefficients = self.system.solve(self.ridge, tolerance)
        self.function = PairFunction(*self.problem.sides, coefficients, self.system.mean)

    def _new_validator(self, case: str) -> Validator:
        solver, labels, sign = self.system.solver, self.problem.labels, self.problem.sign
        whole = not isinstance(labels, PairList) and (case == "pair" or not sign)
        if whole and isinstance(solver, Complete):
            return Shortcuts(solver, np.asarray(labels), case, sign)
        return super()._new_validator(case)
