"""The table's answer: its rows, its tests and its notes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fedss.analyses.answers import Z95, Answer, Row
from fedss.analyses.people import count_text, with_margins
from fedss.analyses.suppression import is_small
from fedss.analyses.table.comparisons import group_test, standardised_differences, with_holm
from fedss.analyses.table.drift import comparison
from fedss.analyses.table.hiding import hide_column, hide_sizes
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.notes import (
    DIFFERENCE,
    EMPTY,
    FAINT,
    LOST,
    SMALL,
    TELLING,
    TOO_FEW,
    TOO_MANY_ROWS,
    UNSCALED,
)
from fedss.analyses.table.quantiles import RANKS
from fedss.analyses.table.state import State
from fedss.analyses.table.summaries import SIZES, Summaries, Summary
from fedss.arrays import Matrix
from fedss.phrases import number, quoted


def answer_of(layout: Layout, state: State, compare: bool) -> Answer:
    if state.design.lost:
        note = TOO_MANY_ROWS if state.design.exceeded else TOO_FEW
        return Answer({"analysed": None, "missing": None}, notes=[note])
    found = Summaries(layout, state)
    sizes, columns = found.sizes(), [found.column(one) for one in state.variables]
    groups = found.groups(sizes) if layout.names else None
    if found.exact:
        hidden = hide_sizes(sizes, groups, _people(found, SIZES, sizes)[:, 0])
        for one, summary in zip(state.variables, columns, strict=True):
            hide_column(summary, _people(found, str(one.place), summary), hidden, layout.weighted)
    names = [*layout.names, None]
    rows = [
        *_rows(sizes, names, found.exact),
        *(_rows(groups, [None], found.exact) if groups else ()),
    ]
    for summary in columns:
        if layout.names:
            summary.figures[DIFFERENCE] = standardised_differences(summary)
        rows += _rows(summary, names, found.exact)
    survey = found.exact and layout.weighted
    tests = [group_test(summary, survey) for summary in columns if layout.names]
    people, details = _analysed(found, sizes), _details(found)
    if compare and len(layout.public):
        repeats = sizes.cells[-1, 0] / max(found.people, 1) if people["analysed"] else 1
        details["public"] = comparison(layout, columns, max(repeats, 1))
    return Answer(people, rows, with_holm(tests), _notes(found, people), details)


def _people(found: Summaries, key: str, summary: Summary) -> Matrix:
    """Without noise: the people in each of a summary's cells, who may be fewer than its rows."""
    if (reading := found.state.readings.get(f"people {key}")) is None:
        return summary.cells
    people = np.rint(reading.sums).reshape(-1, summary.cells.shape[1])
    if key == SIZES:
        people[-1] = found.people
    return people[-len(summary.cells) :]


def _rows(summary: Summary, groups: Sequence[str | None], exact: bool) -> Iterator[Row]:
    for measure, figures in summary.figures.items():
        held = measure in ("mean", "sd", "total", DIFFERENCE)
        levels = summary.levels if summary.levels and measure != "missing" else [None]
        names = groups[1:-1] if measure == DIFFERENCE else groups
        values = np.stack([figures.estimate, figures.low, figures.high], axis=-1).tolist()
        for j, level in enumerate(levels):
            for i in np.roll(range(len(names)), measure != DIFFERENCE):
                estimate, low, high = values[i][j]
                note = None
                if not math.isfinite(estimate + low + high):
                    estimate = low = high = math.nan
                    note = _reason(summary, measure, i, j) if exact else LOST
                elif not exact and low == 0 and measure not in (*RANKS, DIFFERENCE):
                    note = FAINT
                yield {
                    "column": summary.name,
                    "level": level,
                    "group": names[i],
                    "measure": measure,
                    "estimate": estimate,
                    "low": low,
                    "high": high,
                    "capped_at": summary.cap if held else None,
                    "floored_at": summary.floor if held else None,
                    "note": note,
                }


def _reason(summary: Summary, measure: str, i: int, j: int) -> str:
    if measure == DIFFERENCE:
        hidden = summary.hidden["share" if summary.levels else "mean"][[0, i + 1], j].any()
        return TELLING if hidden else EMPTY
    if summary.unscaled and measure in ("mean", "sd", "total"):
        return UNSCALED
    return (EMPTY, TELLING, SMALL)[int(summary.hidden[measure][i, j])]


def _analysed(found: Summaries, sizes: Summary) -> dict[str, Any]:
    rows, layout = sizes.figures["count"].estimate[-1, 0], found.layout
    people: dict[str, Any] = {"analysed": found.people, "missing": found.ungrouped}
    people |= {"rows": rows} if found.state.design.clustered else {}
    if layout.weighted:
        total = sizes.figures["total"].estimate[-1, 0]
        people["effective"] = min(total / found.typical[-1, 0], found.people)
    if math.isnan(rows):
        people = dict.fromkeys(people) | {"missing": found.ungrouped}
    whose = found.state.readings.get(f"people {SIZES}")
    if found.exact and is_small(whose.sums[0, -1] if whose else found.ungrouped):
        people["missing"] = None
    whole = {k: x if x is None or k == "effective" else round(x) for k, x in people.items()}
    design, noise = found.state.design, _noise(found, SIZES, np.eye(1))
    analysed = design.people_sd if design.clustered else noise
    return with_margins(whole, analysed=analysed, rows=noise, missing=_ungrouped_noise(found))


def _noise(found: Summaries, key: str, sums: Matrix) -> float:
    """The largest sd of the noise on these sums of a tally's cells."""
    return math.sqrt(found.tallies[found.counted][key].noise(sums).max())


def _ungrouped_noise(found: Summaries) -> float:
    return found.state.readings[f"{found.counted} {SIZES}"].noise * (found.layout.by is not None)


def _details(found: Summaries) -> dict[str, Any]:
    design, layout = found.state.design, found.layout
    columns = [
        {
            "name": layout.column(one.place).name,
            "kind": "levels" if one.shape is None else "binary" if one.levels else "number",
            "skewed": bool(not one.levels and one.shape and one.shape.skewed),
        }
        for one in found.state.variables
    ]
    noises = [_noise(found, SIZES, np.eye(1))]
    for one in found.state.variables:  # of a number, only the missing are printed as a count
        cells = np.eye(found.tallies[found.counted][str(one.place)].counts.shape[1])
        noises.append(_noise(found, str(one.place), cells if one.levels else cells[-1:]))
    return {
        "by": None if layout.by is None else layout.column(layout.by).name,
        "groups": layout.names,
        "columns": columns,
        "count_margin": Z95 * max(noises),
        "rows_capped_at": design.rows if design.trimmed and design.clustered else None,
        "weight_capped_at": design.weight if design.trimmed and layout.weighted else None,
    }


def _notes(found: Summaries, people: dict[str, Any]) -> list[str]:
    layout, design, notes = found.layout, found.state.design, []
    if layout.by is not None and found.ungrouped > 3 * _ungrouped_noise(found):
        count = count_text(people, "missing", noisy=not found.exact)
        notes.append(
            f"{'A few' if people['missing'] is None else count} rows have no "
            f"{quoted(layout.column(layout.by).name)}, and are left out of the whole table."
        )
    if layout.weighted:
        notes.append(
            "Counts are of rows, and all other figures are weighted. Strata and sampling units "
            "are not modelled, so intervals may be too narrow for a clustered sample."
        )
    if design.trimmed and layout.weighted:
        notes.append(
            f"One person's weight counts up to {number(design.weight, design.weight / 10)}. Too "
            "few pass that to be seen through the noise. If they weigh far more, totals are low."
        )
    return notes
