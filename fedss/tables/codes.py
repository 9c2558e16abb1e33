"""Numbers that stand for no value, known by their shape and their place and not by any language."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from fedss.arrays import Vector

MIN_PILE = 5
PILE_SHARE = 0.03  # a rarer value is often missed by a few hundred public rows, and is real
_SCALE_ENDS = (1, 10, 100)
_CODE = re.compile(r"-[1-9]\d*|9[5-9]|9{2,}\d|7{2,}|8{2,}|6{3,}|9{2,}\.9+")


def is_code(text: str) -> bool:
    """Codebooks use negative numbers, and those just short of a power of ten."""
    return _CODE.fullmatch(text) is not None


def states_its_number(code: str, label: str) -> bool:
    """As `89 or older` does. A label that only repeats its code first, `99. Refused`, does not."""
    rest = re.sub(rf"^\W*{re.escape(code)}(?:[.:)\]]| ?[-=]) ", "", label)
    return code.lstrip("-") in re.findall(r"\d+(?:\.\d+)?", rest) and (
        code[0] != "-" or rest == code
    )


def non_answers(labels: Mapping[str, str]) -> set[str]:
    """Among a column of numbers, the labelled codes that are no quantity."""
    whole = {int(code) for code in labels if re.fullmatch(r"-?\d{1,18}", code, re.ASCII)}
    top = max((code for code in whole if not is_code(str(code))), default=0)
    # A scale from -3 to 3 has labels at both ends, and none just beyond.
    scale = range(-top, 0) if top > 0 and -top in whole and -top - 1 not in whole else range(0)
    return {
        code
        for code, label in labels.items()
        if is_code(code) and not states_its_number(code, label) and float(code) not in scale
    }


def stray_code(labelled: Collection[float], values: Vector) -> float | None:
    """A labelled value that stands apart from all that have no label, as 9 does from 1 to 5."""
    plain = values[~np.isin(values, list(labelled)) & ~np.isnan(values)]
    if not len(plain):
        return None
    low, high = plain.min(), plain.max()
    for code in sorted(labelled, key=lambda code: max(low - code, code - high)):
        if max(low - code, code - high) > max(1, (high - low) / 5) and code not in _SCALE_ENDS:
            return code
        low, high = min(low, code), max(high, code)
    return None


def pile(
    outside: Vector, low: float, high: float, step: float, known: int
) -> tuple[float, int] | None:
    """A value beyond the range, with its count, that is too common to be part of a tail.

    It stands apart from the range, and outnumbers all its neighbours together. `step` is the usual
    distance between two values, and `known` the number of all values.
    """
    values, counts = np.unique(outside, return_counts=True)
    for place in np.argsort(-counts, kind="stable")[:100]:
        value, count = float(values[place]), int(counts[place])
        if count < MIN_PILE:
            break
        distance, width = max(low - value, value - high), high - low
        # Where values can be negative, -9 is one of them, and -99 is still a code.
        coded = is_code(f"{value if low >= 0 else abs(value):.10g}") and not 95 <= value < 98
        coded |= (value == 0 and distance > 0.75 * width) or (value == 9 and high <= 7)
        apart = distance > (1 if coded else 2) * step or (coded and value < 0 <= low)
        near = counts[np.abs(values - value) <= max(distance / 4, 2 * step)].sum() - count
        weighty = count >= PILE_SHARE * known and distance > width / 10
        if apart and count > near and (coded or weighty):
            return value, count
    return None
