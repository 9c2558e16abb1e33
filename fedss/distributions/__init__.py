"""Distribution regression: predict one number from a bag of points."""

from typing import TYPE_CHECKING, Any

from fedss.distributions.embeddings import embedding_gram
from fedss.distributions.penalties import schedule

if TYPE_CHECKING:
    from fedss.distributions.estimator import DistributionRidge

__all__ = ["DistributionRidge", "embedding_gram", "schedule"]


def __getattr__(name: str) -> Any:
    # The estimator imports scikit-learn, which would cost every command a second.
    if name != "DistributionRidge":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from fedss.distributions.estimator import DistributionRidge

    return DistributionRidge
