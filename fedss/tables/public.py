"""What the coordinator's public rows, or a dictionary, declare about a study's columns."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.tables import identifiers
from fedss.tables.columns import WholeColumn, load_columns
from fedss.tables.dictionary import read_dictionary
from fedss.tables.encoding import ColumnEncoder, encode, encoders
from fedss.tables.filemap import FileMap
from fedss.tables.levels import Labels
from fedss.tables.order import in_order
from fedss.tables.parts import file_of
from fedss.tables.schema import Column
from fedss.tables.source import open_tables
from fedss.tables.spelling import counted, name_key, quoted

__all__ = ["infer_columns", "read_dictionary", "read_public", "require_scale", "screened"]

MIN_PUBLIC_ROWS = 10  # the range of fewer leaves out a fifth of all people, or more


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
    tables = open_tables(source, names or (), file_map)
    table = next(tables)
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
    notes, columns = table.notes + notes, []
    for other in tables:
        load_columns(other, chosen, whole)
        notes += [note for note in other.notes if note not in notes]
    for name, column in whole.items():
        values = screened(column) if names is None else column.read()
        if isinstance(values, str):
            notes.append(f"Left out {quoted(name)}: {values}.")
        else:
            columns.append(_declared(table.name, name, values))
    notes += [note for note in table.notes if note not in notes]
    if not columns:
        raise InputError(
            " ".join([f"{table.name} has no column to predict from.", *notes[:10]])
            + " Name the predictors with --columns."
        )
    return columns, notes


def read_public(
    source: Any, columns: Sequence[Column], file_map: FileMap | None = None
) -> tuple[list[Column], Matrix]:
    """The declared columns' values, and the columns with their ranges, means and spreads."""
    names, blocks = [column.name for column in columns], []
    each: list[ColumnEncoder] = []
    for table in open_tables(source, names, file_map):
        each = encoders(table, columns, table.find(names), each)
        blocks += [encode(each, block) for block in table.blocks()]
    values = np.concatenate(blocks)
    for tally in (encoder.tally for encoder in each):
        if tally.too_odd:
            cure = tally.cure() if tally.column.levels else "Correct the cells, or the range."
            raise InputError(f"{tally.first_odd_place}: {tally.oddity()}\n{cure}")
        if file_map and (fault := tally.fault()):  # a study's own copy has no map, and has passed
            raise InputError(fault)
        if not (tally.known or tally.column.declared):
            raise _empty(table.name, tally.header)
        if not tally.column.levels and max(-tally.low, tally.high) > 1e100:
            raise InputError(
                f"{table.name}: {quoted(tally.header)} has values beyond 1e100. "
                "Empty those cells if they mean no value."
            )
    return [_described(column, values[:, i]) for i, column in enumerate(columns)], values


def require_scale(source: Any, values: Matrix) -> None:
    """Refuse public rows that are too few to say how far apart people usually are."""
    name = str(source) if file_of(source) else "The public table"
    rest, different = np.nan_to_num(values[:, ~np.isnan(values).all(axis=0)], nan=np.inf), 0
    enough = min(rest.shape[1] + 1, 3)  # one column of yes and no has only two different rows
    while len(rest) and different < enough:
        rest, different = rest[(rest != rest[0]).any(axis=1)], different + 1
    if len(values) >= MIN_PUBLIC_ROWS and different == enough:
        return
    what = f"only {counted(different, 'different row')}" if len(values) >= MIN_PUBLIC_ROWS else None
    raise InputError(
        f"{name} has {what or counted(len(values), 'row')}, which cannot set the columns' scales. "
        f"Give {MIN_PUBLIC_ROWS} or more that vary as the sites' rows do, and better some "
        "hundreds; or declare the columns with --dictionary alone."
    )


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
    if identifiers.is_survey_weight(_described(Column(column.name), values)):
        return "it looks like a survey's weights, which are no predictor"
    return identifiers.by_numbers(values) or values


def _declared(place: str, name: str, values: Vector | Labels) -> Column:
    if not isinstance(values, Labels):
        if np.isnan(values).all():
            raise _empty(place, name)
        return Column(name)
    return Column(name, in_order(values.levels))


def _described(column: Column, values: Vector) -> Column:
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


def _empty(place: str, name: str) -> InputError:
    return InputError(f"{place}: {quoted(name)} is empty. Fill it in, or leave the column out.")
