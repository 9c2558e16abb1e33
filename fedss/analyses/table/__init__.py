"""Table 1: counts, shares, means and quantiles, for everyone and by group. See docs/table.md."""

from fedss.analyses.table.analysis import Table, prepare
from fedss.analyses.table.profiles import Profile, profiles

__all__ = ["Profile", "Table", "prepare", "profiles"]
