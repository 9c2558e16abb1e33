"""Tables in plain text."""

from collections.abc import Sequence

WIDEST = 60  # a longer cell shifts the rest of its own row, and not that of every row


def aligned(rows: Sequence[Sequence[str]], sides: str = "<>", indent: str = "  ") -> list[str]:
    """A line for each row, with the columns two spaces apart. A row may stop short.

    `sides` has "<" (left) or ">" (right) for each column, and its last serves the rest.

    >>> aligned([["term", "estimate"], ["age", "0.25"]], indent="")
    ['term  estimate', 'age       0.25']
    """
    count = max(map(len, rows), default=0)
    widths = [min(max(len(row[j]) for row in rows if j < len(row)), WIDEST) for j in range(count)]
    layout = [
        f"{side}{size}" for side, size in zip(sides + sides[-1] * count, widths, strict=False)
    ]
    return [(indent + "  ".join(map(format, row, layout))).rstrip() for row in rows]
