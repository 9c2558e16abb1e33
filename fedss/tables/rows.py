"""A site's file as the rows of a study."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.tables.cells import Cells, Flags, take
from fedss.tables.encoding import encode, encoders
from fedss.tables.filemap import FileMap, section
from fedss.tables.findings import Findings, review
from fedss.tables.levels import persons
from fedss.tables.redcap import Records
from fedss.tables.schema import Schema
from fedss.tables.source import open_table
from fedss.tables.spelling import name_key, quoted
from fedss.tables.table import Block, Table


@dataclass(frozen=True)
class Rows:
    values: Matrix  # a column for each predictor: a number or a level's index, or NaN
    outcome: Vector  # within its range, or 0 and 1
    persons: Cells | None  # Arrow text, where the study names a person column


class RowReader:
    """Iterates over blocks of usable rows. Trust none of them until it has ended without error."""

    findings: Findings

    def __init__(self, source: Any, schema: Schema, file_map: FileMap | None = None) -> None:
        self._source, self._schema, self._map = source, schema, file_map or FileMap()

    def __iter__(self) -> Iterator[Rows]:
        schema = self._schema
        columns = [*schema.predictors, schema.outcome]
        names = [column.name for column in columns] + ([schema.person] if schema.person else [])
        table = open_table(self._source, names, self._map)
        places = table.find(names)
        *predictors, outcome = encoders(table, columns, places)
        records = Records(table)
        for block in table.blocks():
            if not schema.person:
                records.check(block)
            targets = outcome(block)
            usable = ~np.isnan(targets)
            values = encode(predictors, block, None if usable.all() else usable)
            if not schema.outcome.levels:
                targets = np.clip(targets, schema.outcome.low, schema.outcome.high)
            if len(values):
                people = _people(table, places[-1], block, usable) if schema.person else None
                yield Rows(values, targets[usable], people)
        self.findings = review(table, [encoder.tally for encoder in predictors], outcome.tally)
        known = set(map(name_key, names))
        self.findings.notes += [
            f"The map's {section(name)} was not used: the study has no such column."
            for name in self._map.columns
            if name_key(name) not in known
        ]


def _people(table: Table, place: int, block: Block, usable: Flags) -> Cells:
    people, nobody = persons(block.columns[place])
    if (nobody := nobody & usable).any():
        raise InputError(
            f"{table.place(block.rows[nobody][0])}: {quoted(table.header[place])} is empty, and "
            "the study must know whose row this is to protect them. Fill it in, or delete the row."
        )
    return people if usable.all() else take(people, np.flatnonzero(usable))
