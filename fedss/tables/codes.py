"""Numbers that stand for no value, known by their shape and their place and not by any language."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from fedss.arrays import Vector

MIN_PILE = 5
PILE_SHARE = 0.03  # a rarer value is often missed by a few hundred public rows, and is real
FAR_PILE_SHARE = 0.01  # of one that lies further off than the range is wide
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


def stray_code(
    labelled: Collection[float], values: Vector, labels: Mapping[str, str]
) -> float | None:
    """A labelled value beyond the unlabelled ones that is no end of their scale.

    An end is the first label on its side, and lies close. The top has a label only if the bottom
    has one, so 8 is stray above 1 to 7. `labels` also has those of codes that nobody holds.
    """
    plain = values[~np.isin(values, list(labelled)) & ~np.isnan(values)]
    if not len(plain):
        return None
    low, high = plain.min(), plain.max()
    anchored = any(code.isdecimal() and int(code) <= low for code in labels)
    above = sorted(code for code in labelled if code > high)
    below = sorted((code for code in labelled if code < low), reverse=True)
    for beyond, may_end in (above, anchored), (below, True):
        for place, code in enumerate(beyond):
            close = max(low - code, code - high) <= max(1, (high - low) / 5)
            # A negative code is still here only as part of a scale such as -3 to 3.
            if code >= 0 and (place or not (may_end and (close or code in _SCALE_ENDS))):
                return code
    return None


def codes_within(values: Vector) -> tuple[list[float], int] | None:
    """A pile of codes in rows that are to set a range, where nothing could be outside it."""
    known = values[~np.isnan(values)]
    different, counts = np.unique(known, return_counts=True)
    coded = np.isin(known, [v for v in different[counts > 1] if is_code(f"{v:.10g}")])
    if 0 in different and -1 in different:  # as on a scale from -1 to 1, or in a centred column
        coded &= np.abs(known) >= 77
    plain = np.unique(known[~coded])
    if len(plain) < 2 or not (outside := (known < plain[0]) | (known > plain[-1])).any():
        return None
    return pile(known[outside], plain[0], plain[-1], float(np.median(np.diff(plain))), len(known))


def pile(
    outside: Vector, low: float, high: float, step: float, known: int
) -> tuple[list[float], int] | None:
    """A value beyond the range that is too common to be part of a tail, and how often it comes.

    It stands apart from the range, and outnumbers all its neighbours together. A run of codes, such
    as -9, -8 and -7, is one pile. `step` is the usual distance between two values, and `known` the
    number of all values.
    """
    values, counts = np.unique(outside, return_counts=True)
    runs, width = np.cumsum(np.diff(values, prepend=values[0]) > 1), high - low
    for place in np.argsort(-counts, kind="stable")[:100]:
        if counts[place] < MIN_PILE:
            break
        value, own = float(values[place]), runs == runs[place]
        # Where values can be negative, -9 is one of them, and -99 is still a code.
        if not (coded := all(is_code(f"{v if low >= 0 else abs(v):.10g}") for v in values[own])):
            coded, own = is_code(f"{value if low >= 0 else abs(value):.10g}"), values == value
        count, distance = counts[own].sum(), np.maximum(low - values, values - high)[own].min()
        coded &= not 0 < values[own].max() < 98 or distance > width / 4  # 88 is an age too
        coded |= (value == 0 and distance > 0.75 * width) or (value == 9 and high <= 7)
        apart = distance > (1 if coded else 2) * step or (coded and value < 0 <= low)
        near = counts[(np.abs(values - value) <= max(distance / 4, 2 * step)) & ~own].sum()
        weighty = count >= PILE_SHARE * known and (distance > width / 10 or value == 0)
        weighty |= count >= FAR_PILE_SHARE * known and distance > width
        if apart and count > near and (coded or weighty):
            return values[own].tolist(), int(count)
    return None
