"""The linear, logistic and Poisson families, each with its canonical link."""

import math
from abc import abstractmethod

import numpy as np

from fedss.analyses.regression.likelihood import Likelihood, Reference, SingleIndex
from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.formulas import values
from fedss.formulas.building import ONE, Expression, apply, columns, evaluate, logistic
from fedss.formulas.design import Formula
from fedss.formulas.values import Value

MAX_ETA = 30  # a guess of the curvature goes no further, so that it neither overflows nor vanishes

UNDECLARED = 2  # private outcomes may lie this many times as far out as the public ones
# A range may be declared far too wide. Outcomes are taken to end this many times as far out as 1 in
# 200 of them; or further, by the square of how far those lie beyond 1 in 6.
LEAST_HEADROOM = 4
LOW_RATE_LENGTH = 1.4  # of a usual row's


class Glm(Likelihood):
    def __init__(self, formula: Formula, observed: Expression) -> None:
        super().__init__(formula, observed)
        if len(levels := formula.outcomes[0].kind.levels) == 2:
            self.event_name = values.event_order(levels)[1]

    @abstractmethod
    def mean(self, eta: Expression) -> Expression: ...

    @abstractmethod
    def slope(self, mean: Expression) -> Expression:
        """The derivative of the mean."""

    @abstractmethod
    def slopes(self, eta: Vector) -> Vector:
        """The same, for rows at hand."""

    @abstractmethod
    def level(self, reference: Reference) -> float:
        """The intercept of a model with no other term."""

    def start(self, reference: Reference) -> Vector:
        level = np.full(len(reference.x), self.level(reference))
        if self.formula.has_intercept:
            return np.asarray(level[0] * np.eye(reference.x.shape[1])[0])
        return np.asarray(np.linalg.lstsq(reference.x, level, rcond=1e-3)[0], float)

    def guess(self, theta: Vector, reference: Reference) -> Matrix:
        slopes = self.slopes((reference.x @ theta + reference.offset).clip(-MAX_ETA, MAX_ETA))
        return np.asarray((reference.x.T * slopes) @ reference.x / len(slopes))

    def derivatives(self, theta: Vector, x: Expression) -> SingleIndex:
        offset = self.formula.offset
        mean = self.mean(x @ theta + offset if offset else x @ theta)
        return SingleIndex(self.observed - mean, self.slope(mean), x)

    def largest_residual(self, reference: Reference) -> float:
        kind = self.formula.outcomes[0].kind
        if self.event:
            return 1.0
        ends = np.array([kind.low, kind.high]) if not kind.levels else self.outcomes(reference)
        outcomes = self.outcomes(reference)
        largest = float(np.abs(ends - outcomes.mean()).max()) * (1 if kind.declared else UNDECLARED)
        usual, rare = np.quantile(np.abs(outcomes - outcomes.mean()), [0.84, 0.995])
        if not 0 < usual < rare:
            return largest
        return min(largest, float(rare * max((rare / usual) ** 2, LEAST_HEADROOM)))

    def far_residuals(
        self, theta: Vector, far: Matrix, reference: Reference, dispersion: float
    ) -> Vector:
        """The more of the outcome a model leaves unexplained, the more of its rise is doubted."""
        usual, rare = (x @ theta + reference.offset.mean() for x in (reference.x, far))
        means = self.means(usual)
        unexplained = dispersion * self.slopes(usual.clip(-MAX_ETA, MAX_ETA)).mean()
        doubted = unexplained / (unexplained + means.var())
        return np.asarray(doubted * (self.means(rare) - means.mean()))

    def means(self, eta: Vector) -> Vector:
        held = eta if self.quadratic else eta.clip(-MAX_ETA, MAX_ETA)
        return evaluate([self.mean(columns(0))], held[:, None])[0][:, 0] if len(eta) else eta

    def outcomes(self, reference: Reference) -> Vector:
        found = evaluate([self.observed], reference.values)[0][:, 0]
        return np.nan_to_num(found, nan=np.nanmin(np.append(found, np.inf)).clip(max=1e30))


class Linear(Glm):
    family, title, jump, quadratic = "linear", "linear regression", 0.0, True

    def __init__(self, formula: Formula) -> None:
        super().__init__(formula, _number(formula.outcomes[0], self.family).expression)

    def mean(self, eta: Expression) -> Expression:
        return eta

    def slope(self, mean: Expression) -> Expression:
        return ONE

    def slopes(self, eta: Vector) -> Vector:
        return np.ones(len(eta))

    def level(self, reference: Reference) -> float:
        return float((self.outcomes(reference) - reference.offset).mean())

    def unit(self, reference: Reference) -> float:
        kind = self.formula.outcomes[0].kind
        spread = float((self.outcomes(reference) - reference.offset).std())
        return spread or (kind.high - kind.low if 0 < kind.high - kind.low < math.inf else 1.0)


class Logistic(Glm):
    family, title, ratio = "logistic", "logistic regression", "odds ratio"
    event_name = "1"  # unless the outcome has levels

    def __init__(self, formula: Formula) -> None:
        self.event = binary(formula.outcomes[0])
        if self.event is None:
            raise InputError(
                f'A logistic regression needs an outcome with two values, and "{formula.outcome}" '
                'may have more. Write a condition before the ~, as in "stay > 7 ~ age".'
            )
        super().__init__(formula, self.event)

    def mean(self, eta: Expression) -> Expression:
        return logistic(eta)

    def slope(self, mean: Expression) -> Expression:
        return mean * (1 - mean)

    def slopes(self, eta: Vector) -> Vector:
        return np.asarray(0.25 / np.cosh(eta / 2) ** 2)

    def level(self, reference: Reference) -> float:
        share = reference.event_share
        return math.log(share / (1 - share)) - float(reference.offset.mean())


class Poisson(Glm):
    family, title, ratio = "poisson", "Poisson regression", "rate ratio"

    def __init__(self, formula: Formula) -> None:
        count = _number(formula.outcomes[0], self.family).expression
        event = count if len(formula.outcomes[0].kind.levels) == 2 else None
        super().__init__(formula, count.only_if(count >= 0))
        self.event = event
        self.ratio = "risk ratio" if event and not formula.offset else self.ratio

    def mean(self, eta: Expression) -> Expression:
        return apply("exp", eta)

    def slope(self, mean: Expression) -> Expression:
        return mean

    def slopes(self, eta: Vector) -> Vector:
        return np.exp(eta)

    def unclipped(self, theta: Vector, reference: Reference) -> float:
        """The curvature hardly weighs a group with a low rate, whose rows are then the longest."""
        return LOW_RATE_LENGTH

    def level(self, reference: Reference) -> float:
        outcomes = self.outcomes(reference)
        mean = reference.event_share if self.event else max(outcomes.mean(), 1 / len(outcomes))
        return math.log(mean) - reference.log_exposure


def binary(outcome: Value) -> Expression | None:
    """1 for the event, if the outcome has two values."""
    kind, value = outcome.kind, outcome.expression
    if not kind.levels and (kind.low, kind.high) == (0, 1):
        return value.only_if((value >= 0) & (value <= 1))
    return values.event_coded(outcome) if len(kind.levels) == 2 else None


def _number(outcome: Value, family: str) -> Value:
    if len(outcome.kind.levels) == 2:
        return Value(values.event_coded(outcome), outcome.kind)
    try:
        return values.number(outcome)
    except InputError:
        raise InputError(
            f'--family {family} needs a number, and "{outcome.kind.name}" has '
            f"{len(outcome.kind.levels)} levels. Write a condition before the ~, as in "
            f"\"{outcome.kind.name} == '{outcome.kind.levels[-1]}' ~ ...\"."
        ) from None
