"""From what study.toml declares, and the public rows, to the study's columns."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fedss import limits
from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.formulas.building import evaluate, stack
from fedss.formulas.conditions import parse_value
from fedss.queries.variables import Derived, Variables
from fedss.study.checks import check_variables
from fedss.study.config import Config, DerivedConfig
from fedss.tables.filemap import FileMap
from fedss.tables.schema import Column, Schema


def read_columns(config: Config, path: Path) -> tuple[list[Column], Matrix]:
    """The file's own columns, and their public rows."""
    try:
        columns = [column.declared() for column in config.columns]
        check_variables(Variables(Schema(tuple(columns), config.person)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if config.public:
        only = config.questions[0] if len(config.questions) == 1 else None
        outcome = only.outcome if only and only.kind == "prediction" else None
        return with_public_rows(path.parent / config.public, columns, unread=outcome)
    if vague := [column.name for column in columns if not column.declared]:
        raise InputError(
            f'{path}: with no public rows, "{vague[0]}" needs a range or levels. Add one.'
        )
    return columns, np.empty((0, len(columns)))


def with_public_rows(
    source: Any, columns: list[Column], file_map: FileMap | None = None, unread: str | None = None
) -> tuple[list[Column], Matrix]:
    """Read these columns and no others. The rows may lack one that has a range or levels."""
    from fedss.tables.public import read_public
    from fedss.tables.source import open_tables

    table = next(open_tables(source, [column.name for column in columns], file_map))
    found = table.matches([table.file_map.column(c.name).name or c.name for c in columns])
    places = [
        at
        for at, column in enumerate(columns)
        if not column.declared or (found[at] and column.name != unread)
    ]
    read, cells = read_public(source, [columns[at] for at in places] or columns, file_map)
    if len(cells) > limits.MAX_PUBLIC_ROWS:
        raise InputError(
            f"{len(cells):,} public rows are too many. Keep {limits.MAX_PUBLIC_ROWS:,}."
        )
    values, described = (
        np.full((len(cells), len(columns)), np.nan),
        dict(zip(places, read, strict=False)),
    )
    values[:, places] = cells[:, : len(places)]
    return [described.get(at, column) for at, column in enumerate(columns)], values


def variables_of(config: Config, columns: list[Column], public: Matrix) -> tuple[Variables, Matrix]:
    """With the public rows in the study's columns, less those known to lie outside the cohort."""
    schema = Schema(tuple(columns), config.person or None, config.weights or None)
    variables = Variables(schema, (), config.where, config.sites * config.by_site)
    inputs = variables.with_site(public, None)
    for one in config.derived:
        derived = Derived(_derived_column(one, variables, inputs), one.expression)
        variables = replace(variables, derived=(*variables.derived, derived))
    check_variables(variables)
    held = stack([value for _, value in variables.undated])
    values, *met = evaluate([held, *(one for _, one in variables.criteria)], inputs)
    inside = np.hstack([np.ones((len(values), 1)), *met]) != 0
    return variables, values[inside.all(axis=1)]


def _derived_column(one: DerivedConfig, variables: Variables, public: Matrix) -> Column:
    """Its range follows from its inputs' declared ranges, or else is that of the public rows."""
    value = parse_value(one.expression, variables.scope, f'the derived column "{one.name}"')
    column, given = replace(value.kind, name=one.name, mean=math.nan, sd=math.nan), one.declared()
    if given.declared:
        column = given
    cells = evaluate([value.expression], public)[0]
    cells = cells[(cells >= column.low) if column.declared else ~np.isnan(cells)]
    if column.levels or column.date:
        return column
    if not (column.declared and column.high - column.low < math.inf) and np.ptp([*cells] or 0):
        column = replace(column, low=float(cells.min()), high=float(cells.max()), declared=False)
    if not column.high - column.low < math.inf:
        raise InputError(
            f'The range of the derived column "{one.name}" does not follow from those of its '
            "inputs. Give it a row in the dictionary, with min and max."
        )
    return replace(column, mean=cells.mean(), sd=cells.std()) if len(cells) else column
