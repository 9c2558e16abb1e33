from fedss.pairwise.checks import ConvergenceError as ConvergenceError
from fedss.pairwise.command import fit as fit
from fedss.pairwise.command import rank as rank
from fedss.pairwise.estimator import BilinearSimilarity as BilinearSimilarity
from fedss.pairwise.estimator import KroneckerRidge as KroneckerRidge
from fedss.pairwise.estimator import ScoreRanker as ScoreRanker
from fedss.pairwise.measures import concordance_index as concordance_index
from fedss.pairwise.validation import Validation as Validation
