"""How a table is laid out so that it fits a sheet of A4. Sizes are in characters and lines."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fedss.reports.blocks import Table

LINE = 105  # characters across the page, in the smaller type of a crowded table
LINES = 54  # of the longest table that a page can hold, with a caption and a short legend
NAME, GAP = 24, 2  # the width at which a row's name or a heading wraps; and between columns
LONGEST_GROUP = 12  # rows that are kept on one page


def pieces(cell: str) -> list[str]:
    """What should stay on one line: a figure, or a bracket. Anything longer breaks at spaces."""
    parts = re.split(r" (?=[(\[])", cell)
    return [piece for part in parts for piece in (part.split() if len(part) > NAME else [part])]


def panels(table: Table) -> list[Table]:
    """Tables side by side would not fit, so further columns follow below, with the rows' names."""
    header, rows = (
        table.header,
        [[*row, *[""] * (len(table.header) - len(row))] for row in table.rows],
    )
    chosen, room = list[list[int]](), 0
    for at in range(1, len(header)):
        unbroken = [*header[at].split(), *(piece for row in rows for piece in pieces(row[at]))]
        width = max(map(len, unbroken), default=0) + GAP
        if width > room:
            chosen, room = [*chosen, [0]], LINE - NAME
        chosen[-1].append(at)
        room -= width
    return [
        replace(
            table, header=[header[at] for at in own], rows=[[r[at] for at in own] for r in rows]
        )
        for own in chosen or [[0]]
    ]


def crowded(table: Table) -> bool:
    """Whether some cells would wrap."""
    widths = [max(map(len, column), default=0) for column in zip(*table.rows, strict=True)]
    return sum(widths) + GAP * len(widths) > 0.9 * LINE


def fits(table: Table) -> bool:
    """A longer table starts where it stands, for it will break in any case."""
    return len(table.rows) <= LINES


def groups(table: Table) -> list[list[Sequence[str]]]:
    """A row stays with the indented ones under it. A table without any is one group, if it fits."""
    if fits(table) and not any(row[0].startswith(" ") for row in table.rows):
        return [list(table.rows)]
    found = list[list[Sequence[str]]]()
    for row in table.rows:
        if not found or not row[0].startswith(" ") or len(found[-1]) >= LONGEST_GROUP:
            found.append([])
        found[-1].append(row)
    return found
