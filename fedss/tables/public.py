"""What the coordinator's public rows, or a dictionary, declare about a study's columns."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.tables import identifiers
from fedss.tables.columns import WholeColumn, load_columns
from fedss.tables.dictionary import read_dictionary
from fedss.tables.encoding import encode, encoders
from fedss.tables.filemap import FileMap
from fedss.tables.findings import too_odd
from fedss.tables.levels import Labels
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import folded, name_key, quoted

__all__ = ["infer_columns", "read_dictionary", "read_public"]


def infer_columns(
    source: Any,
    names: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    file_map: FileMap | None = None,
) -> tuple[list[Column], list[str]]:
    """The predictors with their levels, and notes on what was left out.

    All that is kept goes to every site. So unless `names` chooses, whatever looks like an
    identifier or free text is left out. `exclude` need not be in the file.
    """
    table = open_table(source, names or (), file_map)
    barred = {place for places in table.matches(exclude) for place in places}
    keys = set(map(name_key, exclude))
    barred |= {place for place, name in enumerate(table.header) if name_key(name) in keys}
    notes = []
    if names is None:
        chosen, copies = [], table.matches(table.header)
        for place, name in enumerate(table.header):
            if not name:
                notes.append(f"Left out column {place + 1}: it has no name.")
            elif place in barred:
                continue
            elif len(copies[place]) > 1 and (reason := identifiers.by_name(name)):
                notes.append(f"Left out {quoted(name)}: {reason}.")
            else:
                chosen.append(name)
    else:
        chosen = list(names)
        _check_choice(chosen, table.find(chosen), barred)
    whole: dict[str, WholeColumn] = {}
    load_columns(table, chosen, whole)
    columns = []
    for name, column in whole.items():
        values = (_by_name(column) or screened(column)) if names is None else column.read()
        if isinstance(values, str):
            notes.append(f"Left out {quoted(name)}: {values}.")
        else:
            columns.append(_declared(table.name, name, values))
    if not columns:
        raise InputError(
            " ".join([f"{table.name} has no column to predict from.", *notes[:10]])
            + " Name the predictors with --columns."
        )
    return columns, table.notes + notes


def read_public(
    source: Any, columns: Sequence[Column], file_map: FileMap | None = None
) -> tuple[list[Column], Matrix]:
    """The declared columns' values, and the columns with their ranges, means and spreads."""
    names = [column.name for column in columns]
    table = open_table(source, names, file_map)
    each = encoders(table, columns, table.find(names))
    values = np.concatenate([encode(each, block) for block in table.blocks()])
    for tally in (encoder.tally for encoder in each):
        if too_odd(tally):
            raise InputError(
                f"{table.place(tally.first_odd_row)}: {tally.oddity()}\n"
                "Correct the cells, or what the study declares for this column."
            )
        if not tally.known:
            raise _empty(table.name, tally.header)
        if not tally.column.levels and max(-tally.low, tally.high) > 1e100:
            raise InputError(
                f"{table.name}: {quoted(tally.header)} has values beyond 1e100. "
                "Empty those cells if they mean no value."
            )
    return [_described(column, values[:, i]) for i, column in enumerate(columns)], values


def _check_choice(names: list[str], places: list[int], barred: set[int]) -> None:
    seen = set()
    for name, place in zip(names, places, strict=True):
        if place in barred:
            raise InputError(
                f"{quoted(name)} is the outcome or the person column, so it cannot be a predictor. "
                "Take it out of the list of columns."
            )
        if place in seen:
            raise InputError(f"The list of columns has {quoted(name)} twice. Name it once.")
        seen.add(place)


def _by_name(column: WholeColumn) -> str | None:
    reason = identifiers.by_name(column.name)
    return None if reason and identifiers.is_yes_or_no(column.labels()) else reason


def screened(column: WholeColumn) -> Vector | Labels | str:
    """The column's values, or the reason to leave it out."""
    try:
        values = column.read()
    except InputError:
        if reason := identifiers.by_pattern(column.labels()):
            return reason
        raise
    if isinstance(values, Labels):
        return identifiers.by_text(values) or values
    return identifiers.by_numbers(values) or values


def _declared(place: str, name: str, values: Vector | Labels) -> Column:
    if not isinstance(values, Labels):
        if np.isnan(values).all():
            raise _empty(place, name)
        return Column(name)
    return Column(name, tuple(sorted(values.levels, key=_natural)))


def _natural(level: str) -> tuple[list[str], str]:
    """An order that owes nothing to that of the rows, with "stage 2" before "stage 10"."""
    parts = re.split(r"(\d+)", folded(level))
    return [part.zfill(20) if part.isdecimal() else part for part in parts], level


def _described(column: Column, values: Vector) -> Column:
    known = values[~np.isnan(values)]
    if column.levels:
        column = replace(column, low=0.0, high=len(column.levels) - 1.0)
    return replace(
        column,
        low=column.low if math.isfinite(column.low) else float(known.min()),
        high=column.high if math.isfinite(column.high) else float(known.max()),
        mean=float(known.mean()),
        sd=float(known.std()) if known.min() < known.max() else 0.0,
    )


def _empty(place: str, name: str) -> InputError:
    return InputError(f"{place}: {quoted(name)} is empty. Fill it in, or leave the column out.")
