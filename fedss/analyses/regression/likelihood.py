"""What the engine needs of a model. A family is a subclass, and knows nothing of noise or clipping.

θ holds the formula's coefficients, for a centred and scaled design row, and then the `extras`.
The engine multiplies by sampling weights, adds up each person's rows, and clips.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression
from fedss.formulas.design import Formula


class Extra(NamedTuple):
    """A parameter that is not one of the formula's coefficients."""

    term: str
    part: str = ""  # "zero", "alpha" or "threshold". With none it is a nuisance, and has no row.
    level: float = 0.0  # how it moves to stand for 1 more in the linear predictor of every row


class SingleIndex(NamedTuple):
    """A row's score is residual × row, and its curvature slope × row ⊗ row. It is the fastest."""

    residual: Expression
    slope: Expression
    row: Expression  # as wide as θ


class Derivatives(NamedTuple):
    """A row's score, and its curvature as Σ slope × left ⊗ right, which must be symmetric."""

    score: Expression  # as wide as θ, like each left and right
    curvature: Sequence[tuple[Expression, Expression, Expression]]


@dataclass(frozen=True, eq=False)
class Reference:
    """Rows that resemble the sites', from public rows and noised histograms. They are a guess."""

    values: Matrix  # in the study's columns. Only those that the formula reads are filled in.
    x: Matrix  # their design rows, centred and scaled
    offset: Vector
    event_share: float  # among the sites' rows; NaN where the model has no `event`

    @property
    def log_exposure(self) -> float:
        """The logarithm of the mean of exp(offset)."""
        return float(np.logaddexp.reduce(self.offset) - np.log(len(self.offset)))


class Likelihood(ABC):
    family: str  # as in --family
    title: str  # "logistic regression"
    ratio: str = ""  # what the exponential of a coefficient is, if anything: "odds ratio"
    extras: Sequence[Extra] = ()
    # 1 or 0 for each row. Their total is reported, and gives `event_share`.
    event: Expression | None = None
    event_name: str = ""  # the outcome's level that is the event
    # The residual of one event, 1 for a discrete outcome. No bound is set so low as to clip that.
    jump: float = 1.0
    # Whether the curvature is the same at every θ, so that no step need be damped.
    quadratic: bool = False
    # Without noise: the last step in the linear predictor, which standard errors are off by.
    tolerance: float = 4e-5

    def __init__(self, formula: Formula, observed: Expression) -> None:
        """`observed` is any one number that is missing where a row's outcome cannot be used."""
        self.formula, self.observed = formula, observed

    @abstractmethod
    def start(self, reference: Reference) -> Vector:
        """The first θ, as a rule with no effect of any column."""

    @abstractmethod
    def guess(self, theta: Vector, reference: Reference) -> Matrix:
        """The mean curvature of the reference rows. It must be positive definite where their
        design is, and smooth in θ: it says how a measured curvature changes with a step."""

    @abstractmethod
    def derivatives(self, theta: Vector, x: Expression) -> SingleIndex | Derivatives:
        """Of a row's log-likelihood, with the offset; the curvature is minus the second. `x` is the
        centred and scaled design row. The score must be missing wherever `observed` is."""

    def completed(self, theta: Vector, curvature: Matrix) -> Matrix:
        """A measured total, with any part that the rows do not send."""
        return curvature

    def cells(self, probes: Matrix) -> Matrix:
        """The rows, as wide as θ, along which no step may go far. `probes` are the formula's cells,
        the typical row first, with zeros for the extras."""
        return probes

    def unclipped(self, theta: Vector, reference: Reference) -> float:
        """A residual that no bound may clip, though too few people have it to be seen."""
        return self.jump

    def overdispersion(self) -> Vector | float:
        """How many times as widely each parameter's score varies as its curvature implies, where
        that differs between the parts of a model."""
        return 1.0

    def held(self, probes: Matrix, moments: Matrix) -> Matrix:
        """The scores, for a usual residual, that the clipping ball must hold."""
        return probes

    def unit(self, reference: Reference) -> float:
        """A large change in the linear predictor."""
        return 1.0

    def largest_residual(self, reference: Reference) -> float:
        """By the outcome's declared range. The larger it is, the heavier a tail is allowed for."""
        return 1.0

    def overdue(self, theta: Vector, reference: Reference, sizes: Vector) -> Vector | None:
        """The share of rows that were expected to have more events than each size, if the model
        foretells that better than the reference rows' own outcomes do."""
        return None

    def far_residuals(
        self, theta: Vector, far: Matrix, reference: Reference, dispersion: float
    ) -> Vector:
        """How far the model may be off for rows far out in a predictor."""
        return np.zeros(len(far))

    def unscaling(self, scaling: Matrix, shift: Vector) -> Matrix:
        """From θ to the reported parameters. With β the coefficients in θ, those of the columns in
        their own units are `scaling` β, which leaves `shift` · β over in each linear predictor."""
        size = len(shift)
        matrix = np.eye(size + len(self.extras))
        matrix[:size, :size] = scaling
        levels = [float(not one.factors) for one in self.formula.products]
        matrix[:, :size] += np.outer([*levels, *(extra.level for extra in self.extras)], shift)
        return matrix

    def mean(self, eta: Expression) -> Expression | None:
        """What `predict` gives for a linear predictor with its offset; None if it does not."""
        return None
