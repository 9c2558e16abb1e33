"""Regression and questionnaire design for grouped, right-censored counts."""

from fedss.lazy import lazy_names

# Named, not imported: the commands do not pay for scikit-learn.
_EXPORTS = {
    "GroupedCountRegressor": ".estimator",
    "fit": ".fitting",
    "design": ".designing",
}

__all__ = list(_EXPORTS)
__getattr__ = lazy_names(__name__, _EXPORTS)
