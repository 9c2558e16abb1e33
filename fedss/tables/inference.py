"""Which columns of some tables can predict, and whether each holds numbers or levels."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fedss.arrays import Vector
from fedss.errors import InputError
from fedss.limits import MAX_LEVELS
from fedss.tables import identifiers
from fedss.tables.columns import WholeColumn, load_columns, mapped_names, stream_columns
from fedss.tables.filemap import FileMap
from fedss.tables.levels import Labels
from fedss.tables.order import in_order
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import level_key, name_key, quoted
from fedss.tables.table import Block, Table

HEAD_CELLS = 2**21  # where rows are streamed, this many cells at the top settle the columns' types
MAX_HEAD_ROWS = 200_000

Mapped = tuple[Any, FileMap | None]  # one table, as a path or a data frame, with its map
Values = dict[str, Vector | Labels]


def predictors(
    tables: Sequence[Table],
    names: Sequence[str] | None,
    exclude: Sequence[str],
    rows: int | None = None,
) -> tuple[Values, list[str]]:
    """The values of the named columns, or of all that are fit to use; and notes on the others.

    `exclude` have other roles, and need not be in the tables. Only the first `rows` are read.
    """
    first, keys = tables[0], set(map(name_key, exclude))
    barred = {place for places in _matches(first, exclude) for place in places}
    barred |= {place for place, name in enumerate(mapped_names(first)) if name_key(name) in keys}
    if names is not None:
        _check_choice(names, first.find(names), barred)
        return {name: column.read() for name, column in loaded(tables, names, rows).items()}, []
    chosen, notes = _candidates(tables, barred)
    found: Values = {}
    for name, column in loaded(tables, chosen, rows).items():
        if isinstance(values := screened(column), str):
            notes.append(left_out(name, values))
        else:
            found[name] = values
    return found, notes


def loaded(
    tables: Sequence[Table], names: Sequence[str], rows: int | None
) -> dict[str, WholeColumn]:
    """The stacked tables' first `rows`, or all."""
    columns: dict[str, WholeColumn] = {}
    wanted = rows or 0

    def head(read: Callable[[], Iterator[Block]]) -> Iterator[Block]:
        nonlocal wanted
        for block in read():
            yield block.only(np.arange(min(wanted, len(block.rows))))
            if (wanted := wanted - len(block.rows)) <= 0:
                return

    for table in tables:
        if rows is None or wanted > 0:
            top = table if rows is None else replace(table, read=partial(head, table.read))
            load_columns(top, names, columns)
    return columns


def opened(sources: Sequence[Mapped], expected: Sequence[str]) -> tuple[list[Table], int]:
    """The tables, and how many of their rows are the top."""
    tables = [open_table(source, expected, file_map) for source, file_map in sources]
    return tables, min(max(HEAD_CELLS // len(tables[0].header), 1), MAX_HEAD_ROWS)


def screened(column: WholeColumn) -> Vector | Labels | str:
    """The values of a column that nobody chose, or the reason to leave it out."""
    reason = identifiers.by_name(column.name)
    if reason and not identifiers.is_yes_or_no(column.labels()):
        return reason
    try:
        values = column.read()
    except InputError:
        if reason := identifiers.by_pattern(column.labels()):
            return reason
        raise
    if isinstance(values, Labels):
        return identifiers.by_text(values) or values
    if identifiers.is_survey_weight(described(Column(column.name), values)):
        return "it looks like a survey's weights, which are no predictor"
    return identifiers.by_numbers(values) or values


def described(column: Column, values: Vector) -> Column:
    known = values[~np.isnan(values)]
    if column.levels:
        column = replace(column, low=0.0, high=len(column.levels) - 1.0)
    if column.date or not len(known):
        return column
    return replace(
        column,
        low=column.low if math.isfinite(column.low) else float(known.min()),
        high=column.high if math.isfinite(column.high) else float(known.max()),
        mean=float(known.mean()),
        sd=float(known.std()) if known.min() < known.max() else 0.0,
    )


def spellings(source: Mapped, names: Sequence[str]) -> dict[str, list[str]]:
    """Each column's levels in all of one table's rows: a sorted file shows some only at its end."""
    seen: dict[str, dict[str, str]] = {name: {} for name in names}
    for block in stream_columns([source[0]], text=names, file_map=source[1]) if names else ():
        for name, labels in block.items():
            for level in labels.levels if isinstance(labels, Labels) else ():
                seen[name].setdefault(level_key(level), level)
            if len(seen[name]) > MAX_LEVELS:
                raise InputError(
                    f"{quoted(name)} has over {MAX_LEVELS:,} levels. Group them, or leave it out."
                )
    return {name: list(own.values()) for name, own in seen.items()}


def joined_levels(tables: Iterable[dict[str, list[str]]]) -> dict[str, tuple[str, ...]]:
    """From each table's `spellings`: the levels in order, each as it was first spelt."""
    seen: dict[str, dict[str, str]] = {}
    for found in tables:
        for name, levels in found.items():
            seen[name] = {level_key(level): level for level in levels} | seen.get(name, {})
    return {name: in_order(own.values()) for name, own in seen.items()}


def left_out(name: str, reason: str) -> str:
    return f"Left out {quoted(name)}: {reason}."


def no_predictor(place: str, notes: Sequence[str]) -> InputError:
    cause = " ".join([f"{place} has no column to predict from.", *notes[:10]])
    return InputError(f"{cause} Name the predictors with --columns.")


def _candidates(tables: Sequence[Table], barred: set[int]) -> tuple[list[str], list[str]]:
    header, chosen, notes = mapped_names(tables[0]), [], []
    copies = zip(*(_matches(table, header) for table in tables), strict=True)
    for place, (name, found) in enumerate(zip(header, copies, strict=True)):
        if not name:
            notes.append(f"Left out column {place + 1}: it has no name.")
        elif place in barred:
            continue
        elif len(found[0]) > 1 and (reason := identifiers.by_name(name)):
            notes.append(left_out(name, reason))
        elif not all(found):
            notes.append(left_out(name, "not every table has it"))
        else:
            chosen.append(name)
    return chosen, notes


def _matches(table: Table, names: Sequence[str]) -> list[list[int]]:
    return table.matches([table.file_map.column(name).name or name for name in names])


def _check_choice(names: Sequence[str], places: list[int], barred: set[int]) -> None:
    seen = set()
    for name, place in zip(names, places, strict=True):
        if place in barred:
            raise InputError(
                f"{quoted(name)} is the outcome, the person or the bag, so it cannot be a "
                "predictor. Take it out of the list of columns."
            )
        if place in seen:
            raise InputError(f"The list of columns has {quoted(name)} twice. Name it once.")
        seen.add(place)
