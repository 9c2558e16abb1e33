"""Table 1, and how the cohort differs from the public rows.

A hidden figure is NaN in the model file. Every percentage is of all the people, and so tells
nothing that its own count does not.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from fedss.analyses.prediction.findings import Z95, ColumnSummary, Figure, Findings
from fedss.analyses.prediction.model import SummaryModel
from fedss.phrases import UNKNOWN, margin, number, percent, short
from fedss.tables.schema import Column

HIDDEN = "hidden"
NOTABLE = 0.1  # the customary threshold for a standardised difference


@dataclass(frozen=True)
class Row:
    label: str
    cohort: str
    margin: str
    public: str
    faint: bool = False  # the noise could account for all of it


@dataclass(frozen=True)
class Group:
    """A column's own row, which is blank if it has levels, and the counts under it."""

    name: str
    mean: Row | None
    counts: list[Row]


@dataclass(frozen=True)
class Difference:
    """Cohort less public, in standard deviations, with a 95% margin for noise and sampling."""

    name: str
    level: str
    value: float
    margin: float

    @property
    def clear(self) -> bool:
        return abs(self.value) > max(self.margin, NOTABLE)


def table_one(schema: SummaryModel, found: Findings) -> list[Group]:
    pairs = zip((schema.outcome, *schema.predictors), (found.outcome, *found.columns), strict=True)
    return [_group(column, summary, found.people) for column, summary in pairs]


def differences(schema: SummaryModel, found: Findings) -> list[Difference]:
    """The clearest first. A column with levels is shown by its level that differs most."""
    people = found.people
    if not (people.public and people.value > max(people.margin, 0)):
        return []
    sampling = Z95 * math.sqrt(1 / people.public + 1 / people.value)
    result = []
    for column, summary in zip(schema.predictors, found.columns, strict=True):
        each = [
            Difference(column.name, level, gap / sd, math.hypot(noise / sd, sampling))
            for level, gap, noise, sd in _gaps(column, summary, people)
            if sd > 0 and math.isfinite(gap + noise + sd)
        ]
        result += sorted(each, key=_clarity)[-1:]
    return sorted(result, key=_clarity, reverse=True)


def _clarity(difference: Difference) -> float:
    return round(abs(difference.value) - difference.margin, 9)


def _gaps(
    column: Column, summary: ColumnSummary, people: Figure
) -> Iterator[tuple[str, float, float, float]]:
    """A level or "", its gap, the noise's margin on that, and the pooled standard deviation."""
    if not column.levels:
        mean, sd = summary.mean, math.hypot(summary.sd.value, summary.sd.public) / math.sqrt(2)
        yield "", mean.value - mean.public, mean.margin, sd
    for level, count in zip(column.levels, summary.levels, strict=True):
        ours, theirs = min(count.value / people.value, 1), count.public / people.public
        noise = math.hypot(count.margin, ours * people.margin) / people.value
        variance = (ours * (1 - ours) + theirs * (1 - theirs)) / 2
        yield short(level), ours - theirs, noise, math.sqrt(max(variance, 0))


def _group(column: Column, summary: ColumnSummary, people: Figure) -> Group:
    counts = list(zip(column.levels, summary.levels, strict=True))
    missing = summary.missing
    if missing.hidden or missing.value > missing.margin or missing.public > 0:
        counts.append(("", missing))  # no level is blank, so none can pose as this row
    rows = [_count_row(label, count, people) for label, count in counts]
    return Group(column.name, None if column.levels else _mean_row(summary), rows)


def _mean_row(summary: ColumnSummary) -> Row:
    mean, sd = summary.mean, summary.sd
    sizes = sd.value, sd.public, abs(mean.value), abs(mean.public)
    scale = next((size for size in sizes if size > 0), 10) / 10

    def both(middle: float, spread: float) -> str:
        known = math.isfinite(middle)
        return f"{number(middle, scale)} ({number(spread, scale)})" if known else UNKNOWN

    noise = f"{margin(mean.margin, scale)} ({margin(sd.margin, scale)})" if mean.margin else ""
    cohort = HIDDEN if mean.hidden else both(mean.value, sd.value)
    return Row("", cohort, noise, both(mean.public, sd.public), mean.margin > sd.value)


def _count_row(label: str, count: Figure, people: Figure) -> Row:
    everyone = people.value if people.value > people.margin else math.nan
    cohort = HIDDEN if count.hidden else _with_share(count.value, everyone)
    noise = margin(count.margin, 10) if count.margin else ""
    public = _with_share(count.public, people.public)
    return Row(label, cohort, noise, public, count.value < count.margin)


def _with_share(count: float, total: float) -> str:
    share = f" ({percent(min(count / total, 1))})" if total > 0 and count >= 0 else ""
    return number(count, 10) + share
