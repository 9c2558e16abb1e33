"""A side's table: an id for each object, with its features or its similarities."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.limits import MAX_LEVELS
from fedss.pairwise import checks
from fedss.pairwise.gram import checked_similarities
from fedss.pairwise.ids import Ids
from fedss.pairwise.sides import id_values
from fedss.progress import Progress
from fedss.queries.encoding import expand
from fedss.tables.columns import Labels, column_names, read_columns
from fedss.tables.filemap import FileMap, NoHeader, NotANumber
from fedss.tables.parts import file_of
from fedss.tables.schema import Column
from fedss.tables.spelling import name_key, quoted

MOST_DISTINCT = 0.9  # levels for each object: past this, a column of text is taken for names
NO_ID_CURE = 'Give it one, but not "NA" or another word for a missing value.'
HEADER_CURE = "Add a row of names above the ids and the numbers."
NUMERIC_IDS_CURE = (
    "If those are the right ids, put a name in the top left cell, and give it with --left NAME."
)
NUMBERS_CURE = "Correct the cell, or remove the column."


@dataclass(frozen=True)
class Objects:
    column: str  # of the ids, in this table
    ids: Ids
    values: Matrix


@dataclass(frozen=True)
class IdMatrix:
    """A table with a column of ids, and numbers in all others. A feature's level is a column."""

    name: str
    id_column: str
    row_ids: list[str]
    headings: list[str]
    values: Matrix
    notes: list[str]


def table_name(sources: Sequence[Any], role: str) -> str:
    paths = [str(source) for source in sources if file_of(source)]
    return ", ".join(paths) or f'the table "{role}"'


def read_id_matrix(
    sources: Sequence[Any],
    role: str,
    id_column: str,
    across: Sequence[str] = (),
    file_map: FileMap | None = None,
) -> IdMatrix:
    """The ids are in `id_column` if the table has it, and otherwise in its first column.

    `across` are names to look for in the header. Without any, one of numeric ids passes for data.
    """
    expected = [heading for heading in (id_column, *across) if heading]
    name = table_name(sources, role)
    with _cured(NoHeader, NUMERIC_IDS_CURE if role == "data" else HEADER_CURE):
        header = column_names(sources[0], expected, file_map)
    named = [
        heading for heading in header if id_column and name_key(heading) == name_key(id_column)
    ]
    key = (named or header)[0]
    headings = [heading for heading in header if heading and heading != key]
    if not headings:
        raise InputError(f"{name} has ids alone. Give columns of numbers beside them.")
    numbers = () if role.endswith("features") else headings
    with _cured(NotANumber, "" if role == "data" else NUMBERS_CURE):
        columns: Any = read_columns(
            sources, [key, *headings], text=[key], numbers=numbers, file_map=file_map
        )
    codes, levels = columns[key].codes, columns[key].levels
    if not len(codes):
        raise InputError(f"{name} has no rows. Give a row for each object.")
    if codes.min() < 0:
        raise InputError(f"{name}: data row {codes.argmin() + 1} has no id. {NO_ID_CURE}")
    headings, values, notes = _as_numbers({heading: columns[heading] for heading in headings})
    if not headings:
        raise InputError(
            f"{name} has no feature to use. {' '.join(notes[:5])} Leave the table out."
        )
    return IdMatrix(name, key, [levels[code] for code in codes], headings, values, notes)


def _as_numbers(columns: dict[str, Vector | Labels]) -> tuple[list[str], Matrix, list[str]]:
    """A 0/1 column for each level of text. Also each column's heading, and what was left out."""
    kept, values, notes = [], [], []
    for name, cells in columns.items():
        if not isinstance(cells, Labels):
            kept.append(Column(name))
            values.append(cells)
        elif _tells_nothing(cells):
            notes.append(f"Left out {quoted(name)}: it has too many different values.")
        else:
            kept.append(Column(name, cells.levels))
            values.append(cells.codes.astype(float))  # a missing cell, -1, has no level
    headings = [column.name for column in kept for _ in column.levels or [""]]
    return headings, expand(kept, np.array(values).T), notes


def _tells_nothing(cells: Labels) -> bool:
    """As a column of names does, which is the ids over again."""
    return len(cells.levels) > MAX_LEVELS or len(cells.levels) > MOST_DISTINCT * len(cells.codes)


@contextmanager
def _cured(fault: type[NoHeader | NotANumber], cure: str) -> Iterator[None]:
    """The reader advises a map for these faults, and a map cannot mend them here."""
    try:
        yield
    except fault as error:
        if cure:
            raise InputError(f"{error.cause}\n{cure}") from None
        raise


def objects_by_id(column: str, named: Sequence[str]) -> Objects:
    ids = Ids(list(dict.fromkeys(named)), "the labels")
    return Objects(column, ids, id_values(len(ids)))


def read_objects(
    tables: Mapping[str, Sequence[Any]],
    side: str,
    id_column: str,
    named: Sequence[str],
    progress: Progress,
) -> Objects | None:
    """`named` are some ids that the labels use."""
    features, similarity = f"{side}_features", f"{side}_similarity"
    role = features if tables.get(features) else similarity
    if not tables.get(role):
        return None
    table = read_id_matrix(tables[role], role, id_column, named if role == similarity else ())
    for note in table.notes:
        progress(f"{table.name}: {note}")
    repeated, count = Counter(table.row_ids).most_common(1)[0]
    if count > 1:
        raise InputError(f'{table.name}: the id "{repeated}" has {count} rows. Keep one.')
    usable = np.abs(table.values) <= checks.MAX_MAGNITUDE
    if not usable.all():
        row, column = np.argwhere(~usable)[0]
        fault = "missing" if np.isnan(table.values[row, column]) else "too large"
        raise InputError(
            f'{table.name}: "{table.headings[column]}" is {fault} for "{table.row_ids[row]}". '
            "Give a value in every cell, or remove that row or column."
        )
    ids = Ids(table.row_ids, table.name)
    values = table.values if role == features else _similarities(table, ids, progress)
    return Objects(table.id_column, ids, values)


def _similarities(table: IdMatrix, ids: Ids, progress: Progress) -> Matrix:
    """The columns may come in any order."""
    cure = "A similarity table has the same ids down and across."
    if len(ids) > checks.MAX_OBJECTS:
        raise InputError(f"{table.name} has over {checks.MAX_OBJECTS:,} objects. Give fewer.")
    places = ids.places(table.headings, f"The header of {table.name}", cure, "its id column")
    counts = np.bincount(places, minlength=len(ids))
    if (counts != 1).any():
        odd = int((counts != 1).argmax())
        raise InputError(f'{table.name}: "{ids.names[odd]}" has {counts[odd]} columns. {cure}')
    ordered = table.values.T[np.argsort(places)].T
    matrix, negative = checked_similarities(ordered, table.name, ids.names)
    if negative is not None:
        progress(
            f"{table.name} has slightly negative eigenvalues, as from rounding. They count as 0."
        )
    return matrix
