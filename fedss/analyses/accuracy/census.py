"""How many people are analysed, and how much one of them can weigh."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fedss import limits
from fedss.analyses.accuracy.weights import effective_size, fitted_counts, power_sums
from fedss.analyses.answers import SMALL_COUNT, Z95
from fedss.analyses.people import with_margins
from fedss.analyses.seam import Readings, Request, Subject
from fedss.analyses.tails import Ladder
from fedss.formulas.building import ONE, Expression, once_per_person
from fedss.phrases import number
from fedss.queries.statistics import Cells

RUNGS_PER_DOUBLING = 4
LIGHTEST = -14  # weights are told apart down to this power of 2 times their declared top
ONE_ROW = -LIGHTEST * RUNGS_PER_DOUBLING  # the rung of that top
COUNTS_PART, UNEVEN = 2 / 3, 2.5  # of the usual share
UNSEEN_RUNGS = 3  # weights that taper off are followed this far beyond sight, up to their top
VISIBLE = 3  # fewer people than this many sd of their count's noise may be nobody
ROUNDING = 0.01  # the most that sites' rounding moves an exact count
MISSING, ZERO, EVENT, OTHER = range(4)
NO_SIZE = (
    "The effective size is not given: it hangs on the few heaviest weights, which the noise hides."
)


@dataclass(frozen=True)
class Census:
    """A person's weight is the sum over that person's rows. `unit` is one that few people pass."""

    people: float
    missing: float
    events: float  # people with an outcome of 1
    others: float  # people with an outcome that is neither 0 nor 1
    noise: float  # on each of those counts
    unit: float
    mass: float  # the sum of the people's weights, in units
    square: float  # and of their squares
    uniform: bool  # as far as can be seen, each person is one row of weight 1
    uncapped: float | None = None  # with weights and noise: the effective size, if it can be told
    recount: float | None = None  # the noise on `people`, where another sum has counted them

    @staticmethod
    def share(subject: Subject, usual: float) -> float:
        """Of the budget. The ladder needs more where people are known to weigh unequally."""
        schema = subject.study.terms.schema
        return usual * (UNEVEN if schema.weights or schema.person else 1)

    @staticmethod
    def requests(subject: Subject, outcome: Expression, usual: float) -> list[Request]:
        """`outcome` is missing in each row that is not analysed."""

        def any_row(condition: Expression) -> Expression:
            return condition.fill(0).person_sum() > 0

        counted, other = 1 + 0 * outcome, any_row(~(outcome * outcome).equals(outcome))
        kind = any_row(counted) * (ZERO + any_row(outcome.equals(1)) * ~other + 2 * other)
        weights = _ladder(subject).cells((subject.weight * counted).person_sum() * counted)
        kinds = Cells(kind, OTHER + 1, value=once_per_person(ONE))
        return [
            Request("people", kinds, 1, usual * COUNTS_PART),
            Request("weights", weights, 1, Census.share(subject, usual) - usual * COUNTS_PART),
        ]

    @classmethod
    def of(cls, subject: Subject, readings: Readings) -> Self:
        (counts, noise), (sums, weight_noise) = readings["people"], readings["weights"]
        counts, ladder = counts[0].tolist(), _ladder(subject)
        people, beyond = math.fsum(counts[ZERO:]), ladder.beyond(sums)
        size, unseen = max(people, noise, 1), max(VISIBLE * ladder.sd(weight_noise), 0.5)
        uncapped, weighted = None, subject.weight is not ONE
        if weighted:  # the lightest rung is no safe default
            unseen = min(unseen, size / 2)
        if smoothed := weighted and noise > 0:
            # A site may group a person's rows even where the study does not.
            several = subject.study.terms.schema.person or beyond[ONE_ROW] > unseen
            reach = float(ladder.rungs[-1]) if several else subject.heaviest
            rows, tail = fitted_counts(ladder, readings["weights"], reach)
            beyond, uncapped = tail.chances @ rows, effective_size(ladder.rungs, rows, tail, size)
        top = min(int((beyond > unseen).sum()), len(beyond) - 1)
        if smoothed and top and beyond[top - 1] < VISIBLE * unseen:
            top = max(top, min(top + UNSEEN_RUNGS, ONE_ROW))
        unit = float(ladder.rungs[top])
        known = ladder.rungs[: top + 1] / unit, beyond[: top + 1], size
        mass, square = power_sums(*known, on_rungs=not smoothed).tolist()
        found = people, counts[MISSING], counts[EVENT], counts[OTHER]
        return cls(*found, noise, unit, mass, square, not weighted and not top, uncapped)

    @property
    def effective(self) -> float:
        """Kish's effective number of people, with weights capped at the unit."""
        return self.mass**2 / self.square

    @property
    def margin(self) -> float:
        """The noise on `people`, which adds up three counts, is within this 95% of the time."""
        return Z95 * (self.recount or math.sqrt(3) * self.noise)

    def recounted(self, people: float, sd: float) -> Self:
        """With this count, if it has less noise."""
        if Z95 * sd >= self.margin:
            return self
        size = max(people, sd, 1)
        mass, square = (size, size) if self.uniform else (self.mass, self.square)
        return replace(self, people=people, mass=mass, square=square, recount=sd)

    def notes(self, subject: Subject) -> list[str]:
        if not self.noise or subject.weight is ONE:
            return []
        capped = (
            f"One person's weight counts up to {number(self.unit, self.unit / 10)}. Too few pass "
            "that to be seen through the noise."
        )
        return [capped] * (self.unit < subject.heaviest) + [NO_SIZE] * (self.uncapped is None)

    def published(self, *, binary: bool, weighted: bool) -> dict[str, Any]:
        """Without noise, a small count is hidden; so are the events, if few people have none."""
        counts = {"analysed": self.people, "missing": self.missing}
        if binary:
            few_without = not self.noise and is_small(self.people - self.events)
            counts["events"] = 1 if few_without else min(self.events, self.people)
        effective = self.uncapped if self.noise else self.effective
        if weighted:
            counts["effective"] = min(effective or 0, self.people)
        shown = {
            name: None if is_small(count) and not self.noise else max(round(count), 0)
            for name, count in counts.items()
        }
        shown |= {"effective": None} if weighted and effective is None else {}
        noise = self.noise
        return with_margins(shown, analysed=self.margin / Z95, events=noise, missing=noise)


def is_small(count: float) -> bool:
    return ROUNDING < count < SMALL_COUNT - ROUNDING


def _ladder(subject: Subject) -> Ladder:
    """Its rungs stand just above whole powers of two, so that one row has a unit of 1."""
    name = subject.study.terms.schema.weights
    highest = math.log2(limits.MAX_PERSON_ROWS) + 1
    powers = np.arange(LIGHTEST if name else 0, highest, 1 / RUNGS_PER_DOUBLING)
    return Ladder(subject.heaviest * (1 + 1e-9) * 2.0**powers)
