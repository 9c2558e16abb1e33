from fedss.pairwise.bilinear import BilinearSimilarity as BilinearSimilarity
from fedss.pairwise.checks import ConvergenceError as ConvergenceError
from fedss.pairwise.command import fit as fit
from fedss.pairwise.estimator import KroneckerRidge as KroneckerRidge
from fedss.pairwise.measures import concordance_index as concordance_index
from fedss.pairwise.ranking import ScoreRanker as ScoreRanker
from fedss.pairwise.validation import Validation as Validation
