"""Predict a value for a pair of objects, or rank objects from comparisons."""

from fedss.pairwise.bilinear import BilinearSimilarity
from fedss.pairwise.checks import ConvergenceError
from fedss.pairwise.estimator import KroneckerRidge
from fedss.pairwise.measures import concordance_index
from fedss.pairwise.ranking import ScoreRanker
from fedss.pairwise.validation import Validation

__all__ = [
    "BilinearSimilarity",
    "ConvergenceError",
    "KroneckerRidge",
    "ScoreRanker",
    "Validation",
    "concordance_index",
]
