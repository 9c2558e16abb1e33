"""Regression, with intervals that allow for sampling, noise and clipping together."""

from fedss.analyses.regression.analysis import prepare
from fedss.analyses.regression.predicting import prediction, predictor

__all__ = ["prediction", "predictor", "prepare"]
