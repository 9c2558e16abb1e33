"""Join a table of labels to the two sides' tables, by id."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Integers, Vector
from fedss.errors import InputError
from fedss.models import Tables
from fedss.pairwise.columns import list_columns
from fedss.pairwise.objects import (
    NO_ID_CURE,
    IdMatrix,
    Objects,
    objects_by_id,
    read_id_matrix,
    read_objects,
    table_name,
)
from fedss.progress import Progress
from fedss.tables.columns import read_columns
from fedss.tables.filemap import FileMap
from fedss.tables.spelling import name_key
from fedss.v1.pairwise_pb2 import PairwiseOptions

LEFT_ROLES = ("left_features", "left_similarity")


@dataclass(frozen=True)
class Inputs:
    left: Objects
    right: Objects  # `left` itself, where one table serves both sides
    columns: tuple[str, str]  # where `predict` will find the ids
    outcome: str
    pairs: Integers
    y: Vector


def read_inputs(
    options: PairwiseOptions,
    tables: Tables,
    one_set: bool,
    progress: Progress,
    file_map: FileMap | None,
) -> Inputs:
    if options.left and name_key(options.left) == name_key(options.right):
        raise InputError(f'--left and --right are both "{options.left}". Name two columns.')
    if options.matrix:
        inputs = _from_matrix(options, tables, one_set, progress, file_map)
    else:
        inputs = _from_list(options, tables, one_set, progress, file_map)
    if not len(inputs.y):
        raise InputError(f"{table_name(tables['data'], 'data')} has no labels. Give some.")
    return inputs


def _sides(
    tables: Tables,
    columns: Sequence[str],
    named: Sequence[Sequence[str]],
    one_set: bool,
    progress: Progress,
) -> tuple[Objects, Objects]:
    some = [*named[0][:20], *named[1][:20]]  # of both sides, in case the tables are swapped
    left = read_objects(tables, "left", columns[0], some, progress)
    if one_set:
        left = left or objects_by_id(columns[0], [*named[0], *named[1]])
        return left, left
    right = read_objects(tables, "right", columns[1], some, progress)
    if (
        left
        and right
        and left.ids.names == right.ids.names
        and np.array_equal(left.values, right.values)
    ):
        return left, left
    if left and not right and set(named[1]) <= set(left.ids.names):
        progress(
            f"The right side has no table, so it is its ids. If they are the objects of "
            f"{left.ids.home}, give that table for the right side too, or give --symmetry."
        )
    return left or objects_by_id(columns[0], named[0]), right or objects_by_id(columns[1], named[1])


def _matrices(options: PairwiseOptions, tables: Tables, file_map: FileMap | None) -> list[IdMatrix]:
    """Each may have columns of its own."""
    try:
        return [
            read_id_matrix([source], "data", options.left, (), file_map)
            for source in tables["data"]
        ]
    except InputError as error:
        # A header of numeric ids is known by what a side table calls its objects.
        role = next((role for role in ("right_features", *LEFT_ROLES) if tables.get(role)), "")
        if not role:
            raise
        try:
            column = options.left if role in LEFT_ROLES else options.right
            side = read_id_matrix(tables[role], role, column)
        except InputError:
            raise error from None
        has_right_ids = not tables.get("right_similarity")
        across = [side.id_column, *(side.row_ids if has_right_ids else ())]
        return [
            read_id_matrix([source], "data", options.left, across, file_map)
            for source in tables["data"]
        ]


def _from_matrix(
    options: PairwiseOptions,
    tables: Tables,
    one_set: bool,
    progress: Progress,
    file_map: FileMap | None,
) -> Inputs:
    matrices = _matrices(options, tables, file_map)
    first, pairs, labels = matrices[0], [], []
    id_columns = options.left or first.id_column, options.right
    named = [i for m in matrices for i in m.row_ids], [i for m in matrices for i in m.headings]
    left, right = _sides(tables, id_columns, named, one_set, progress)
    corner = name_key(first.id_column)
    if corner and corner == name_key(right.column) != name_key(left.column):
        raise InputError(
            f'The rows of {first.name} are "{first.id_column}", as in {right.ids.home}. They are '
            "the left objects: swap the left and right tables."
        )
    for table in matrices:
        rows = _joined(table.row_ids, f"The rows of {table.name}", left, right)
        columns = _joined(table.headings, f"The header of {table.name}", right, left)
        down, across = np.nonzero(~np.isnan(table.values))
        pairs.append(np.column_stack([rows[down], columns[across]]))
        labels.append(table.values[down, across])
        if blank := table.values.size - len(down):
            progress(f"{table.name}: {blank:,} cells have no label, and are left out.")
    names = options.left or left.column or "left", options.right or right.column or "right"
    if name_key(names[0]) == name_key(names[1]):
        names = options.left or "left", options.right or "right"
    outcome = options.outcome or "value"
    return Inputs(left, right, names, outcome, np.vstack(pairs), np.concatenate(labels))


def _from_list(
    options: PairwiseOptions,
    tables: Tables,
    one_set: bool,
    progress: Progress,
    file_map: FileMap | None,
) -> Inputs:
    name = table_name(tables["data"], "data")
    *names, outcome = list_columns(options, tables, name, file_map)
    numbers = [outcome] if outcome else []
    read: Any = read_columns(
        tables["data"], [*names, *numbers], text=names, numbers=numbers, file_map=file_map
    )
    y = read[outcome] if outcome else np.ones(len(read[names[0]].codes))
    labelled = ~np.isnan(y)
    if not labelled.all():
        progress(f'{name}: {(~labelled).sum():,} rows have no "{outcome}", and are left out.')
    left, right = _sides(
        tables, names, [read[column].levels for column in names], one_set, progress
    )
    places = []
    for column, own, other in zip(names, (left, right), (right, left), strict=True):
        codes, levels = read[column].codes, read[column].levels
        if (nameless := labelled & (codes < 0)).any():
            raise InputError(
                f'{name}: data row {nameless.argmax() + 1} has no id in "{column}". {NO_ID_CURE}'
            )
        used, which = np.unique(codes[labelled], return_inverse=True)
        ids = [levels[code] for code in used]
        places.append(_joined(ids, f'{name}, column "{column}"', own, other)[which])
    outcome = outcome or f"{names[0]} beats {names[1]}"
    return Inputs(left, right, (names[0], names[1]), outcome, np.column_stack(places), y[labelled])


def _joined(ids: Sequence[str], where: str, own: Objects, other: Objects) -> Integers:
    cure = "Correct it, or add it there."
    if own is not other and ids and set(ids) <= set(other.ids.names):
        cure = f"These ids are all in {other.ids.home}: swap the left and right tables."
    return own.ids.places(ids, where, cure)
