"""Kaplan-Meier curves and cumulative incidence. docs/survival.md has the method."""

from fedss.analyses.survival.analysis import Survival as prepare

__all__ = ["prepare"]
