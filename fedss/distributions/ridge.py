"""Multi-penalty kernel ridge regression on one part's embeddings, for many λ1 at once."""

from dataclasses import dataclass

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.kernels import Kernel, kernel_matrix, kernel_product


@dataclass(frozen=True)
class LocalProblem:
    """The bags that one local fit sees: its labeled ones first, then others that V acts on."""

    places: Integers  # among all bags
    embeddings: Matrix
    labels: Vector
    operator: Matrix | None = None


@dataclass(frozen=True)
class RidgePath:
    """A column for each λ1."""

    coefficients: Matrix  # a row for each of the part's bags
    held_out: Matrix  # predictions for the judged bags, each made without that bag's label
    inflation: Vector  # the labeled bags' mean of 1 / (1 − leverage)


def solve_part(
    part: LocalProblem,
    kernel: Kernel,
    lambda1s: Vector,
    lambda2: float,
    judged: Integers,
    judged_embeddings: Matrix,
) -> RidgePath:
    """Minimise mean (f − y)² + λ1‖f‖² + λ2‖Vf‖² for centred y (Yu 2021, schemes 6 and 7).

    Each row of √(nλ2)·V counts as one more observation, of the value 0. That makes scheme 7 a
    plain ridge regression, with its closed form for leaving one out.
    """
    count, mean = len(part.labels), part.labels.mean()
    gram, extra = _system(part, kernel, lambda2)
    values, vectors = np.linalg.eigh(gram)
    inverse = 1 / (values.clip(0)[:, None] + count * lambda1s)
    duals = vectors @ (inverse * (vectors[:count].T @ (part.labels - mean))[:, None])
    coefficients = extra.T @ duals[count:]
    coefficients[:count] += duals[:count]
    diagonal = vectors[:count] ** 2 @ inverse
    left_out = part.labels[:, None] - duals[:count] / diagonal

    held_out = np.empty((len(judged), len(lambda1s)))
    own = np.isin(judged, part.places[:count])
    held_out[own] = left_out[np.searchsorted(part.places[:count], judged[own])]
    held_out[~own] = mean + kernel_product(
        kernel, judged_embeddings[~own], part.embeddings, coefficients
    )
    return RidgePath(coefficients, held_out, (1 / (count * lambda1s * diagonal)).mean(axis=0))


def root_mean_square(residuals: Matrix) -> Vector:
    errors: Vector = np.sqrt(np.mean(residuals**2, axis=0))
    return errors


def _system(part: LocalProblem, kernel: Kernel, lambda2: float) -> tuple[Matrix, Matrix]:
    """The Gram matrix of the labeled bags and the extra observations, and the latter's rows."""
    count = len(part.labels)
    if part.operator is None or not lambda2:
        labeled = part.embeddings[:count]
        return kernel_matrix(kernel, labeled, labeled), np.zeros((0, len(part.embeddings)))
    gram = kernel_matrix(kernel, part.embeddings, part.embeddings)
    extra = np.sqrt(count * lambda2) * part.operator
    mixed = extra @ gram
    top, side = gram[:count, :count], mixed[:, :count]
    return np.block([[top, side.T], [side, mixed @ extra.T]]), extra
