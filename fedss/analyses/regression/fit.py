"""What the engine finds, before it is put into words."""

from dataclasses import dataclass

import numpy as np

from fedss.analyses.regression.census import Census
from fedss.arrays import Matrix, Vector

COLLINEAR = "It cannot be told from other terms, or nobody has it. Drop a term, or merge levels."
SEPARATED = (
    "It has no finite estimate: the outcome is the same for all in some group. Merge levels, or "
    "drop the term."
)
TOO_FEW = "Too few people stand behind it to be shown. Merge levels, or drop the term."
TOO_NOISY = (
    "The noise hides it: too few people or events bear on it alone. It may be a rare level, "
    "collinear or separated. Merge levels, drop terms, or give the question more of the budget."
)
TOO_SMALL = "The study has too few people for so many terms at this budget."
UNSETTLED = (
    "The fit did not settle through the noise. Drop terms, or give the question more of the budget."
)
NO_ROUNDS = "The fit needed more rounds than the study had left for it."


@dataclass(frozen=True, eq=False)
class Fit:
    """θ and its covariance are in the frame's coordinates; `Frame.to_reported` leaves them."""

    census: Census
    theta: Vector
    covariance: Matrix  # over sampling, noise and clipping
    sampling: Matrix  # what it would be with no noise
    curvature: Matrix
    reasons: tuple[str, ...]  # for each reported parameter: why it has no estimate, or ""


def no_fit(census: Census, size: int, reason: str) -> Fit:
    nothing = np.zeros((size, size))
    return Fit(census, np.zeros(size), nothing, nothing, nothing, (reason,) * size)
