"""Bilinear similarity learning (Wang 2021, section 2.2.2)."""

from dataclasses import dataclass
from typing import Any, Self

from fedss.arrays import Matrix
from fedss.pairwise import checks
from fedss.pairwise.estimator import Estimator, KroneckerRidge
from fedss.pairwise.validation import Validation


@dataclass(eq=False)
class BilinearSimilarity(Estimator):
    """Learns F(x, u) = xᵀMu (2.20): the symmetric Kronecker fit with a linear kernel.

    `matrix_` is M. It is symmetric, and positive semi-definite as far as the labels make it so.
    `model_` is the fitted KroneckerRidge.

    >>> BilinearSimilarity(1e-9).fit([[1, 0], [0, 2]], [[3, 2], [2, 4]]).matrix_.round(2)
    array([[3., 1.],
           [1., 1.]])
    """

    penalty: float | None = None

    def fit(self, objects: Any, y: Any, pairs: Any = None, **settings: Any) -> Self:
        """As KroneckerRidge.fit, with `objects` on both sides."""
        objects = checks.object_rows(objects, "objects")
        model = KroneckerRidge(self.penalty, "linear", symmetry="symmetric", center=False)
        self.model_ = model.fit(objects, objects, y, pairs, **settings)
        self.matrix_, self.penalty_ = bilinear_matrix(model, objects), model.penalty_
        return self

    def predict(self, left: Any, right: Any, pairs: Any = None) -> Matrix:
        self._require_fit()
        return self.model_.predict(left, right, pairs)

    def validate(self, case: str | None = None) -> Validation:
        self._require_fit()
        return self.model_.validate(case)


def bilinear_matrix(model: KroneckerRidge, objects: Matrix) -> Matrix:
    """M = XᵀCX, for a symmetric fit with the linear kernel."""
    labelled = objects[model.labelled_[0]]
    matrix: Matrix = labelled.T @ (model.dual_coef_ @ labelled)
    return (matrix + matrix.T) / 2
