"""Table 1 beside the public rows, and whether the cohort differs from them."""

from collections.abc import Mapping, Sequence
from typing import Any

from fedss.analyses.answers import Results, Row
from fedss.phrases import listed, number, quoted, short
from fedss.reports.blocks import Block, Paragraph, Table
from fedss.reports.figures import Interval, forest
from fedss.reports.table.cells import Cells, between
from fedss.reports.table.lines import heading, legend, lines

MOST_DRAWN = 15
WIDEST = 2  # standard deviations: a wider interval would only stretch the axis


def part_blocks(content: Mapping[str, Any], results: Results) -> list[Block]:
    """`content` has the "people", "rows", "notes" and "details" of a table that has no groups."""
    if not content["rows"]:
        return [Paragraph(note) for note in content["notes"]]
    cells, public = (
        Cells(content, results.terms.budget is not None),
        content["details"].get("public"),
    )
    theirs = Cells({"rows": public["rows"]}, noisy=False) if public else None
    known = {row["column"] for row in public["rows"]} if public else set()
    header = ["Column", heading(cells, None, "Cohort"), "95% interval"]
    header += [f"Public rows (n = {public['people']:,})"] if public else []
    rows = [
        [line.label, *line.cell(cells, None)]
        + ([line.cell(theirs, None).text] if theirs and line.column in known else [])
        for line in lines(cells)
        if line.label
    ]
    caption = "The people at all sites together" + ", beside the public rows" * bool(public) + "."
    table = Table(caption, header, rows, legend(cells, rows))
    return [table, *_drift(public["differences"] if public else [])]


def _drift(differences: Sequence[Row]) -> list[Block]:
    clearest: dict[str, Row] = {}
    for row in sorted(differences, key=lambda x: (not x["clear"], min(-x["low"], x["high"]))):
        if row["clear"] or row["high"] - row["low"] < WIDEST:
            clearest.setdefault(row["column"], row)
    if not clearest:
        return []
    text = "No column shows a clear difference between the cohort and the public rows."
    if clear := [quoted(name) for name, row in clearest.items() if row["clear"]]:
        text = f"The cohort and the public rows differ clearly in {listed(clear, 8)}."
    drawn = [
        Interval(
            short(name) + (f": {short(row['level'])}" if row["level"] else ""),
            *(row["estimate"], row["low"], row["high"]),
            f"{number(row['estimate'], 0.1)} ({between(row, 0.1)})",
        )
        for name, row in list(clearest.items())[:MOST_DRAWN]
    ]
    caption = (
        "The cohort less the public rows, in standard deviations, with 95% intervals: the clearest "
        "first. By chance, one interval in twenty leaves out zero."
    )
    return [Paragraph(text), forest(caption, "Standardised difference", drawn)]
