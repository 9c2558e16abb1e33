"""A site's file as the rows of a study."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Matrix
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
    values: Matrix  # in the schema's columns: a number, a level's index, or NaN
    persons: Cells | None  # Arrow text, where the study names a person column


class RowReader:
    """Iterates over blocks of rows. Trust none of them until it has ended without error."""

    findings: Findings

    def __init__(self, source: Any, schema: Schema, file_map: FileMap | None = None) -> None:
        self._source, self._schema, self._map = source, schema, file_map or FileMap()

    def __iter__(self) -> Iterator[Rows]:
        schema = self._schema
        names = [column.name for column in schema.columns]
        names += [schema.person] if schema.person else []
        table = open_table(self._source, names, self._map)
        places = table.find(names)
        each = encoders(table, schema.columns, places)
        outcome = next((one for one in each if one.tally.column.name == schema.outcome), None)
        others = [one for one in each if one is not outcome]
        records, people = Records(table), People(table, places[-1]) if schema.person else None
        for block in table.blocks():
            if not schema.person:
                records.check(block)
            everyone = np.ones(len(block.rows), bool)
            if outcome is None:
                values = encode(each, block)
            else:  # the findings describe the rows that have an outcome
                targets = outcome(block)
                usable = ~np.isnan(targets)
                values = encode(others, block, None if usable.all() else usable)
                values = np.insert(values, each.index(outcome), targets, axis=1)
            yield Rows(values, people(block, everyone) if people else None)
        if people:
            people.check()
        self.findings = review(
            table, [one.tally for one in others], outcome.tally if outcome else None
        )
        known = set(map(name_key, names))
        self.findings.notes += [
            f"The map's {section(name)} was not used: the study has no such column."
            for name in self._map.columns
            if name_key(name) not in known
        ]
