"""Table 1, its intervals, population totals, and how the groups differ."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from fedss.analyses.answers import Answer, Results, Row
from fedss.analyses.people import count_text
from fedss.analyses.table.notes import DIFFERENCE
from fedss.phrases import UNKNOWN, listed, number, quoted, short
from fedss.reports.blocks import Block, Methods, Result, Table
from fedss.reports.figures import Interval, forest
from fedss.reports.table.cells import Cell, Cells, Name, between, word
from fedss.reports.table.lines import Line, heading, legend, lines
from fedss.reports.table.methods import methods

MOST_GROUPS = 3  # in one table, so that it fits the width of a page
MOST_DRAWN = 25  # standardised differences
LEVEL = 0.01  # for calling a difference clear, after allowing for all columns


def blocks(answer: Answer, results: Results) -> list[Block]:
    content = {"people": answer.people, "rows": answer.rows, "details": answer.details}
    cells = Cells(content, results.terms.budget is not None)
    groups, by = list(cells.details["groups"]), cells.details["by"]
    starts = range(0, len(groups) or 1, MOST_GROUPS)
    parts = [[None] * (not at) + groups[at : at + MOST_GROUPS] for at in starts]
    own = list(lines(cells))
    return [
        Result(f"{_people(cells)} {_differences(answer.tests, by)}".strip()),
        *(_figures(cells, own, part, answer.tests) for part in parts),
        *(_intervals(cells, own, part) for part in parts),
        *(_totals(cells, part) for part in parts if "total" in cells.measures),
        *_drawing(cells, own),
        Methods(methods(cells, results)),
    ]


def _people(cells: Cells) -> str:
    people, about = cells.content["people"], "about " * cells.noisy
    count = partial(count_text, people, noisy=cells.noisy)
    if people["analysed"] is None:
        return "The number of people is hidden, because it or that of a group is small."
    text = f"The table describes {count('analysed')} people"
    text += f", in {count('rows')} rows" if cells.clustered else ""
    if people.get("effective") is not None:
        text += (
            f". Their weights add up to {about}{cells.count(None, None, None, 'total').text}, and "
            f"the effective sample size is {count('effective')}"
        )
    return text + "."


def _differences(tests: Sequence[Row], by: str) -> str:
    made = sorted((x for x in tests if x["p_adjusted"] is not None), key=lambda x: x["p_adjusted"])
    if clear := [quoted(test["column"]) for test in made if test["p_adjusted"] < LEVEL]:
        return f"The groups of {quoted(by)} differ clearly in {listed(clear, 8)}."
    if not made:
        return ""
    text = f"No column shows a clear difference between the groups of {quoted(by)}"
    if (p := made[0]["p_adjusted"]) < 0.05:
        text += f"; the nearest is {quoted(made[0]['column'])} (adjusted p = {_p(p)})"
    return text + "."


def _figures(
    cells: Cells, own: Sequence[Line], groups: Sequence[Name], tests: Sequence[Row]
) -> Table:
    every, p = cells.details["groups"], {test["column"]: test["p"] for test in tests}
    paired, tested = len(every) == 2, bool(tests) and None in groups
    header = ["Column", *(heading(cells, group, group or "Everyone") for group in groups)]
    rows = [
        [line.label, *(cell.text for cell in _line(cells, line, groups))]
        + [_p(p[line.column]) if tested and line.first else ""] * tested
        for line in own
        if line.label
    ]
    note = " p is for the test that all groups are alike, before allowing for many tests."
    caption = _caption("Characteristics of the people at all sites", cells, groups)
    return Table(
        caption,
        header + ["SMD"] * paired + ["p"] * tested,
        rows,
        legend(cells, rows, paired) + note * tested,
    )


def _intervals(cells: Cells, own: Sequence[Line], groups: Sequence[Name]) -> Table:
    header = ["Column", *(short(group or "Everyone") for group in groups)]
    header += ["SMD"] * (len(cells.details["groups"]) == 2)
    rows = [["n", *(cells.count(None, None, group).interval for group in groups)]] * cells.noisy
    for line in own:
        intervals = [cell.interval for cell in _line(cells, line, groups)]
        label = line.brief or line.label.replace(", n (%)", ", %")
        rows += [[label, *intervals]] * (line.first or any(intervals))
    note = "They allow for sampling" + " and for the noise" * cells.noisy + "."
    return Table(_caption("95% intervals", cells, groups), header, rows, note)


def _line(cells: Cells, line: Line, groups: Sequence[Name]) -> list[Cell]:
    every = cells.details["groups"]
    found = [line.cell(cells, group) for group in groups]
    return [*found, _difference(cells, line, every[1])] if len(every) == 2 else found


def _caption(text: str, cells: Cells, groups: Sequence[Name]) -> str:
    by = cells.details["by"]
    return text + (f", by {short(by)}" if by else "") + ", continued" * (None not in groups) + "."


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
    return Table(_caption("Population totals, with 95% intervals", cells, groups), header, rows)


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
