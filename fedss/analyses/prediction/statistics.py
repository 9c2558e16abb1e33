"""What a prediction asks of the sites."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedss.analyses.prediction.problem import Problem
from fedss.arrays import Matrix, Vector
from fedss.formulas import building
from fedss.formulas.building import Expression
from fedss.queries import format1
from fedss.queries.statistics import Products, Statistic

LINKS: dict[str, Callable[[Matrix], Matrix]] = {
    "identity": lambda score: score,
    "logistic": lambda score: 0.5 + 0.5 * np.tanh(score / 2),
    "log": lambda score: np.exp(score.clip(-200, 200)),
}


@dataclass(frozen=True)
class Models:
    """prediction = link(intercept + coefficients · features), for each row of `coefficients`."""

    link: str
    intercepts: Vector
    coefficients: Matrix  # with no columns, the models are constants

    def predicted(self) -> Expression:
        return format1.predicted(self.link, self.intercepts, self.coefficients)


def count(problem: Problem) -> Statistic:
    return Products(1 + 0 * problem.y)


def tallies(problem: Problem) -> Statistic:
    return Products(1 + 0 * problem.y, format1.tallies(problem.terms.columns, problem.places))


def numbers(problem: Problem, centre: Vector, weight: Vector, squared: bool = False) -> Statistic:
    return Products(1 + 0 * problem.y, format1.numbers(problem.places, centre, weight, squared))


def moment(
    problem: Problem,
    model: Models,
    powers: tuple[int, int],
    centre: float = 0,
    edges: tuple[float, ...] = (),
) -> Statistic:
    """(y − prediction)^a × (prediction − centre)^b, in the bin of `edges` that holds prediction."""
    return format1.moment(problem.y, model.predicted(), powers, centre, edges)


def residuals(problem: Problem, models: Models, reach: float = 0) -> Statistic:
    """m × d(c). At c = 0 that is the thesis's summary statistic (Wang 2021, equation 3.1)."""
    phi = building.features(models.coefficients.shape[1])
    return Products(format1.residual(problem.y, models.predicted(), models.link, phi, reach), phi)


def even_weights(link: str, prediction: Matrix, norms: Matrix, reach: float) -> Matrix:
    """Weights that shorten a row whose vector may be long, whatever its outcome turns out to be.

    Clipping shortens the surprising outcomes alone, and so would bias such rows' predictions.
    """
    largest = np.sqrt(prediction) if link == "log" else np.maximum(prediction, 1 - prediction)
    weights: Matrix = reach / np.maximum(norms * largest, reach)
    return weights
