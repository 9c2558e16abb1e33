"""Read one answer, as a questionnaire words it, into a range of counts."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fedss.counts.places import BadValue
from fedss.errors import InputError

MAX_COUNT = 10**9
DATE_CURE = (
    'A spreadsheet may have turned a range such as "1-2" into a date. '
    "Export the column as text from its source."
)
MISSING_CURE = (
    "If it stands for a missing answer, empty those cells, or list it under `missing` in a map "
    "file (--map)."
)

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_WORDS = {word: str(value) for value, word in enumerate(_NUMBERS.split())} | {
    "never": "0",
    "none": "0",
    "once": "1",
    "twice": "2",
}
_SYMBOLS = str.maketrans({"≥": ">=", "≤": "<="} | dict.fromkeys("‐‑‒–—−", "-"))
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mär|mrz|mai|okt|dez)[a-z]*\.?"
_DATE = re.compile(
    rf"\d+[-/. ]+{_MONTH}([-/ ]\d+)?|{_MONTH}[-/ ]+\d+|\d+[-/.]\d+[-/.]\d+.*|\d+/\d+"
)
_PERIOD = re.compile(r"(?: (?:a|an|per|each|every) | ?/ ?)([a-z]+)$")
_GUARD = re.compile(r"""^'|^="(.*)"$""")  # what keeps a spreadsheet from seeing a date
_BULLET = re.compile(r"(?:\(?(?:\d\d?|[A-Za-z])\)|(?:\d\d?|[A-Za-z])[.:]) +")
_GLOSS = re.compile(r"([^()]+) \(([^()]+)\)")
# As pandas' cut and R's write them: "(0, 2]", "[1,3)", "(39.5, inf]", "(1e+03,2e+03]".
_END = r"[-+]?(?:inf|\d+(?:\.\d*)?(?:e[-+]?\d\d?)?)"
_INTERVAL = re.compile(rf"([(\[]) ?({_END}) ?, ?({_END}) ?([)\]])")
# What is counted: a plural, or any word after "1". Words that change the number are not units.
_NOT_UNITS = r"(?!(?:or|to|and|plus|less|more|max|min|k|hundreds?|thousands?|millions?|dozens?)\b)"
_UNIT = re.compile(
    rf" {_NOT_UNITS}([a-z]{{2,}}s|children|people)\b"
    rf"|(?<=\b1) {_NOT_UNITS}([a-z]+)\b"
)
_SAME_UNIT = {"children": "child", "people": "person", "occasion": "time"}
# Each form gives (low, high) from its numbers, with low <= count < high.
_FORMS: dict[str, Callable[..., tuple[float, float]]] = {
    r"N|all N": lambda a: (a, a + 1),
    r"N ?(?:-|to|through) ?N|between N and N|from N to N": lambda a, b: (a, b + 1),
    r"N or N": lambda a, b: (a, b + 1 if b == a + 1 else a),
    r"N ?(?:\+|plus)|N (?:or|and|&) (?:more|over|above|up|greater|higher)|(?:>=|at least) ?N": (
        lambda a: (a, math.inf)
    ),
    r"(?:>|more than|over|above|greater than) ?N": lambda a: (a + 1, math.inf),
    r"N (?:or|and) (?:less|fewer|under|below)|(?:<=|at most|up to) ?N": lambda a: (0, a + 1),
    r"(?:<|less than|fewer than|under|below) ?N": lambda a: (0, a),
}


class Answer(NamedTuple):
    low: float
    high: float  # the first count above the range
    unit: str = ""
    period: str = ""


def read_answers(texts: Sequence[str]) -> dict[str, Answer]:
    """A column's distinct answers. "2.000" might be thousands, but not beside "0.000"."""
    decimals = next((zero[1:] for zero in ("0.000", "0,000") if zero in texts), "")
    # "B. 1-2" or "(2) 1-2". On one answer alone, "1. 5" would more likely be a slip.
    bullets = [found.end() if (found := _BULLET.match(text)) else 0 for text in texts]
    listed, read = all(bullets), {}
    for text, bullet in zip(texts, bullets, strict=True):
        try:
            read[text] = _read_glossed(text[bullet * listed :].removesuffix(decimals))
        except InputError as error:
            raise BadValue(str(error), text) from None
    return read


def _read_glossed(text: str) -> Answer:
    """Such as "Rarely (1-2)". A lone number in brackets may be a code, as in "Never (1)"."""
    found, readings = _GLOSS.fullmatch(text), []
    for part in found.groups() if found else ():
        with suppress(InputError):
            readings.append(read_answer(part))
    if len(readings) == 2 and readings[0][:2] == readings[1][:2]:
        return readings[0]
    if len(readings) == 1 and readings[0].high - readings[0].low > 1:
        return readings[0]
    return read_answer(text)


def read_answer(text: str) -> Answer:
    text = " ".join(text.split())
    plain = _GUARD.sub(r"\1", text).translate(_SYMBOLS).casefold().removesuffix(".")
    if len(plain) > 100:
        raise InputError(f'"{text[:40]}..." is too long to be an answer. Check the column.')
    if re.fullmatch(r"\d+([.,]0{1,2}|[.,]0{4,})?|\d(\.\d+)?e\+?\d\d?", plain):
        number = float(plain.replace(",", "."))
        if number.is_integer():
            return _checked(text, Answer(number, number + 1))
    if interval := _INTERVAL.fullmatch(plain):
        return _checked(text, _counts_within(*interval.groups()))
    if _DATE.fullmatch(plain):
        raise InputError(f'"{text}" is a date, not a count. {DATE_CURE}')
    if re.fullmatch(r"-\d+(\.\d*)?|\d*[.,]\d+", plain) and not re.fullmatch(r"\d+,\d{3}", plain):
        raise InputError(
            f'"{text}" is not a count, which is a whole number from 0 up. {MISSING_CURE}'
        )
    return _checked(text, _read_words(text, plain))


def _counts_within(opening: str, start: str, end: str, closing: str) -> Answer:
    low = np.ceil(float(start)) if opening == "[" else np.floor(float(start)) + 1
    high = np.floor(float(end)) + 1 if closing == "]" else np.ceil(float(end))
    return Answer(max(0.0, float(low)), float(high))


def _read_words(text: str, plain: str) -> Answer:
    plain = re.sub(r"[a-z]+", lambda word: _WORDS.get(word[0], word[0]), plain)
    plain = re.sub(r"(?<=[\d+])(?=[a-z])", " ", re.sub(r"(?<=[\d+]) ?[x×](?!\w)", " times", plain))
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", plain)
    plain = re.sub(r"^not at all$|^no(?= (?:times|days)$)", "0", plain)
    periods = _PERIOD.findall(plain)
    plain = _PERIOD.sub("", plain)
    units = [(plural or single).removesuffix("s") for plural, single in _UNIT.findall(plain)]
    plain = _UNIT.sub("", plain)
    for pattern, bounds in _FORMS.items():
        if len(set(units)) < 2 and (found := re.fullmatch(pattern.replace("N", r"(\d+)"), plain)):
            low, high = bounds(*(float(number) for number in found.groups() if number))
            unit = _SAME_UNIT.get(units[0], units[0]) if units else ""
            return Answer(low, high, unit, "".join(periods))
    raise InputError(
        f'"{text}" is not a count or a range of counts. Write answers like "0", "never", "1-2", '
        f'"1 to 2 times", "40+" or "40 or more". {MISSING_CURE}'
    )


def _checked(text: str, answer: Answer) -> Answer:
    if answer.low > MAX_COUNT or MAX_COUNT + 1 < answer.high < math.inf:
        raise InputError(f'"{text}" is above the largest count, {MAX_COUNT:,}. Check the column.')
    if answer.low >= answer.high:
        raise InputError(f'"{text}" is not a range of counts. Write it as "LOW-HIGH", like "3-5".')
    return answer
