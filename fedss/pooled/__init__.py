"""Baselines on pooled rows: what a study is compared with."""

from typing import TYPE_CHECKING

from fedss.lazy import lazy_names

if TYPE_CHECKING:
    from fedss.pooled.estimators import EmpiricalFeatureLasso, PooledRidge, SummaryLinear

__all__ = ["EmpiricalFeatureLasso", "PooledRidge", "SummaryLinear"]

# scikit-learn is slow to load.
__getattr__ = lazy_names(__name__, dict.fromkeys(__all__, ".estimators"))
