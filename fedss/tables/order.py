"""The one order of levels that nobody declared. Its first level is the reference."""

import re
from collections.abc import Iterable

from fedss.tables.spelling import folded

# "<20" comes before "20" and "20-50", and ">50" after "50".
_SIDES = {"<": -2, "<=": -1, "=<": -1, "≤": -1, None: 0, ">=": 1, "=>": 1, "≥": 1, ">": 2}
_PIECE = re.compile(
    r"(?:(?P<side>[<>]=?|=[<>]|[≤≥]) ?)?(?P<minus>(?<![\w%)])-)?[$€£]?"
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?)"
    r"|(?P<plain>(?:\d+(?:[.,]\d+)?|(?<!\w)\.\d+)(?:e[-+]\d+)?|\binf\b(?=[;)\]])))"
    r"|(?P<word>[^\W\d_]+)"
)
_INTERVAL = re.compile(r"[(\[][^,]+,[^,]+[)\]]")

Piece = tuple[bool, float, int, str]


def in_order(levels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(levels, key=level_order))


def level_order(level: str) -> tuple[list[Piece], str]:
    """A key to sort by: numbers by value, then words by the alphabet, whatever the rows' order."""
    text = folded(level)
    if _INTERVAL.fullmatch(text):  # its comma is part of neither number
        text = text.replace(",", ";")
    return [_piece(found) for found in _PIECE.finditer(text)], level


def _piece(found: re.Match[str]) -> Piece:
    if found["word"]:
        return True, 0.0, 0, found["word"]
    digits = (found["grouped"] or "").replace(",", "") or found["plain"].replace(",", ".")
    return False, float(digits) * (-1 if found["minus"] else 1), _SIDES[found["side"]], ""
