"""An outcome as a questionnaire's answers: levels in an order, or ranges of counts."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fedss.arrays import Vector
from fedss.counts.groups import Answers, group_answers
from fedss.counts.wording import read_answers
from fedss.errors import InputError
from fedss.formulas.building import Expression, apply
from fedss.formulas.values import Value
from fedss.tables.order import in_order
from fedss.tables.spelling import folded, listed

FAMILIES = "zip", "negbin", "ordinal"
MAX_LEVELS = 50
NUMBERED = re.compile(r"\W*\d|\(?\w([.):]|$)|\w+ ?\d+$")  # "1 poor", "b) fair", "stage 3"
USUAL_SCALES = (
    "strongly disagree|disagree|neutral|neither agree nor disagree|agree|strongly agree",
    "very dissatisfied|dissatisfied|neutral|satisfied|very satisfied",
    "never|rarely|seldom|sometimes|often|usually|always",
    "very bad|very poor|bad|poor|fair|average|good|very good|excellent",
    "none|very low|low|mild|medium|moderate|high|severe|very high",
)
DOUBLINGS = (0, *(2**power for power in range(21)))  # the cells in which exact counts are tallied


@dataclass(frozen=True, eq=False)
class Scale:
    """Ordered answers."""

    cell: Expression  # a row's place among the labels
    labels: tuple[str, ...]
    scores: Vector  # what each counts for in a mean: its own number, or else its rank from 1
    by_alphabet: bool = False  # so that their order may be an accident


@dataclass(frozen=True, eq=False)
class Scheme:
    """Answers that are counts. The last group is open, and none lies below the first."""

    cell: Expression  # a row's place among the groups
    groups: tuple[int, ...]  # each one's lowest count
    count: Expression | None = None  # where it is exact; the groups then serve only for the tally


def scale_of(outcome: Value) -> Scale:
    kind, value = outcome.kind, outcome.expression
    size = len(kind.levels) or np.floor(kind.high) - np.ceil(kind.low) + 1
    if not 3 <= size <= MAX_LEVELS:
        found = size if kind.levels else f"the numbers from {kind.low:g} to {kind.high:g}"
        raise InputError(
            f'--family ordinal needs 3 to {MAX_LEVELS} levels, and "{kind.name}" has {found}. '
            "For two, use --family logistic. Levels are declared in the dictionary, or by cut()."
        )
    if not kind.levels:
        whole = np.arange(math.ceil(kind.low), math.floor(kind.high) + 1.0)
        cell = apply("floor", value.clip(whole[0], whole[-1]) - (whole[0] - 0.5))
        return Scale(cell, tuple(f"{number:.0f}" for number in whole), whole)
    order, by_alphabet = np.arange(size), kind.levels == in_order(kind.levels)
    if by_alphabet:  # as levels found in public rows are, with "never" after "40+"
        with suppress(InputError):
            order = np.argsort([answer.low for answer in read_answers(kind.levels).values()])
            by_alphabet = False
    labels = tuple(kind.levels[at] for at in order)
    by_alphabet &= not all(map(NUMBERED.match, labels))
    if by_alphabet and _out_of_order(labels):
        raise InputError(
            f'The levels of "{kind.name}" stand by the alphabet, and not in their order: '
            f"{listed(labels)}. List them from the lowest, in the dictionary or in study.toml."
        )
    cell = value.lookup(order.argsort().astype(float))
    return Scale(cell, labels, np.arange(1.0, size + 1), by_alphabet)


def _out_of_order(labels: tuple[str, ...]) -> bool:
    """Whether they go both up and down one of the usual scales."""
    for scale in (text.split("|") for text in USUAL_SCALES):
        steps = np.diff([scale.index(own) for own in map(folded, labels) if own in scale])
        if (steps > 0).any() and (steps < 0).any():
            return True
    return False


def scheme_of(outcome: Value, family: str) -> Scheme:
    kind, value = outcome.kind, outcome.expression
    lowest = max(math.ceil(kind.low), 0) if kind.declared and math.isfinite(kind.low) else 0
    if kind.levels:
        answers = _answers(outcome)
        if answers.groups:
            cell = value.lookup(answers.codes.astype(float))
            return _checked(Scheme(cell, answers.groups), kind.name, family)
        value, lowest = value.lookup(answers.low[answers.codes]), int(answers.low[0])
    count = apply("floor", value.only_if(value >= lowest) + 0.5)
    groups = tuple(lowest + step for step in DOUBLINGS)
    return _checked(Scheme(count.bin(groups[1:]), groups, count), kind.name, family)


def is_of_answers(family: str, outcome: Value) -> bool:
    """Poisson regression of a number, or of a yes or no, is the ordinary one."""
    if family != "poisson" or not outcome.kind.levels:
        return family in FAMILIES
    with suppress(InputError):
        if _answers(outcome).groups:
            return True
    return len(outcome.kind.levels) > 2 and not all(map(str.isdigit, outcome.kind.levels))


def reads_as_groups(outcome: Value) -> bool:
    """Not "1" to "5", which may be ratings; nor "18-29" to "60+", which leave out 0."""
    with suppress(InputError):
        return len(outcome.kind.levels) > 2 and (_answers(outcome).groups or (1,))[0] == 0
    return False


def _answers(outcome: Value) -> Answers:
    name, levels = outcome.kind.name, outcome.kind.levels
    try:
        return group_answers(levels, np.arange(len(levels)))
    except InputError as error:
        cause = str(error).partition(". ")[0]  # its cure names the options of `fedss counts`
        raise InputError(
            f'The levels of "{name}" are not groups of counts: {cause}. In the dictionary, declare '
            'all of the questionnaire\'s groups, such as "never", "1-2" and "3+", and no other '
            "answer. Or use --family ordinal."
        ) from None


def _checked(scheme: Scheme, name: str, family: str) -> Scheme:
    fewest = 2 if family == "poisson" else 3
    if not fewest <= len(scheme.groups) <= MAX_LEVELS:
        raise InputError(
            f'--family {family} needs {fewest} to {MAX_LEVELS} groups, and "{name}" has '
            f"{len(scheme.groups)}. Use another family, or declare other groups."
        )
    if family == "zip" and scheme.groups[0]:
        raise InputError(
            f'"{name}" starts at {scheme.groups[0]}, so it has no excess zeros. Use --family '
            "poisson or negbin."
        )
    return scheme
