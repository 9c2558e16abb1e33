"""Prediction: one sparse kernel model, soft-thresholded from sums on public features."""

from fedss.analyses.prediction.analysis import predictor, prepare

__all__ = ["predictor", "prepare"]
