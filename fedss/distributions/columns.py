"""Which columns make up a point. The workers look, so that no file has to be read here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from fedss.arrays import Vector
from fedss.distributions.bags import MAX_COLUMNS
from fedss.distributions.tables import path_of, width
from fedss.distributions.workers import Task, Workers
from fedss.errors import InputError
from fedss.tables import identifiers
from fedss.tables.columns import Labels, WholeColumn, load_columns, stream_columns
from fedss.tables.filemap import FileMap
from fedss.tables.order import in_order
from fedss.tables.public import screened
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import level_key, listed, quoted

HEAD_CELLS = 2**20  # a column's type is judged by the top of the first file


def point_columns(
    sources: Sequence[tuple[Any, FileMap | None]],
    bag: str,
    outcome: str,
    names: Sequence[str],
    workers: Workers,
) -> tuple[list[Column], list[str]]:
    """The named columns, or all that can be used; and notes on those left out."""
    look = Task(partial(_kinds, *sources[0], bag, outcome, names), path_of(sources[0][0]))
    ((categorical, notes),) = workers.results([look])
    levels: dict[str, dict[str, str]] = {name: {} for name in categorical if categorical[name]}
    tasks = [Task(partial(_levels, *s, list(levels)), path_of(s[0])) for s in sources if levels]
    for found in workers.results(tasks):
        for name in levels:
            levels[name] = found[name] | levels[name]
    columns = []
    for name in categorical:
        own = in_order(levels.get(name, {}).values())
        if len(own) == 1 and not names:
            notes.append(f"Left out {quoted(name)}: it has one value.")
        else:
            columns.append(Column(name, own))
    if not columns:
        raise InputError(
            " ".join(["There is no column to predict from.", *notes[:10]])
            + " Name the points' columns with --columns."
        )
    if width(columns) > MAX_COLUMNS:
        raise InputError(
            f"A point would have {width(columns):,} coordinates, one for each number or level, and "
            f"the limit is {MAX_COLUMNS:,}. Name fewer columns with --columns."
        )
    return columns, notes


def _kinds(
    source: Any, file_map: FileMap | None, bag: str, outcome: str, names: Sequence[str]
) -> tuple[dict[str, bool], list[str]]:
    """For each column to use, whether it is categorical."""
    asked = [bag, outcome, *names]
    table = open_table(source, asked, file_map)
    places = table.find(asked)
    if len(set(places)) < len(places):
        twice = [name for name, at in zip(asked, places, strict=True) if places.count(at) > 1]
        raise InputError(
            f"The column {listed(dict.fromkeys(twice))} is named twice among the bag, the outcome "
            "and the points' columns. Give each column one role."
        )
    chosen = list(names) or [n for at, n in enumerate(table.header) if n and at not in places]
    head: dict[str, WholeColumn] = {}
    last = max(HEAD_CELLS // len(table.header), 1000)  # by rows: a data frame's blocks may be tiny
    top = replace(
        table, read=lambda: takewhile(lambda b: not (b.rows[:1] > last).any(), table.read())
    )
    load_columns(top, [bag, *chosen], head)
    bags = head.pop(bag).labels()
    found = {name: c.read() if names else _screened(c, bags) for name, c in head.items()}
    reasons = {name: values for name, values in found.items() if isinstance(values, str)}
    if not names:
        reasons |= _too_gappy({n: v for n, v in found.items() if not isinstance(v, str)})
    kinds = {name: isinstance(found[name], Labels) for name in found if name not in reasons}
    return kinds, [f"Left out {quoted(name)}: {reason}." for name, reason in reasons.items()]


def _screened(column: WholeColumn, bags: Labels) -> Vector | Labels | str:
    """The values of a column that nobody named, or why it should not be used."""
    values = identifiers.by_name(column.name) or screened(column)
    if isinstance(values, Labels):
        if len(bags.levels) > 3 and np.array_equal(values.codes, bags.codes):
            return "it is another name for the bag"
    elif not isinstance(values, str):
        _, first, which = np.unique(bags.codes, return_index=True, return_inverse=True)
        each = values[first]
        if np.array_equal(values, each[which], equal_nan=True) and identifiers.by_numbers(each):
            return "it numbers the bags"
    return values


def _too_gappy(columns: dict[str, Vector | Labels]) -> dict[str, str]:
    """A gap costs its whole row, so the emptiest columns go until half the rows are complete."""
    gaps = {n: v.codes < 0 if isinstance(v, Labels) else np.isnan(v) for n, v in columns.items()}
    lost, reasons = np.zeros(1, bool), {}
    for name in sorted(gaps, key=lambda name: gaps[name].sum()):
        if (lost | gaps[name]).mean() <= 0.5:
            lost = lost | gaps[name]
        elif gaps[name].mean() > 0.5:
            reasons[name] = "it is mostly empty"
        else:
            reasons[name] = "with its gaps too, most rows would be incomplete"
    return reasons


def _levels(source: Any, file_map: FileMap | None, names: list[str]) -> dict[str, dict[str, str]]:
    """For each column, the first spelling of each of its levels."""
    found: dict[str, dict[str, str]] = {name: {} for name in names}
    for block in stream_columns([source], text=names, file_map=file_map):
        for name, labels in block.items():
            assert isinstance(labels, Labels)
            for level in labels.levels:
                found[name].setdefault(level_key(level), level)
            if len(found[name]) > MAX_COLUMNS:
                raise InputError(
                    f"{quoted(name)} has more than {MAX_COLUMNS:,} levels. "
                    "Group them, or leave the column out with --columns."
                )
    return found
