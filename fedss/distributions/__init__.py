"""Distribution regression: predict one number from a bag of points."""

from fedss.lazy import lazy_names

__getattr__, __dir__ = lazy_names(__name__, __file__)  # listed in __init__.pyi
