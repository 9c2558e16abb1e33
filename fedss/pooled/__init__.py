"""Baselines on pooled rows: what a study is compared with."""

from fedss.lazy import lazy_names

__getattr__, __dir__ = lazy_names(__name__, __file__)  # listed in __init__.pyi
