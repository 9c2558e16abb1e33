"""`make bench`: the whole speed table. Name benchmarks to run only those."""

import sys
from importlib import import_module

from benchmarks.measure import print_table

SPEED = (
    "flower",
    "core",
    "peers",
    "plans",
    "sites",
    "tables",
    "counts",
    "pairwise",
    "distributions",
    "pooled",
    "pools",
)

print_table(
    row for name in sys.argv[1:] or SPEED for row in import_module(f"benchmarks.{name}").rows()
)
