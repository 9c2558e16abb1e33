"""Baselines on pooled rows: what a study is compared with."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedss.pooled.estimators import EmpiricalFeatureLasso, PooledRidge, SummaryLinear

__all__ = ["EmpiricalFeatureLasso", "PooledRidge", "SummaryLinear"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("fedss.pooled.estimators"), name)  # scikit-learn is slow to load
