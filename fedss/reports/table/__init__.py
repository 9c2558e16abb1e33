"""A table's section; and Table 1 beside the public rows, for another question's section."""

from fedss.reports.table.drift import part_blocks
from fedss.reports.table.methods import part_methods
from fedss.reports.table.section import blocks

__all__ = ["blocks", "part_blocks", "part_methods"]
