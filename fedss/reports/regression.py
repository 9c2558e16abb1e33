"""A regression's section: its table, its tests, a forest plot, and the methods."""

import math
from typing import Any

from fedss.analyses.answers import Answer, Results, Row
from fedss.phrases import UNKNOWN, declared, listed, number, percent, quoted
from fedss.reports.blocks import Block, Facts, Methods, Paragraph, Result, Table
from fedss.reports.figures import Interval, forest
from fedss.reports.people import people_facts

LINKS = {"logistic": ", with the logit link", "poisson": ", with the log link"}
SMALLEST_P = 0.001
PARTS = {
    "zero": "The zero part's ratios are of the odds of a structural zero.",
    "alpha": "The variance is mean + alpha × mean², and the last interval is that of alpha itself.",
    "threshold": "A threshold, with its interval, is the log odds of the answers below it.",
}


def blocks(answer: Answer, results: Results) -> list[Block]:
    noisy, details = results.terms.budget is not None, answer.details
    found: list[Block] = [Result(_result(answer, noisy)), Facts(people_facts(answer, noisy=noisy))]
    if any(row["estimate"] is not None for row in answer.rows):
        found += [_coefficients(answer, noisy), *_forest(answer, "mean", details["ratio"])]
        found += [*_forest(answer, "zero", "zero part's odds ratio"), *_risks(answer, results)]
    found += _reasons(answer)
    if tests := [test for test in answer.tests if test["test"] != "Wald" or test["df"] > 1]:
        rows = [
            [one["term"], one["test"], _figure(one["statistic"], 1), str(one["df"]), _p(one["p"])]
            for one in tests
        ]
        legend = "A Wald test asks whether all of a term's coefficients are zero."
        legend *= any(one["test"] == "Wald" for one in tests)
        found.append(Table("Joint tests", ["Term", "Test", "χ²", "df", "p"], rows, legend))
    found += [
        Paragraph(
            f"{name} has knots at {listed([declared(float(f'{x:.6g}')) for x in knots], 20)}."
        )
        for name, knots in details["knots"].items()
    ]
    return [*found, Methods(_methods(answer, results))]


def _result(answer: Answer, noisy: bool) -> str:
    details = answer.details
    event = f" = {details['event']}" if details.get("event") else ""
    text = f"{_capital(details['title'])} of {details['outcome']}{event}."
    if details["widening"] is None:
        return f"{text} No term could be estimated."
    for row in answer.rows:
        focused = [row["term"]] == details["focus"] and row["part"] == "mean"
        if focused and row["estimate"] is not None:
            measure = details["ratio"] or "coefficient"
            text += f" The {measure} of {row['term']} is {_interval(row, bool(details['ratio']))}."
    if noisy:
        text += f" Noise made a typical interval {details['widening']:.2f} times as wide."
    return text


def _coefficients(answer: Answer, noisy: bool) -> Table:
    ratio, rows = answer.details["ratio"], []
    for row in answer.rows:
        if row["estimate"] is None:
            rows.append([_label(row), UNKNOWN])
            continue
        se = row["se"] or 1e-6
        test = _figure(row["estimate"] / se if row["se"] else None, 0.1), _p(row["p"])
        last = _between(row["low"], row["high"], se)
        if ratio and row["part"] in ("mean", "zero"):
            last = _interval(row, True)
        elif ratio:
            test, last = ("", ""), f"({last})"
        figures = number(row["estimate"], se / 10), number(row["se"], se / 10), *test
        rows.append([_label(row), *figures, last, *[_figure(row["widening"], 0.1)] * noisy])
    interval = f"{_capital(ratio)} (95% interval)" if ratio else "95% interval"
    header = ["Term", "Estimate", "Std. error", "z", "p", interval, *["Widening"] * noisy]
    legend = "Standard errors are the sandwich's."
    if noisy:
        legend = (
            "Standard errors allow for sampling, noise and clipping. Widening is an interval's "
            "width over what it would have been with no noise."
        )
    legend = " ".join([legend, *(PARTS[x] for x in PARTS if x in {r["part"] for r in answer.rows})])
    return Table("Coefficients", header, rows, legend)


def _forest(answer: Answer, part: str, ratio: str | None) -> list[Block]:
    keys = ("ratio", "ratio_low", "ratio_high") if ratio else ("estimate", "low", "high")
    lines = [
        Interval(row["term"], *(row[key] for key in keys), text=_interval(row, bool(ratio)))  # type: ignore[misc]
        for row in answer.rows
        if row["part"] == part and row["term"] != "Intercept"
    ]
    if not any(line.drawn for line in lines):
        return []
    title = _capital(ratio or "coefficient")
    caption = f"{title}s with 95% intervals. That of a numeric column is for one of its own units."
    return [forest(caption, title, lines, ratios=bool(ratio))]


def _risks(answer: Answer, results: Results) -> list[Block]:
    if not (measures := answer.details.get("marginal")):
        return []
    difference, ratio = measures
    if difference["note"]:
        return [Paragraph(f"There is no adjusted risk difference or ratio. {difference['note']}")]
    first, second = answer.details["contrast"]
    points = [100 * difference[key] for key in ("estimate", "low", "high")]
    scale = (points[2] - points[1]) / 4
    rows = [
        [f"Risk if all had {first}", percent(difference["risks"][0])],
        [f"Risk if all had {second}", percent(difference["risks"][1])],
        ["Difference, in points", number(points[0], scale), _between(points[1], points[2], scale)],
        ["Ratio", number(ratio["estimate"], 0.1), _between(ratio["low"], ratio["high"], 0.1)],
    ]
    for row, measure in zip(rows[2:], measures, strict=True):
        row += [_figure(measure["widening"], 0.1)] * bool(results.terms.budget)
    header = ["Measure", "Estimate", "95% interval", *["Widening"] * bool(results.terms.budget)]
    legend = "Each is the model's mean over the people analysed, with their other columns as found."
    return [Table(f"Adjusted risks by {quoted(answer.question.focus)}", header, rows, legend)]


def _reasons(answer: Answer) -> list[Block]:
    terms: dict[str, list[str]] = {}
    for row in answer.rows:
        if row["note"]:
            terms.setdefault(row["note"], []).append(_label(row))
    return [Paragraph(f"No estimate for {listed(own, 12)}. {why}") for why, own in terms.items()]


def _methods(answer: Answer, results: Results) -> str:
    details, person = answer.details, results.terms.schema.person
    sentences = [
        f"We fitted the {details['title']} “{' '.join(answer.question.formula.split())}” "
        f"to complete cases{LINKS.get(details['family'], '')}.",
        f"Standard errors are robust (sandwich){', clustered by person' * bool(person)}, and "
        "intervals and tests are Wald's.",
        details.get("methods", ""),
    ]
    if details.get("marginal"):
        sentences.append("Risks were standardised over the people analysed (delta method).")
    if results.terms.budget and details["widening"]:
        sentences.append(
            "Each person's score was clipped at a bound chosen from noised counts. Intervals allow "
            f"for the noise, which made the median one {details['widening']:.2f} times as wide."
        )
    return " ".join(filter(None, sentences))


def _interval(row: Row, ratio: bool) -> str:
    keys = ("ratio", "ratio_low", "ratio_high") if ratio else ("estimate", "low", "high")
    estimate, low, high = (row[key] for key in keys)
    if None in (estimate, low, high):
        return "no estimate" if row["estimate"] is None else UNKNOWN
    scale = min((high - low) / 2, low) if ratio else (high - low) / 4
    return f"{number(estimate, scale)} ({_between(low, high, scale)})"


def _between(low: float, high: float, scale: float) -> str:
    return f"{number(low, scale)} to {number(high, scale)}"


def _label(row: Row) -> str:
    return str(
        row["term"] if row["part"] in ("mean", row["term"]) else f"{row['part']}: {row['term']}"
    )


def _figure(value: Any, scale: float) -> str:
    return number(math.nan if value is None else value, scale)


def _p(p: float | None) -> str:
    return f"<{SMALLEST_P}" if p is not None and p < SMALLEST_P else _figure(p, 0.01)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
