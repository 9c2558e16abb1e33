"""Regression of a questionnaire's answers. docs/survey-regression.md has the method."""
