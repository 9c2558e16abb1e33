"""A site's file as the rows of a study."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.tables.cells import Cells
from fedss.tables.encoding import encode, encoders
from fedss.tables.filemap import FileMap, section
from fedss.tables.findings import Findings, review
from fedss.tables.people import People
from fedss.tables.redcap import Records
from fedss.tables.schema import Schema
from fedss.tables.source import open_table
from fedss.tables.spelling import name_key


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
        records, people = Records(table), People(table, places[-1]) if schema.person else None
        for block in table.blocks():
            if not schema.person:
                records.check(block)
            targets = outcome(block)
            usable = ~np.isnan(targets)
            values = encode(predictors, block, None if usable.all() else usable)
            if not schema.outcome.levels:
                targets = np.clip(targets, schema.outcome.low, schema.outcome.high)
            if len(values):
                yield Rows(values, targets[usable], people(block, usable) if people else None)
        if people:
            people.check()
        self.findings = review(table, [encoder.tally for encoder in predictors], outcome.tally)
        known = set(map(name_key, names))
        self.findings.notes += [
            f"The map's {section(name)} was not used: the study has no such column."
            for name in self._map.columns
            if name_key(name) not in known
        ]
