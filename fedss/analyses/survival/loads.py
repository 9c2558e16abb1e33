"""A person's load is the sum of the weights of that person's rows. It bounds what they add."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.analyses.seam import Reading, Subject
from fedss.analyses.survival.grid import CLEAR
from fedss.analyses.tails import Ladder

MOST_ROWS = 1000  # of one person that the ladder can tell; with noise, more share that bound
LIGHTEST = 2**-14  # of the declared weight, for a range that is far too wide
STEEPEST = 2.5  # the furthest that a tail is followed past what can be seen of it
WIDE = 1024  # without noise, the bound is so many times the load, and clips nobody


@dataclass(frozen=True)
class Load:
    most: float  # a load that very few people pass
    plain: bool  # each person is one row, with no weight
    noisy: bool

    @classmethod
    def declared(cls, subject: Subject) -> Self:
        """As the terms have it, for a study with no round in which to measure it."""
        heaviest = _heaviest(subject)
        return cls(heaviest or 1, not heaviest, subject.noisy)

    @classmethod
    def read(cls, subject: Subject, reading: Reading) -> Self:
        ladder, heaviest = load_ladder(subject), _heaviest(subject)
        few = CLEAR * ladder.sd(reading.noise) or 0.5
        if not heaviest and ladder.beyond(reading.sums)[0] <= few:
            return cls.declared(subject)
        seen = ladder.bound(reading.sums, few)
        most = float(ladder.rungs[np.searchsorted(ladder.rungs, seen)])
        if subject.noisy:  # as far again as the tail has come from four times as many people
            many = min(4 * few, ladder.people(reading.sums) / 2)
            most *= min(max(seen / ladder.bound(reading.sums, many), 1), STEEPEST)
        if heaviest and not subject.study.terms.schema.person and seen < 1.2 * heaviest:
            most = min(most, heaviest)
        return cls(most if heaviest else max(math.floor(most), 2), False, subject.noisy)

    @property
    def bound(self) -> float:
        return self.most * (1 if self.noisy else WIDE)


def load_ladder(subject: Subject) -> Ladder:
    """A site may group rows by person where the study does not, so every study measures loads."""
    if heaviest := _heaviest(subject):
        return Ladder.between(heaviest * LIGHTEST, heaviest * MOST_ROWS, 64)
    return Ladder.between(1.5, MOST_ROWS, 32)


def _heaviest(subject: Subject) -> float:
    """The declared weight, or 0 in a study without weights."""
    return subject.heaviest if subject.study.terms.schema.weights else 0
