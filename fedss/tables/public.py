"""What the coordinator's public rows, or a dictionary, declare about a study's columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.phrases import counted
from fedss.tables.codes import codes_within
from fedss.tables.cures import for_no_value
from fedss.tables.dictionary import read_dictionary
from fedss.tables.encoding import ColumnEncoder, encode, encoders
from fedss.tables.filemap import FileMap
from fedss.tables.inference import described, no_predictor, predictors
from fedss.tables.levels import Labels
from fedss.tables.order import in_order
from fedss.tables.parts import file_of, parts
from fedss.tables.schema import Column
from fedss.tables.source import open_tables
from fedss.tables.spelling import quoted

__all__ = ["infer_columns", "read_dictionary", "read_public", "require_scale"]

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
    tables = list(open_tables(source, names or (), file_map))
    found, notes = predictors(tables, names, exclude)
    notes = [*dict.fromkeys(note for table in tables for note in table.notes), *notes]
    if not found:
        raise no_predictor(tables[0].name, notes)
    for name, values in found.items():
        if not isinstance(values, Labels) and (pile := codes_within(values)):
            notes.append(
                f"{quoted(name)} is {' or '.join(f'{code:g}' for code in pile[0])} in "
                f"{pile[1]:,} rows, apart from its other values, and no site will be stopped by "
                f"it. {for_no_value(tables[0].file_map, name, pile[0])}"
            )
    return [_declared(tables[0].name, name, values) for name, values in found.items()], notes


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
    return [described(column, values[:, i]) for i, column in enumerate(columns)], values


def require_scale(source: Any, values: Matrix) -> None:
    """Refuse public rows that are too few to say how far apart people usually are."""
    first, *others = parts(source)
    name = str(first) if file_of(first) and not others else "The public table"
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


def _declared(place: str, name: str, values: Vector | Labels) -> Column:
    if not isinstance(values, Labels):
        if np.isnan(values).all():
            raise _empty(place, name)
        return Column(name)
    return Column(name, in_order(values.levels))


def _empty(place: str, name: str) -> InputError:
    return InputError(f"{place}: {quoted(name)} is empty. Fill it in, or leave the column out.")
