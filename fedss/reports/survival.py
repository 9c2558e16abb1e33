"""The section of a survival question."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

from fedss.analyses.answers import SMALL_COUNT, Answer, Results, Row
from fedss.phrases import UNKNOWN, declared, listed, margin, number, percent, quoted, short, tidy
from fedss.reports import figures
from fedss.reports.axes import Axis, as_percent, axis
from fedss.reports.blocks import Block, Drawing, Facts, Methods, Result, Table
from fedss.reports.people import MARGINS, people_facts

EVERYONE = "Everyone"
MOST_NAMED = 4  # groups in the result's sentence


@dataclass(frozen=True)
class Section:
    answer: Answer
    noisy: bool

    @property
    def groups(self) -> list[str | None]:
        """Everyone first."""
        return list(dict.fromkeys(row["group"] for row in self.answer.rows))

    @property
    def causes(self) -> list[str | None]:
        """With competing risks, each has its curves; otherwise there is survival alone."""
        causes = self.answer.details["causes"]
        return list(causes) if len(causes) > 1 else [None]

    @property
    def horizon(self) -> float:
        return self.rows(None, "restricted_mean")[0]["time"] or 0

    def rows(self, group: str | None, measure: str, cause: str | None = None) -> list[Row]:
        key = group, measure, cause
        return [r for r in self.answer.rows if (r["group"], r["measure"], r["cause"]) == key]

    def curve(self, group: str | None, cause: str | None) -> list[Row]:
        return self.rows(group, "cumulative_incidence" if cause else "survival", cause)

    def title(self, cause: str | None) -> str:
        if cause:
            return f"Cumulative incidence of {self.event(cause)}"
        return "Free of any event" if self.causes[0] else "Survival"

    def event(self, cause: str) -> str:
        return f"{short(self.answer.question.event)} = {short(cause)}"

    def count(self, row: Row, *, brief: bool = False) -> str:
        hidden = "hidden" if row.get("note") else UNKNOWN
        if row.get("estimate") is None:
            return hidden
        if self.noisy and not row["low"]:
            return f"≤{number(row['high'], 10)}"
        noise = f" {margin(_margin(row), 10)}" * (self.noisy and not brief)
        return number(row["estimate"], 10) + noise

    def result(self, cause: str | None) -> str:
        """At the time of the restricted mean."""
        cells = (
            (g, _at(self.curve(g, cause), self.horizon)) for g in self.groups[1:] or self.groups
        )
        if not (best := [(group, row) for group, row in cells if _given(row)]):
            return "No curve reaches a time of the table."
        parts = [_figures(row, percent) + f" for {quoted(g or '')}" * bool(g) for g, row in best]
        when = f"{short(self.answer.question.time)} = {declared(self.horizon)}"
        return f"{self.title(cause)} at {when}, with 95% intervals: {listed(parts, MOST_NAMED)}."


def blocks(answer: Answer, results: Results) -> list[Block]:
    section = Section(answer, results.terms.budget is not None)
    tests = "".join(f" {_test(test)}" for test in answer.tests)
    return [
        Result(section.result(section.causes[0]) + tests),
        _facts(section),
        *(figure for cause in section.causes for figure in _curves(section, cause)),
        _summary(section),
        *(_by_time(section, cause) for cause in section.causes if answer.details["times"]),
        Methods(_methods(section, results)),
    ]


def _facts(section: Section) -> Facts:
    answer, (first, *others) = section.answer, section.answer.details["causes"]
    items = {**people_facts(answer, noisy=section.noisy), "Event": section.event(first)}
    if others:
        items["Competing"] = ", ".join(map(section.event, others))
    if widening := answer.details["widening"]:
        time = declared(section.horizon)
        items["Noise"] = f"at {time}, it made a typical interval {widening:.2f} times as wide"
    return Facts(items)


def _curves(section: Section, cause: str | None) -> list[Drawing]:
    start, question = float(not cause), section.answer.question
    points = {
        group: [(0, start, start, start), *map(itemgetter("time", "estimate", "low", "high"), rows)]
        for group in section.groups[1:] or section.groups
        if (rows := list(filter(_given, section.curve(group, cause))))
    }
    if not (end := max((line[-1][0] for line in points.values()), default=0)):
        return []
    ticks = [0, *(tick for tick in section.answer.details["ticks"] if tick <= end)]
    x = Axis(0, end, tuple((tick, declared(tick)) for tick in ticks))
    at_risk = {group: [_at(section.rows(group, "at_risk"), t) for t in ticks] for group in points}
    lines = [
        figures.Curve(g or EVERYONE, line, [section.count(row, brief=True) for row in at_risk[g]])
        for g, line in points.items()
    ]
    y = axis([0, 1], as_percent)
    if cause or min(point[2] for line in points.values() for point in line) > 0.7:
        y = figures.spanning(lines, as_percent, also=[start])
    caption = (
        f"{section.title(cause)}{f' by {quoted(question.by)}' * bool(question.by)}"
        f" ({'Aalen-Johansen' if cause else 'Kaplan-Meier'}), with pointwise 95% bands. "
        "Each curve stops where too few people are at risk."
    ) + " The vertical axis does not start at zero." * (y.low > 0)
    if widest := max((_margin(x) for own in at_risk.values() for x in own if _given(x)), default=0):
        caption += f" The noise on those at risk has a 95% margin of up to {margin(widest, 10)}."
    axes, most = ((short(question.time), x), (section.title(cause), y)), figures.MOST_CURVES
    return [
        figures.curves(caption, section.result(cause), part, *axes, steps=True, counts="At risk")
        for part in (lines[at : at + most] for at in range(0, len(lines), most))
    ]


def _summary(section: Section) -> Table:
    def in_time(value: float) -> str:
        return number(value, (horizon or value) / 10)

    horizon = section.horizon
    rows = [
        [
            short(group or EVERYONE),
            section.count(section.rows(group, "at_risk")[0]),
            section.count(section.rows(group, "events")[0]),
            _figures(section.rows(group, "median")[0], in_time),
            _figures(section.rows(group, "restricted_mean")[0], in_time),
        ]
        for group in section.groups
    ]
    upto = f" to {declared(horizon)}" if horizon else ""
    header = [section.answer.question.by, "At risk", "Events", "Median", f"Restricted mean{upto}"]
    time, event = quoted(section.answer.question.time), "any" if section.causes[0] else "the"
    caption = f"Time to {event} event, in the unit of {time}, with 95% intervals."
    return Table(caption, header, rows, f"NR, not reached. {_legend(section)}")


def _by_time(section: Section, cause: str | None) -> Table:
    rows = []
    for group in section.groups:
        curve, at_risk = section.curve(group, cause), section.rows(group, "at_risk")
        rows += [[short(group or EVERYONE)]] * (len(section.groups) > 1)
        rows += [
            [f" {declared(t)}", section.count(_at(at_risk, t)), _figures(_at(curve, t), percent)]
            for t in section.answer.details["times"]
        ]
    header = [section.answer.question.time, "At risk", "Estimate (95% interval)"]
    return Table(f"{section.title(cause)}, at set times.", header, rows, _legend(section))


def _legend(section: Section) -> str:
    counts = (
        f"{MARGINS} ≤ gives the upper end of one that may be zero."
        if section.noisy
        else f"Counts below {SMALL_COUNT} are hidden, with the figures that would reveal them."
    )
    weighted = " Counts are sums of weights." * ("effective" in section.answer.people)
    return f"{UNKNOWN}, too few people are at risk. {counts}{weighted}"


def _test(test: Row) -> str:
    if test["p"] is None:
        return f"The groups could not be compared ({test['note']})."
    p = "p < 0.001" if test["p"] < 0.001 else f"p = {test['p']:.3f}"
    return f"Between groups, the {test['test']} test gives {p}."


def _methods(section: Section, results: Results) -> str:
    answer, details, schema = section.answer, section.answer.details, results.terms.schema
    estimator = (
        "Cumulative incidence was estimated by the Aalen-Johansen method"
        if section.causes[0]
        else "Survival was estimated by the Kaplan-Meier method"
    )
    sentences = [
        f"{estimator}, from counts of events and censorings in {details['cells']:,} intervals of "
        f"{quoted(answer.question.time)}. The event was {section.event(details['causes'][0])}. "
        "Rows with a missing value or a negative time were left out.",
        "Pointwise 95% intervals are score intervals, with Greenwood's variance"
        + " and that of the noise" * section.noisy
        + "; the median's interval inverts them.",
    ]
    if details["censored_at"] is not None:
        end = declared(tidy(details["censored_at"]))
        sentences.append(f"Follow-up was censored just before {end}.")
    if schema.person or schema.weights:
        what = "weights" * bool(schema.weights), "repeated rows" * bool(schema.person)
        sentences.append(
            f"Variances allow for {listed(list(filter(None, what)), 2)}, by the infinitesimal "
            "jackknife over people."
        )
    if cap := details["load_capped_at"]:
        load = "total weight" if schema.weights else "number of rows"
        sentences.append(f"A person's {load} was capped at {cap:.3g}, by weighting down.")
    sentences += [f"Groups were compared by the {test['test']} test." for test in answer.tests]
    return " ".join(sentences)


def _at(rows: Sequence[Row], time: float) -> Row:
    return next((row for row in rows if row["time"] == time), {})


def _margin(count: Row) -> float:
    return float(count["high"] - count["estimate"])


def _given(row: Row) -> bool:
    return row.get("estimate") is not None


def _figures(row: Row, text: Callable[[float], str]) -> str:
    if not _given(row):
        note = row.get("note") or ""
        return "NR" if note == "not reached" else "hidden" if "hidden" in note else UNKNOWN
    low, high = ("NR" if row[end] is None else text(row[end]) for end in ("low", "high"))
    return f"{text(row['estimate'])} ({low} to {high})"
