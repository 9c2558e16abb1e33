"""Validation: a given model or score, judged on the sites' rows. See docs/validation.md."""

from fedss.analyses.validation.analysis import prepare

__all__ = ["prepare"]
