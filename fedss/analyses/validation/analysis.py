"""The rounds of a validation: a census, and then the accuracy of everyone and of each group."""

import math
from dataclasses import dataclass, replace

from fedss.analyses.accuracy.binary import Binary
from fedss.analyses.accuracy.cells import locating
from fedss.analyses.accuracy.census import VISIBLE, Census
from fedss.analyses.accuracy.histogram import Histogram, possible_range
from fedss.analyses.accuracy.numeric import Numeric
from fedss.analyses.accuracy.target import Target
from fedss.analyses.answers import Answer
from fedss.analyses.seam import Ask, Context, Done, Reading, Readings, Request, Subject, scaled
from fedss.analyses.states import dump_state, load_state
from fedss.analyses.validation.candidate import Candidate, candidate_of, sides
from fedss.errors import InputError
from fedss.formulas.building import Expression, columns, once_per_person
from fedss.formulas.values import Value, event_coded
from fedss.tables.schema import Column

ROUNDS = 4
CENSUS_SHARE, LOCATING_SHARE = 0.05, 0.06
EVERYONE_SHARE = 0.3  # of the rest, where there are groups
MAX_GROUPS = 100
USUAL_RATE = 0.2  # of events, for the forecast
# The sd of an AUC is about this over the root of the events; its noise, about that of their count.
AUC_SAMPLING = 0.28
EVERYONE, GROUPS = "everyone ", "groups "  # prefixes of the requests' names


@dataclass(frozen=True)
class State:
    readings: dict[str, Reading]  # of all rounds so far


@dataclass(frozen=True, eq=False)
class Validation:
    subject: Subject
    outcome: int
    by: int | None
    candidate: Candidate
    need: float = 0.3
    rounds: int = ROUNDS

    def forecast(self, context: Context, people: int) -> str:
        groups = len(self._labels) or 1
        noise = context.sd(1, 1 - EVERYONE_SHARE if groups > 1 else 1) / AUC_SAMPLING
        ratio = math.sqrt(1 + noise**2 * groups / (USUAL_RATE * max(people, 1)))
        return (
            f"With {people:,} people, the intervals{' of each group' * (groups > 1)} should be "
            f"about {ratio:.1f} times as wide as with pooled rows; more for a rare or long-tailed "
            "outcome."
        )

    def begin(self, context: Context) -> Ask | Done:
        if context.rounds < ROUNDS:
            return Answer(notes=[f"A validation takes {ROUNDS} rounds, and fewer were left."])
        prediction, span = self.candidate.prediction, self.candidate.span
        once = once_per_person(1 + 0 * self._y)
        requests = Census.requests(self.subject, self._y, CENSUS_SHARE)
        # Only the census can tell whether an outcome from 0 to 1 has any value between.
        asked = {"located": locating(prediction, span, once)} if self._may_be_binary else {}
        if not self._column.levels:
            asked["centre"] = Histogram.within(*span).cells(prediction, once)
        requests += [Request(name, x, 1, LOCATING_SHARE / len(asked)) for name, x in asked.items()]
        return Ask(requests, dump_state(State({})), self.candidate.features)

    def step(self, context: Context, state: bytes, readings: Readings) -> Ask | Done:
        known = {**load_state(State, state).readings, **readings}
        census, parts = Census.of(self.subject, known), dict[str, Binary | Numeric]()
        binary = self._may_be_binary and census.others < max(VISIBLE * census.noise, 0.5)
        requests: list[Request] = []
        for prefix, share, target in self._targets(census):
            own = {name.removeprefix(prefix): reading for name, reading in known.items()}
            if binary or self._column.levels:
                parts[prefix] = Binary(target, context.sd(1, share), own)
            else:
                centre = Histogram.within(*target.span).distribution(own["centre"]).mean
                parts[prefix] = Numeric(target, centre, context.sd(1, share), own)
            requests += scaled(parts[prefix].requests(), share, prefix)
        if requests:
            return Ask(requests, dump_state(State(known)), self.candidate.features)
        found, binary = (
            [part.accuracy() for part in parts.values()],
            isinstance(parts[EVERYONE], Binary),
        )
        weighted = bool(self.subject.study.terms.schema.weights)
        details = {
            "candidate": self.candidate.name,
            "outcome": self._column.name,
            "event": sides(self._column)[1] if binary else None,
            "calibration": [row for one in found for row in one.calibration],
        }
        rows = [row for one in found for row in one.rows]
        people = census.published(binary=binary, weighted=weighted)
        notes = [*self.candidate.notes, *census.notes(self.subject)]
        return Answer(people, rows, notes=notes, details=details)

    @property
    def _column(self) -> Column:
        return self.subject.columns[self.outcome]

    @property
    def _labels(self) -> tuple[str, ...]:
        return () if self.by is None else self.subject.columns[self.by].levels

    @property
    def _may_be_binary(self) -> bool:
        return (self._column.low, self._column.high) == (0, 1) or bool(self._column.levels)

    @property
    def _range(self) -> tuple[float, float]:
        return (0, 1) if self._may_be_binary else possible_range(self._column)

    @property
    def _y(self) -> Expression:
        """Missing in a row that has no outcome, no prediction or no group."""
        y = event_coded(Value(columns(self.outcome), self._column)).clip(*self._range)
        y += 0 * self.candidate.prediction
        return y if self.by is None else y + 0 * columns(self.by)

    def _targets(self, census: Census) -> list[tuple[str, float, Target]]:
        y, share = self._y, 1 - Census.share(self.subject, CENSUS_SHARE) - LOCATING_SHARE
        weight = (self.subject.weight + 0 * y) / census.unit
        everyone = Target(
            y, self.candidate.prediction, weight, census, *self._range, self.candidate.span
        )
        if self.by is None:
            return [(EVERYONE, share, everyone)]
        groups = replace(everyone, group=columns(self.by), labels=self._labels)
        return [
            (EVERYONE, share * EVERYONE_SHARE, everyone),
            (GROUPS, share * (1 - EVERYONE_SHARE), groups),
        ]


def prepare(subject: Subject) -> Validation:
    question = subject.question
    outcome = subject.columns[place := subject.find(question.outcome, "--outcome")]
    if outcome.levels and len(outcome.levels) != 2:
        raise InputError(f'In --outcome: "{outcome.name}" needs exactly two levels, or a range.')
    if not outcome.levels and not 0 < outcome.high - outcome.low < math.inf:
        raise InputError(
            f'In --outcome: "{outcome.name}" has no range. Give one in the dictionary.'
        )
    by = subject.find(question.by, "--by") if question.by else None
    if by is not None and not 1 <= len(subject.columns[by].levels) <= MAX_GROUPS:
        raise InputError(
            f'In --by: "{question.by}" needs levels, and at most {MAX_GROUPS}. Derive such a '
            "column at `init`, with cut()."
        )
    return Validation(subject, place, by, candidate_of(subject, outcome))
