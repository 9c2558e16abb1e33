"""What to tell a user about a cell that cannot be read. Each line of a map works when pasted.

An answer is never met with advice to call it missing: that would lose it, and bias the rest.
"""

import math
import re
from collections.abc import Sequence

from fedss.tables.codes import is_code
from fedss.tables.filemap import LEVEL, NUMBER, FileMap, advice, line
from fedss.tables.order import in_order
from fedss.tables.spelling import folded, is_numeral, nearest, trimmed

_DATE = re.compile(
    r"\d+[-/. ][a-z]{3}$|\d+[-/. ][a-z]{3}[-/. ]\d|[a-z]{3}[-/]\d|\d+[-/.]\d+[-/.]\d+"
)
_MONTH = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\d[-/.]\d+[-/.]\d")
_AMOUNT = r"[-+]?\d(?:[\d.,' \u00a0\u202f]*\d)?"
_SIGN = r"[%％‰°$€£¥₹]"
_UNIT = re.compile(
    rf"-?([A-Z]{{0,2}}{_SIGN}|[A-Z]{{3}})\s*{_AMOUNT}"
    rf"|{_AMOUNT}\s*((?:[^\W\d]|{_SIGN}|/(?!\d+$))\S*(?: [^\s\d]+)?)"
)
_LIMIT = re.compile(r"(?:(<=?|≤)|>=?|≥) ?(\d+(?:[.,]\d{1,2})?)")
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(?:(?:-|to) ?(\d+(?:\.\d+)?)|\+|or (?:more|older))")
_ZERO = re.compile(r"none|never|nil|zero|no")
# These only choose the advice. No word decides how a cell is read.
_NO_ANSWER = re.compile(
    r"\W*|#.*|n\W?[adk]\W?|unk|dk|(missing|refus|declin|unknown|prefer not|(don'?t|do not) know).*"
    r"|no (answer|response|data)|not (applicable|known|asked|answered|recorded|stated|available)"
)
# Between the usual units of mass, length, time and concentration.
_FACTORS = [10.0**power for power in (1, 2, 3, 6)] + [
    2.20462,
    2.54,
    7,
    12,
    18.016,
    60,
    88.42,
    365.25,
]


def for_no_value(file_map: FileMap, name: str, cells: Sequence[str | float]) -> str:
    codes = [
        *file_map.column(name).missing,
        *(trimmed(c) if isinstance(c, str) else c for c in cells),
    ]
    return f"If it means no value, {advice('missing', codes, name)}."


def for_text_among_numbers(file_map: FileMap, name: str, cells: Sequence[str]) -> str:
    """`cells` are the column's different cells that are no numbers. The first is the one named."""
    first = folded(cells[0])
    if _DATE.match(first) and _MONTH.search(first):
        return "A spreadsheet may have turned the value into a date. Put the number back."
    if _stand_in(first) is not None:
        numbers = {trimmed(c): n for c in cells[:20] if (n := _stand_in(folded(c))) is not None}
        pairs = dict(file_map.column(name).levels) | numbers
        return (
            "Agree with the coordinator on a number for such answers, or on declaring the column's "
            f"levels. With the agreed numbers, {advice('levels', pairs, name)}."
        )
    if (unit := _UNIT.fullmatch(trimmed(cells[0]))) and not file_map.column(name).unit:
        return f"If the column is in this unit, {advice('unit', unit[1] or unit[2], name)}."
    cure = "Write the number alone, or delete the row if it is not data."
    if _NO_ANSWER.fullmatch(first):
        return f"{cure} {for_no_value(file_map, name, cells[:1])}"
    blank = dict(file_map.column(name).levels) | {trimmed(cells[0]): NUMBER}
    cure += f" If it is an answer, {advice('levels', blank, name)}, with an agreed number."
    # Beside an answer such as 6-9, a word is most likely one too.
    answers = any(re.search(r"\d", cell) for cell in cells)
    return cure if answers else f"{cure} {for_no_value(file_map, name, cells[:1])}"


def for_unknown_levels(
    file_map: FileMap, name: str, cells: Sequence[str], absent: Sequence[str], levels: Sequence[str]
) -> str:
    """`absent` are those of the study's `levels` that the file lacks."""
    codes = [cell for cell in cells if is_code(cell) or _NO_ANSWER.fullmatch(folded(cell))]
    answers = [cell for cell in cells if cell not in codes]
    cures = []
    if answers:
        cures.append(
            "If it is an answer that the study lacks, ask the coordinator to add the level."
        )
    if meant := _pairs(answers, absent, levels):
        pairs = dict(file_map.column(name).levels) | meant
        cures.append(
            f"If it is another spelling, correct the cells, or {advice('levels', pairs, name)}, "
            "after checking that each leads to the level that it means."
        )
    elif answers:
        blank = dict(file_map.column(name).levels) | dict.fromkeys(answers, LEVEL)
        cures.append(
            f"If it is another spelling, correct the cells, or {advice('levels', blank, name)}, "
            f"with the study's level, in double quotes, for each {LEVEL}."
        )
    return " ".join(cures + ([for_no_value(file_map, name, codes)] if codes else []))


def for_other_unit(file_map: FileMap, name: str, ratio: float) -> str:
    """`ratio` is the study's typical value over the file's."""
    factors = [*_FACTORS, *(1 / factor for factor in _FACTORS)]
    if 0 < ratio < math.inf:
        best = min(factors, key=lambda factor: abs(math.log(factor / ratio)))
        if abs(math.log(best / ratio)) < math.log(1.5):
            factor = float(f"{best * file_map.column(name).factor:.6g}")
            return f"If the unit differs, check this factor, and {advice('factor', factor, name)}."
    return f"If the unit differs, {advice('factor', NUMBER, name)}, with what to multiply by."


def for_real_values(name: str) -> str:
    return f"If the values are right, put {line('confirmed', True, name)} in the map."


def _stand_in(text: str) -> float | None:
    """The customary number for an answer such as <10, 6-9 or never."""
    if limit := _LIMIT.fullmatch(text):
        return float(limit[2].replace(",", ".")) / (2 if limit[1] else 1)
    if span := _SPAN.fullmatch(text):
        return (float(span[1]) + float(span[2] or span[1])) / 2
    return 0.0 if _ZERO.fullmatch(text) else None


def _pairs(cells: Sequence[str], absent: Sequence[str], levels: Sequence[str]) -> dict[str, str]:
    """Near spellings and initials; then the one level left over, or a file's own codes in order."""
    pairs = {}
    for cell in (cell for cell in cells if not re.search(r"\d", cell)):
        key = folded(cell)
        short = [own for own in absent if folded(own).startswith(key) or folded(own) == key[:1]]
        if level := short[0] if len(short) == 1 else nearest(cell, absent or levels):
            pairs[cell] = level
    rest = in_order(cell for cell in cells if cell not in pairs)
    free = [level for level in absent if level not in pairs.values()]
    # The alphabet says nothing of meaning: it would take "man" for "female".
    own_codes = all(map(is_numeral, rest)) and len(rest) <= len(free) == len(levels)
    fits = own_codes or len(rest) == len(free) == 1
    return pairs | (dict(zip(rest, free, strict=False)) if fits else {})
