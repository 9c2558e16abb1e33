"""The grouping scheme of a column of answers, and each row's group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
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


class Overlap(BadValue):
    """Two answers hold the same count, so they are not of one questionnaire."""


@dataclass(frozen=True)
class Answers:
    """Row i says low[c] <= count < high[c], where c = codes[i].

    A count below floor[c] would have kept the row out of the sample: that is left truncation.
    """

    codes: Integers
    low: Vector
    high: Vector
    floor: Vector
    groups: tuple[int, ...] | None  # lower bounds, the last open; None for exact counts
    waves: bool = False  # whether schemes differ, so that `groups` are only the bounds they share

    @property
    def lowest(self) -> int:
        """The least count that the sample could hold."""
        return int(self.floor.min())

    @property
    def least_given(self) -> int:
        return int(self.low[self.codes].min())

    def truncated(self, lowest: int) -> "Answers":
        groups = self.groups and tuple(bound for bound in self.groups if bound >= lowest)
        return replace(self, floor=np.full_like(self.low, lowest), groups=groups)


def check_groups(groups: Sequence[Any], option: str = "--groups") -> tuple[int, ...]:
    if len(groups) > MAX_GROUPS:
        raise InputError(f"{option} has over {MAX_GROUPS:,} groups. Merge some.")
    whole = all(isinstance(b, Real) and 0 <= float(b) <= MAX_COUNT and b % 1 == 0 for b in groups)
    if not (whole and len(groups) and all(a < b for a, b in pairwise(groups))):
        raise InputError(
            f"{option} must be each group's lowest count, in rising order. "
            'For "0", "1-2", "3-5" and "6+", give 0,1,3,6.'
        )
    return tuple(map(int, groups))


def labels(groups: Sequence[int]) -> list[str]:
    closed = [f"{a}" if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(groups)]
    return [*closed, f"{groups[-1]}+"]


def group_answers(
    levels: Sequence[str],
    codes: Integers,
    groups: Sequence[int] | None = None,
    lowest: int | None = None,
) -> Answers:
    """Row i answered levels[codes[i]]. Without `groups`, the answers must show the scheme.

    `lowest` is the least count that the sample could hold: by default, where the groups start.
    """
    read = _read(levels)
    low, high = np.array([read[text][:2] for text in levels], float).T
    scheme = None if groups is None else check_groups(groups)
    if scheme and lowest not in (None, scheme[0]):
        raise InputError(
            f"--groups starts at {scheme[0]} and --lowest is {lowest}. Give one count."
        )
    floor = scheme[0] if scheme else lowest or 0
    _refuse_below(floor, low, levels)
    if scheme is None and (high - low == 1).all():
        values, ranks = np.unique(low, return_inverse=True)
        return Answers(ranks[codes], values, values + 1, np.full_like(values, floor), None)
    scheme = scheme or _scheme(read, dict(zip(levels, np.bincount(codes), strict=False)), lowest)
    bounds = np.array([*scheme, math.inf])
    index = np.digitize(np.asarray(low, np.float64), bounds) - 1
    for level in np.flatnonzero(high > bounds[index + 1])[:1]:
        raise BadValue(
            f'"{levels[level]}" overlaps more than one of the groups '
            f"{', '.join(labels(scheme))}. Give --groups that hold each answer whole.",
            levels[level],
        )
    return Answers(index[codes], bounds[:-1], bounds[1:], np.full(len(scheme), bounds[0]), scheme)


def wave_answers(
    levels: Sequence[str], codes: Integers, waves: Integers, lowest: int | None = None
) -> Answers:
    """The same, where row i is of the questionnaire waves[i], and each has its own groups.

    A wave in which no answer holds 0 is taken as truncated, unless `lowest` says otherwise.
    """
    read = _read(levels)
    pairs, rows, counts = np.unique(
        waves * len(levels) + codes, return_inverse=True, return_counts=True
    )
    wave, level = np.divmod(pairs, len(levels))
    low, high = np.array([read[levels[code]][:2] for code in level], float).T
    _refuse_below(lowest or 0, low, [levels[code] for code in level])
    floor = np.full_like(low, lowest or 0)
    for own in np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(wave)) + 1):
        texts = [levels[code] for code in level[own]]
        _ranges({text: read[text] for text in texts}, dict(zip(texts, counts[own], strict=True)))
        if lowest is None:  # the least of some exact counts is a matter of chance, but for 0
            least = low[own].min()
            floor[own] = min(least, 1) if (high - low)[own].max() == 1 else least
    if (high - low == 1).all():
        return Answers(rows, low, high, floor, None, waves=True)
    edges = np.unique([floor.min(), *low, *high[high < math.inf]])
    shared = [int(edge) for edge in edges if not ((low < edge) & (edge < high)).any()]
    return Answers(rows, low, high, floor, tuple(shared), waves=True)


def _read(levels: Sequence[str]) -> dict[str, Answer]:
    read = read_answers(levels)
    _refuse_mixed_units(read)
    _refuse_date_serials(read)
    return read


def _refuse_below(floor: int, low: Vector, texts: Sequence[str]) -> None:
    for place in np.flatnonzero(low < floor)[:1]:
        raise BadValue(
            f'"{texts[place]}" holds a count below {floor}, where --groups or --lowest starts. '
            "Start them lower, or drop those rows.",
            texts[place],
        )


def _ranges(read: dict[str, Answer], rows: dict[str, Any]) -> dict[tuple[float, float], str]:
    """One questionnaire's ranges in rising order, each with its wording."""
    named = dict(sorted(((answer.low, answer.high), text) for text, answer in read.items()))
    for before, after in pairwise(named):
        if after[0] < before[1]:
            raise Overlap(
                f'"{named[before]}" and "{named[after]}" overlap, and a count must belong to one '
                "group. Correct the answers, or give --groups that merge the two. If they are "
                "from different questionnaires, name the column that tells which with --wave.",
                min(named[after], named[before], key=rows.__getitem__),  # the likelier slip
            )
    return named


def _scheme(read: dict[str, Answer], rows: dict[str, Any], lowest: int | None) -> tuple[int, ...]:
    named = _ranges(read, rows)
    found = list(named)
    if all(high - low == 1 for low, high in found[:-1]) and found[-1][1] == math.inf:
        if (top := int(found[-1][0])) >= MAX_GROUPS:
            raise InputError(
                f'exact counts up to "{named[found[-1]]}" make over {MAX_GROUPS:,} groups. '
                "Give coarser --groups."
            )
        if len(found) > 2 or top < 2:  # exact counts with an open top; some need not occur
            return tuple(range(lowest or 0, top + 1))
    edges = {int(edge) for pair in found for edge in pair if edge < math.inf}
    bounds = sorted(edges if lowest is None else {lowest, *edges})
    for (_, end), after in pairwise(found):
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


def shown_groups(answers: Answers, frequencies: Vector | None = None) -> tuple[int, ...]:
    """The groups of shares and predictions: the scheme, or a short one for exact counts."""
    if answers.groups is not None and len(answers.groups) <= MAX_SHOWN:
        return answers.groups
    lowest, order = answers.lowest, np.argsort(answers.low)
    people = np.bincount(answers.codes, frequencies, len(order))[order].cumsum()
    shares = np.array([*np.arange(1, 10) / 10, 0.95, 0.99, 1])
    places = np.searchsorted(people, np.ceil(shares * (people[-1] - 1)), side="right")
    *cuts, top = map(int, answers.low[order][places])
    bounds = range(lowest, max(top, lowest + 1) + 1) if top <= lowest + 20 else cuts
    shown = {lowest, lowest + 1, *bounds}
    return tuple(sorted(shown if answers.groups is None else shown & set(answers.groups)))
