"""The grouping scheme of a column of answers, and each row's group."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from fedss.arrays import Integers, Vector
from fedss.counts.places import BadValue
from fedss.counts.wording import DATE_CURE, MAX_COUNT, Answer, read_answers
from fedss.errors import InputError

MAX_GROUPS = 2000
MAX_SHOWN = 50
DATE_SERIALS = range(30_000, 60_000)  # what a spreadsheet stores for the dates of 1982 to 2064


@dataclass(frozen=True)
class Answers:
    """Row i says low[codes[i]] <= count < high[codes[i]]. The ranges ascend."""

    codes: Integers
    low: Vector
    high: Vector
    groups: tuple[int, ...] | None  # lower bounds, the last open; None for exact counts


def check_groups(groups: Sequence[Any], option: str = "--groups") -> tuple[int, ...]:
    if len(groups) > MAX_GROUPS:
        raise InputError(f"{option} has over {MAX_GROUPS:,} groups. Merge some.")
    whole = all(isinstance(b, Real) and 0 <= float(b) <= MAX_COUNT and b % 1 == 0 for b in groups)
    if not (whole and len(groups) and groups[0] == 0 and all(a < b for a, b in pairwise(groups))):
        raise InputError(
            f"{option} must be each group's lowest count, rising from 0. "
            'For "0", "1-2", "3-5" and "6+", give 0,1,3,6.'
        )
    return tuple(map(int, groups))


def labels(groups: Sequence[int]) -> list[str]:
    closed = [f"{a}" if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(groups)]
    return [*closed, f"{groups[-1]}+"]


def group_answers(
    levels: Sequence[str], codes: Integers, groups: Sequence[int] | None = None
) -> Answers:
    """Row i answered levels[codes[i]]. Without `groups`, the answers must show the scheme."""
    read = read_answers(levels)
    _refuse_mixed_units(read)
    _refuse_date_serials(read)
    low, high = np.array([read[text][:2] for text in levels], float).T
    if groups is None and (high - low == 1).all():
        values, ranks = np.unique(low, return_inverse=True)
        return Answers(ranks[codes], values, values + 1, None)
    scheme = (
        _scheme(read, Counter(dict(zip(levels, np.bincount(codes), strict=False))))
        if groups is None
        else check_groups(groups)
    )
    bounds = np.array([*scheme, math.inf])
    index = np.digitize(np.asarray(low, np.float64), bounds) - 1
    for level in np.flatnonzero(high > bounds[index + 1])[:1]:
        raise BadValue(
            f'"{levels[level]}" overlaps more than one of the groups '
            f"{', '.join(labels(scheme))}. Give --groups that hold each answer whole.",
            levels[level],
        )
    return Answers(index[codes], bounds[:-1], bounds[1:], scheme)


def _scheme(read: dict[str, Answer], rows: Counter[str]) -> tuple[int, ...]:
    named = {(answer.low, answer.high): text for text, answer in read.items()}
    found = sorted(named)
    for before, after in pairwise(found):
        if after[0] < before[1]:
            raise BadValue(
                f'"{named[before]}" and "{named[after]}" overlap, and a count must belong to one '
                "group. Correct the answers, or give --groups that merge the two.",
                min(named[after], named[before], key=rows.__getitem__),  # the likelier slip
            )
    if all(high - low == 1 for low, high in found[:-1]) and found[-1][1] == math.inf:
        if (top := int(found[-1][0])) >= MAX_GROUPS:
            raise InputError(
                f'exact counts up to "{named[found[-1]]}" make over {MAX_GROUPS:,} groups. '
                "Give coarser --groups."
            )
        if len(found) > 2 or top < 2:  # exact counts with an open top; some need not occur
            return tuple(range(top + 1))
    bounds = sorted({0, *(int(edge) for pair in found for edge in pair if edge < math.inf)})
    for (_, end), after in pairwise([(0, 0), *found]):
        if end < after[0]:
            raise InputError(
                f'there is a gap before "{named[after]}": no answer covers '
                f"{labels([int(end), int(after[0])])[0]}. Give the lowest count of each group on "
                f"the questionnaire, such as --groups {','.join(map(str, bounds))}."
            )
    return check_groups(bounds, "the column")


def _refuse_mixed_units(read: dict[str, Answer]) -> None:
    for field in ("unit", "period"):
        # Plurals are not all regular ("glass", "glasses"; "party", "parties"), so compare stems.
        kinds = {getattr(answer, field)[:3]: text for text, answer in read.items()}
        if len(named := [text for kind, text in kinds.items() if kind]) > 1:
            raise InputError(
                f'"{named[0]}" and "{named[1]}" count different things. '
                "Write all answers in one unit."
            )


def _refuse_date_serials(read: dict[str, Answer]) -> None:
    tops = [answer.low for answer in read.values() if answer.high - answer.low > 1]
    if tops and max(tops) < 1000:
        for text, answer in read.items():
            if int(answer.low) in DATE_SERIALS:
                raise BadValue(f'"{text}" stands among ranges of small counts. {DATE_CURE}', text)


def shown_groups(answers: Answers) -> tuple[int, ...]:
    """The groups of shares and predictions: the scheme, or a short one for exact counts."""
    if answers.groups is not None and len(answers.groups) <= MAX_SHOWN:
        return answers.groups
    counts = answers.low[answers.codes]
    if (top := int(counts.max())) <= 20:
        return tuple(range(max(top, 1) + 1))
    cuts = np.quantile(counts, [*np.arange(1, 10) / 10, 0.95, 0.99], method="higher")
    return tuple(sorted({0, 1, *map(int, cuts)}))
