"""The descriptive rounds: how many people there are, and Table 1.

The first asks on the scale of the public rows or the declared ranges. Where that scale proves far
too wide or off centre, another round asks again on the scale that the first one found.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.prediction import statistics
from fedss.analyses.prediction.allocation import per_person, tail_reach
from fedss.analyses.prediction.disclosure import disclosed
from fedss.analyses.prediction.findings import SMALL_COUNT, Z95, ColumnSummary, Figure
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.statistics import Models, moment, numbers
from fedss.analyses.seam import Reading, Readings, Request
from fedss.arrays import Vector
from fedss.tables.schema import Column

SHARE = 0.01  # of the budget, for each statistic
EXACT_BOUND = 2.0**10  # without noise: standard deviations that no real value passes


@dataclass(frozen=True, eq=False)
class Description:
    people: Figure
    outcome: ColumnSummary
    columns: tuple[ColumnSummary, ...]
    # The scales on which the latest round asked: the outcome's, then each predictor's.
    outcome_centre: float
    outcome_reach: float
    centre: Vector
    scale: Vector
    bound: float  # on a person's vector of scaled predictors

    @property
    def size(self) -> float:
        """The number of people, made safe to divide by."""
        return max(np.nan_to_num(self.people.value), self.people.margin / Z95, 1.0)

    @property
    def most_variance(self) -> float:
        """The most that the outcome's variance is likely to be."""
        sd = self.outcome.sd
        return math.inf if math.isnan(sd.value) else (sd.value + sd.margin) ** 2


def before_asking(problem: Problem) -> Description:
    schema, rows = problem, len(problem.public)
    columns = tuple(map(_public_summary, schema.predictors, problem.public.T))
    centre, scale = np.array(list(map(_first_scale, schema.predictors, columns))).T
    low, high = outcome_range(schema.outcome)
    outcome = ColumnSummary(schema.outcome.name, levels=(Figure(),) * len(schema.outcome.levels))
    bound = _usual_bound(scale) if rows else math.sqrt(np.count_nonzero(scale) or 1)
    middle, half = (low + high) / 2, (high - low) / 2
    return Description(Figure(public=rows), outcome, columns, middle, half, centre, scale, bound)


def first_requests(problem: Problem, known: Description) -> list[Request]:
    columns = problem.predictors
    extra = max(1, 9 - 2 * problem.rounds)  # with few rounds, there is no second chance
    basics = [
        Request("people", statistics.count(problem), 1, SHARE),
        *_outcome_requests(problem, known),
    ]
    return [
        *(request._replace(share=extra * request.share) for request in basics),
        Request(
            "tallies", statistics.tallies(problem), 1.02 * math.sqrt(len(columns)), 1.5 * SHARE
        ),
        *_column_requests(problem, known),
    ]


def further_requests(
    problem: Problem, known: Description, level: float
) -> tuple[Description, list[Request]]:
    """What is worth asking again, if anything, with the scales to ask on."""
    requests: list[Request] = []
    if level and not known.outcome.levels:
        sd, reach = known.outcome.sd, tail_reach(known.size, level / math.sqrt(SHARE))
        reach = (reach if sd.margin < sd.value / 2 else min(reach, 2.5)) * _upper(sd)
        if 0 < reach < 0.7 * known.outcome_reach:
            known = replace(known, outcome_centre=known.outcome.mean.value, outcome_reach=reach)
            requests += _outcome_requests(problem, known)
    mean = np.array([column.mean.value for column in known.columns])
    margin = np.array([column.mean.margin for column in known.columns])
    upper = np.array([_upper(column.sd) for column in known.columns])
    bound = _usual_bound(known.scale)
    too_wide = upper * bound < 0.6 * known.scale * known.bound
    clipped = np.abs(mean - known.centre) - 2 * margin > known.scale * known.bound / 8
    if level and (too_wide | clipped).any():
        found = upper > 0
        centre = np.where(found, mean, known.centre)
        scale = np.where(found, np.maximum(upper, clipped * np.abs(mean - known.centre) / 2), 0)
        known = replace(known, centre=centre, scale=scale, bound=bound)
        requests += _column_requests(problem, known)
    return known, requests


def described(problem: Problem, known: Description, readings: Readings) -> Description:
    schema, noisy = problem, problem.level > 0
    if "people" in readings:
        known = _counted(known, readings["people"], readings["tallies"])
    if "outcome" in readings:
        known = replace(known, outcome=_outcome_summary(schema.outcome, known, readings))
    if "means" in readings:
        known = replace(known, columns=_with_means(problem, known, readings))
    if noisy:
        return known
    people = known.people
    if people.value < SMALL_COUNT:
        people = replace(people, value=math.nan, hidden=True)
    summaries = zip(
        (schema.outcome, *schema.predictors), (known.outcome, *known.columns), strict=True
    )
    outcome, *columns = (disclosed(*pair, known.people.value) for pair in summaries)
    if outcome.mean.hidden and not people.hidden:  # keep only the side on which the outcome lies
        low, high = outcome_range(schema.outcome)
        centre = low + (high - low) * round((known.outcome.mean.value - low) / (high - low), 0)
        known = replace(known, outcome_centre=centre)
    return replace(known, people=people, outcome=outcome, columns=tuple(columns))


def outcome_range(outcome: Column) -> tuple[float, float]:
    return (0.0, 1.0) if outcome.levels else (outcome.low, outcome.high)


def _outcome_requests(problem: Problem, known: Description) -> list[Request]:
    constant = Models("identity", np.array([known.outcome_centre]), np.empty((1, 0)))
    requests = [Request("outcome", moment(problem, constant, (1, 0)), known.outcome_reach, SHARE)]
    if not problem.outcome.levels:
        requests += [
            Request("spread", moment(problem, constant, (2, 0)), known.outcome_reach**2, SHARE)
        ]
    return requests


def _column_requests(problem: Problem, known: Description) -> list[Request]:
    if not known.scale.any():
        return []
    weight = np.divide(1, known.scale, out=np.zeros(len(known.scale)), where=known.scale > 0)
    usual = known.bound >= _usual_bound(known.scale)  # squares have longer tails
    bounds = known.bound, known.bound * (2.5 if usual else 1)
    if not problem.level:
        bounds = EXACT_BOUND, 16 * EXACT_BOUND
    return [
        Request("means", numbers(problem, known.centre, weight), bounds[0], 1.5 * SHARE),
        Request("squares", numbers(problem, known.centre, weight, squared=True), bounds[1], SHARE),
    ]


def _usual_bound(scale: Vector) -> float:
    """A norm that few vectors of z-scores pass, even if they are correlated or skewed."""
    return 1.25 * math.sqrt(np.count_nonzero(scale)) + 2.5


def _counted(known: Description, people: Reading, tallies: Reading) -> Description:
    def count(public: Figure, total: float, noise: float) -> Figure:
        return Figure(max(round(total), 0), Z95 * noise, public.public)

    sums, columns = iter(tallies.sums[0]), []
    for column in known.columns:
        *levels, missing = (
            count(figure, next(sums), tallies.noise) for figure in (*column.levels, column.missing)
        )
        columns.append(replace(column, levels=tuple(levels), missing=missing))
    everyone = count(known.people, people.sums.item(), people.noise)
    return replace(known, people=everyone, columns=tuple(columns))


def _outcome_summary(outcome: Column, known: Description, readings: Readings) -> ColumnSummary:
    shift, noise = per_person(readings["outcome"], known.size)
    noise = math.hypot(noise, shift * known.people.margin / Z95 / known.size)
    mean = float(np.clip(known.outcome_centre + shift, *outcome_range(outcome)))
    if outcome.levels:
        events = round(mean * known.people.value)
        margin = math.hypot(Z95 * readings["outcome"].noise, known.people.margin / 2)
        levels = Figure(known.people.value - events, margin), Figure(events, margin)
        return ColumnSummary(outcome.name, Figure(mean, Z95 * noise), levels=levels)
    sd = _sd(
        shift, noise, *per_person(readings["spread"], known.size), (outcome.high - outcome.low) / 2
    )
    return ColumnSummary(outcome.name, Figure(mean, Z95 * noise), sd)


def _with_means(
    problem: Problem, known: Description, readings: Readings
) -> tuple[ColumnSummary, ...]:
    means, squares, columns = readings["means"], readings["squares"], list(known.columns)
    for at in np.flatnonzero(known.scale):
        summary, scale = columns[at], known.scale[at]
        gaps = summary.missing.value if summary.missing.value > summary.missing.margin else 0
        present = known.size - gaps
        if present < max(summary.missing.margin * (gaps > 0), 0.5):
            continue
        z, noise = means.sums[0, at] / present, means.noise / present
        noise = math.hypot(noise, z * known.people.margin / Z95 / present)
        square, square_noise = 1 + squares.sums[0, at] / present, squares.noise / present
        square_noise = math.hypot(square_noise, (square - 1) * known.people.margin / Z95 / present)
        mean = Figure(known.centre[at] + scale * z, Z95 * scale * noise, summary.mean.public)
        sd = _sd(scale * z, scale * noise, scale**2 * square, scale**2 * square_noise, math.inf)
        columns[at] = replace(summary, mean=mean, sd=replace(sd, public=summary.sd.public))
    return tuple(columns)


def _sd(shift: float, noise: float, square: float, square_noise: float, most: float) -> Figure:
    variance = max(square - shift**2, 0)
    margin = Z95 * math.hypot(square_noise, 2 * shift * noise, noise**2)
    low, high = math.sqrt(max(variance - margin, 0)), math.sqrt(variance + margin)
    sd = math.sqrt(variance)
    return Figure(min(sd, most), min(max(high - sd, sd - low), most))


def _upper(sd: Figure) -> float:
    """The upper end of a standard deviation's interval, which is symmetric in the variance."""
    low = max(sd.value - sd.margin, 0)
    return math.sqrt(2 * sd.value**2 - low**2) if low else sd.value + sd.margin


def _public_summary(column: Column, cells: Vector) -> ColumnSummary:
    present, unknown = cells[~np.isnan(cells)], 0 if len(cells) else math.nan
    missing = Figure(public=len(cells) - len(present) + unknown)
    if column.levels:
        counts = np.bincount(present.astype(int), minlength=len(column.levels)) + unknown
        return ColumnSummary(
            column.name, missing=missing, levels=tuple(Figure(public=float(n)) for n in counts)
        )
    mean, sd = (present.mean(), present.std()) if len(present) else (math.nan, math.nan)
    return ColumnSummary(column.name, Figure(public=mean), Figure(public=sd), missing)


def _first_scale(column: Column, summary: ColumnSummary) -> tuple[float, float]:
    mean, sd = summary.mean.public, summary.sd.public
    if column.levels:
        return 0, 0
    if sd > 1e-12 * abs(mean):
        return mean, sd
    if 0 < column.high - column.low < math.inf:
        return (column.low + column.high) / 2, (column.high - column.low) / 2
    centre = float(np.nan_to_num(mean))
    return centre, max(abs(centre), 1)
