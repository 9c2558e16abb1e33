"""Federated summary statistics. Each command is also a function here, such as `fedss.predict`.

The modules are `fedss.counts`, `fedss.pairwise`, `fedss.distributions` and `fedss.pooled`.
"""

from fedss.lazy import lazy_names

__getattr__, __dir__ = lazy_names(__name__, __file__)  # listed in __init__.pyi
