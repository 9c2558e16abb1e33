"""Predict a value for a pair of objects, or rank objects from comparisons."""

from fedss.lazy import lazy_names

__getattr__, __dir__ = lazy_names(__name__, __file__)  # listed in __init__.pyi
