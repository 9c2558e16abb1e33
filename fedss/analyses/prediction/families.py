"""What each link implies for a row, given its score: the aggregator's side of `Residuals`."""

import numpy as np

from fedss.analyses.prediction.statistics import LINKS
from fedss.arrays import Matrix, Vector


def slopes(link: str, scores: Vector) -> Vector:
    """How fast a row's term in d falls as its score rises. Its variance is in proportion."""
    mean = LINKS[link](scores)
    if link == "logistic":
        return mean * (1 - mean) + 1e-4
    return np.sqrt(mean) if link == "log" else np.ones(len(scores))


def expected_terms(link: str, asked: Matrix, true: Matrix) -> Matrix:
    """A row's mean term in d at the `asked` scores, were the `true` ones right."""
    gap = LINKS[link](true) - LINKS[link](asked)
    return gap / np.sqrt(LINKS[link](asked)) if link == "log" else gap


def dispersion_of(link: str, variance: float, scores: Vector, weights: Vector) -> float:
    """The variance of a row's term over its slope, from the mean squared residual."""
    if link == "log":  # a row's variance is taken to grow as its mean to the power 1.5
        return variance / float(weights @ LINKS[link](scores) ** 1.5)
    return variance if link == "identity" else 1.0
