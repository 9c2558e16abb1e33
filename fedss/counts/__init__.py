"""Regression and questionnaire design for grouped, right-censored counts."""

from importlib import import_module
from typing import Any

# Named, not imported: the commands do not pay for scikit-learn.
_EXPORTS = {
    "GroupedCountRegressor": "estimator",
    "fit": "fitting",
    "design": "designing",
}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'fedss.counts' has no attribute {name!r}")
    return getattr(import_module(f"fedss.counts.{_EXPORTS[name]}"), name)
