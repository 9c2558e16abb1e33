"""Which columns make up a point. The workers look, so that no file has to be read here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from fedss.distributions.bags import MAX_COLUMNS
from fedss.distributions.tables import path_of, width
from fedss.distributions.workers import Task, Workers
from fedss.errors import InputError
from fedss.tables import identifiers
from fedss.tables.columns import Labels, WholeColumn, load_columns, stream_columns
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import level_key, listed, quoted

HEAD_BLOCKS = 2  # a column's type is judged by the first file's first few megabytes


def point_columns(
    sources: Sequence[Any], bag: str, outcome: str, names: Sequence[str], workers: Workers
) -> tuple[list[Column], list[str]]:
    """The named columns, or all that can be used; and notes on those left out."""
    look = Task(partial(_kinds, sources[0], bag, outcome, names), path_of(sources[0]))
    ((categorical, notes),) = workers.results([look])
    levels: dict[str, dict[str, str]] = {name: {} for name in categorical if categorical[name]}
    tasks = [Task(partial(_levels, s, list(levels)), path_of(s)) for s in sources if levels]
    for found in workers.results(tasks):
        for name in levels:
            levels[name] = found[name] | levels[name]
    columns = []
    for name in categorical:
        own = tuple(level for _, level in sorted(levels.get(name, {}).items()))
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
    source: Any, bag: str, outcome: str, names: Sequence[str]
) -> tuple[dict[str, bool], list[str]]:
    """For each column to use, whether it is categorical."""
    asked = [bag, outcome, *names]
    table = open_table(source, asked)
    places = table.find(asked)
    if len(set(places)) < len(places):
        twice = [name for name, at in zip(asked, places, strict=True) if places.count(at) > 1]
        raise InputError(
            f"The column {listed(dict.fromkeys(twice))} is named twice among the bag, the outcome "
            "and the points' columns. Give each column one role."
        )
    chosen = list(names) or [n for at, n in enumerate(table.header) if n and at not in places]
    head: dict[str, WholeColumn] = {}
    top = replace(table, read=lambda: islice(table.read(), HEAD_BLOCKS))
    load_columns(top, [bag, *chosen], head)
    bags = head.pop(bag).labels()
    kinds, notes = {}, []
    for name, column in head.items():
        if not names and (reason := _objection(column, bags)):
            notes.append(f"Left out {quoted(name)}: {reason}.")
        else:
            kinds[name] = isinstance(column.read(), Labels)
    return kinds, notes


def _objection(column: WholeColumn, bags: Labels) -> str | None:
    """Why a column that nobody named should not be used."""
    if reason := identifiers.by_name(column.name):
        return reason
    try:
        values = column.read()
    except InputError:
        if reason := identifiers.by_pattern(column.labels()):
            return reason
        raise
    empty = values.codes < 0 if isinstance(values, Labels) else np.isnan(values)
    if empty.mean() > 0.5:
        return "it is mostly empty"
    if not isinstance(values, Labels):
        return identifiers.by_numbers(values)
    if len(bags.levels) > 3 and np.array_equal(values.codes, bags.codes):
        return "it is another name for the bag"
    return identifiers.by_text(values)


def _levels(source: Any, names: list[str]) -> dict[str, dict[str, str]]:
    """For each column, the first spelling of each of its levels."""
    found: dict[str, dict[str, str]] = {name: {} for name in names}
    for block in stream_columns([source], text=names):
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
