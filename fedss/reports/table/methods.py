"""A table's methods, for a paper."""

from collections.abc import Mapping
from typing import Any

from fedss.analyses.answers import Results
from fedss.analyses.table.shapes import limits
from fedss.phrases import declared, number, quoted
from fedss.reports.table.cells import Cells
from fedss.reports.table.lines import held_within


def methods(cells: Cells, results: Results) -> str:
    details, weighted = cells.details, "total" in cells.measures
    sentences = [
        "Categorical columns were summarised by counts and by shares of those with a value, and "
        "numeric ones by means, standard deviations and quartiles. Quartiles were read from "
        "histograms whose edges were chosen in earlier rounds.",
        f"Intervals are 95% intervals for sampling{' and the added noise' * cells.noisy}"
        f"{', clustered by person' * cells.clustered}.",
    ]
    if cells.noisy:
        sentences.append(
            "Counts were made to agree with each other by least squares, and none to be negative."
        )
        sentences += _limits(cells, results)
    names = [column["name"] for column in details["columns"]]
    held = {name: held_within(cells.row(name, None, None, "mean")) for name in names}
    if caps := [f"{quoted(name)} was {text}" for name, text in held.items() if text]:
        sentences.append(f"For means and standard deviations, {'; '.join(caps)}.")
    if rows := details.get("rows_capped_at"):
        sentences.append(f"One person counted for at most {declared(rows)} rows.")
    if weight := details.get("weight_capped_at"):
        sentences.append(f"One person's weight was capped at {number(weight, weight / 10)}.")
    if len(details.get("groups", ())) > 1:
        test = "Rao–Scott" if weighted else "Pearson's χ²"
        test = "χ² tests that allow for the noise" if cells.noisy else f"{test} tests"
        sentences.append(
            f"Rows with no {quoted(details['by'])} were left out. Groups were compared by "
            f"standardised differences from the first, by {test} for shares and by Wald tests for "
            "means. A difference was called clear at p < 0.01 after Holm's correction."
        )
    return " ".join(sentences)


def _limits(cells: Cells, results: Results) -> list[str]:
    names = {column["name"] for column in cells.details["columns"] if column["kind"] == "number"}
    numbers = [column for column in results.terms.columns if column.name in names]
    rules = {
        "a value beyond a declared range counted as its end": any(x.declared for x in numbers),
        "a negative value counted as 0 where the public rows had none": any(
            not x.declared and limits(x)[0] == 0 for x in numbers
        ),
    }
    text = ", and ".join(rule for rule, applies in rules.items() if applies)
    return [f"In means and standard deviations, {text}."] * bool(text)


def part_methods(content: Mapping[str, Any], results: Results) -> str:
    """Of a table that is part of another answer."""
    if not content["rows"]:
        return ""
    return methods(Cells(content, results.terms.budget is not None), results) + (
        " The cohort was said to differ from the public rows where a standardised difference "
        "passed 0.1, at p < 0.05 after Bonferroni's correction."
    ) * ("public" in content["details"])
