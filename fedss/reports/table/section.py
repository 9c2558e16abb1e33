"""Table 1, its intervals, population totals, and how the groups differ."""

import math
from collections.abc import Iterator, Sequence

from fedss.analyses.answers import Answer, Results, Row
from fedss.analyses.table.notes import DIFFERENCE
from fedss.phrases import UNKNOWN, listed, number, quoted, short
from fedss.reports.blocks import Block, Methods, Result, Table
from fedss.reports.figures import Interval, forest
from fedss.reports.table.cells import Cell, Cells, Name, between, word
from fedss.reports.table.lines import Line, heading, legend, lines
from fedss.reports.table.methods import methods

MOST_GROUPS = 3  # in one table, so that it fits the width of a page
MOST_DRAWN = 25  # standardised differences
LEVEL = 0.05


def blocks(answer: Answer, results: Results) -> list[Block]:
    content = {"people": answer.people, "rows": answer.rows, "details": answer.details}
    cells = Cells(content, results.terms.budget is not None)
    groups, by = cells.details["groups"], cells.details["by"]
    parts = [groups[at : at + MOST_GROUPS] for at in range(0, len(groups), MOST_GROUPS)] or [[]]
    own, tests = list(lines(cells)), {test["column"]: test for test in answer.tests}
    found: list[Block] = [Result(f"{_people(cells)} {_differences(answer.tests, by)}".strip())]
    for intervals in (False, True):
        for at, part in enumerate(parts):
            caption = "95% intervals of the shares, means (SDs) and medians"
            caption = caption if intervals else "Characteristics of the people at all sites"
            caption += (f", by {short(by)}" if by else "") + ", continued" * bool(at) + "."
            shown = [None] * (not at) + list(part)
            found.append(_table(cells, own, shown, {} if at else tests, caption, intervals))
    if "total" in cells.measures:
        found += [_totals(cells, [None] * (not at) + list(part)) for at, part in enumerate(parts)]
    return [*found, *_drawing(cells, own), Methods(methods(cells))]


def _people(cells: Cells) -> str:
    people, about = cells.content["people"], "about " * cells.noisy
    if people["analysed"] is None:
        return "The number of people is hidden, because it or that of a group is small."
    text = f"The table describes {about}{number(people['analysed'], 10)} people"
    text += f", in {about}{number(people['rows'], 10)} rows" if cells.clustered else ""
    if people.get("effective") is not None:
        text += (
            f". Their weights add up to {about}{cells.count(None, None, None, 'total').text}, and "
            f"the effective sample size is {about}{number(people['effective'], 10)}"
        )
    return text + "."


def _differences(tests: Sequence[Row], by: str) -> str:
    made = sorted((x for x in tests if x["p_adjusted"] is not None), key=lambda x: x["p_adjusted"])
    if clear := [quoted(test["column"]) for test in made if test["p_adjusted"] < LEVEL]:
        return f"The groups of {quoted(by)} differ clearly in {listed(clear, 8)}."
    return f"No column shows a clear difference between the groups of {quoted(by)}." if made else ""


def _table(
    cells: Cells,
    own: Sequence[Line],
    groups: Sequence[Name],
    tests: dict[str, Row],
    caption: str,
    intervals: bool,
) -> Table:
    every = cells.details["groups"]
    paired, tests = len(every) == 2, {} if intervals else tests
    header = ["Column", *(heading(cells, group, group or "Everyone") for group in groups)]
    header += ["SMD"] * paired + ["p"] * bool(tests)
    rows = []
    if intervals and cells.noisy:
        rows.append(["n", *(cells.count(None, None, group).interval for group in groups)])
    for line in own:
        found = [line.cell(cells, group) for group in groups]
        found += [_difference(cells, line, every[1])] if paired else []
        row = [line.label, *(cell.interval if intervals else cell.text for cell in found)]
        row += [_p(tests[line.column]["p"]) if line.first else ""] if tests else []
        rows += [row] * (line.first or any(row[1:]))
    if not intervals:
        note = " p is for the test that all groups are alike, before allowing for many tests."
        return Table(caption, header, rows, legend(cells, rows, paired) + note * bool(tests))
    note = "They allow for sampling" + " and for the noise" * cells.noisy + "."
    return Table(
        caption,
        ["Column", *(short(x or "Everyone") for x in groups), *["SMD"] * paired],
        rows,
        note,
    )


def _difference(cells: Cells, line: Line, group: str) -> Cell:
    row = cells.row(line.column, line.level, group, DIFFERENCE)
    if not line.compared:
        return Cell()
    if not row["high"] - row["low"] < 2:
        return Cell(
            word(row) if math.isnan(row["estimate"]) else "lost" if cells.noisy else UNKNOWN
        )
    return Cell(number(row["estimate"], 0.1), between(row, 0.1))


def _p(p: float | None) -> str:
    return UNKNOWN if p is None else "<0.001" if p < 0.001 else f"{p:.{3 if p < 0.1 else 2}f}"


def _totals(cells: Cells, groups: Sequence[Name]) -> Table:
    def line(label: str, column: Name, level: Name) -> list[str]:
        found = [cells.count(column, level, group, "total") for group in groups]
        return [label, *(f"{x.text} ({x.interval})" if x.interval else x.text for x in found)]

    rows = [line("The population", None, None)]
    for column in cells.details["columns"]:
        name = column["name"]
        if column["kind"] == "number":
            rows.append(line(f"{short(name)}, sum", name, None))
        else:
            rows += [[short(name)], *(line(f" {short(x)}", name, x) for x in cells.levels[name])]
    header = ["Column", *(short(group or "Everyone") for group in groups)]
    return Table(
        "Population totals, with 95% intervals.", header, rows, "Each is a sum of weights."
    )


def _drawing(cells: Cells, own: Sequence[Line]) -> Iterator[Block]:
    """The clearest standardised difference of each column."""
    groups = cells.details["groups"]
    best: dict[str, tuple[float, Interval]] = {}
    for line in own:
        for group in groups[1:]:
            row, cell = (
                cells.row(line.column, line.level, group, DIFFERENCE),
                _difference(cells, line, group),
            )
            clarity = max(row["low"], -row["high"])
            if cell.interval and clarity >= best.get(line.column, (-math.inf,))[0]:
                label = short(line.column) + (f": {short(line.level)}" if line.level else "")
                label += f", in {short(group)}" * (len(groups) > 2)
                ends = row["estimate"], row["low"], row["high"]
                best[line.column] = (
                    clarity,
                    Interval(label, *ends, f"{cell.text} ({cell.interval})"),
                )
    if drawn := [one for _, one in sorted(best.values(), key=lambda x: -x[0])[:MOST_DRAWN]]:
        other = quoted(groups[1]) if len(groups) == 2 else "The other groups"
        caption = (
            f"{other} against {quoted(groups[0])}: each column's clearest standardised difference, "
            "with its 95% interval. By chance, one interval in twenty leaves out zero."
        )
        yield forest(caption, "Standardised difference", drawn)
