"""Distribution regression: predict one number from a bag of points."""

from typing import TYPE_CHECKING

from fedss.distributions.embeddings import embedding_gram
from fedss.distributions.penalties import schedule
from fedss.lazy import lazy_names

if TYPE_CHECKING:
    from fedss.distributions.estimator import DistributionRidge

__all__ = ["DistributionRidge", "embedding_gram", "schedule"]

# The estimator imports scikit-learn, which would cost every command a second.
__getattr__ = lazy_names(__name__, {"DistributionRidge": ".estimator"})
