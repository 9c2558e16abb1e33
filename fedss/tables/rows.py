"""A site's files as the rows of a study."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.phrases import counted
from fedss.tables.cells import Cells, Flags, take
from fedss.tables.encoding import ColumnEncoder
from fedss.tables.filemap import ColumnMap, FileMap, MapNeeded, advice, section
from fedss.tables.findings import Findings, review
from fedss.tables.parts import Part, file_of, parts
from fedss.tables.people import People
from fedss.tables.repeats import Repeats
from fedss.tables.schema import Column, Schema
from fedss.tables.source import open_table
from fedss.tables.spelling import listed, name_key, quoted
from fedss.tables.table import Block, Table, no_rows
from fedss.tables.tally import Tally, mostly

_OWN_PERSON = "\0person"  # stands for the map's person column, and is no study's name


@dataclass(frozen=True)
class Rows:
    values: Matrix  # in the schema's columns: a number, a level's index, or NaN
    persons: Cells | None  # Arrow text, where the study or the map names a person column


class RowReader:
    """Iterates over blocks of rows. Trust none of them until it has ended without error.

    `sources` is a table, a folder or an archive of them, or a list of these. Where the rows are
    `private`, each person must be known as one, and nobody's rows may change how others' are read.
    """

    findings: Findings

    def __init__(
        self, sources: Any, schema: Schema, file_map: FileMap | None = None, private: bool = True
    ) -> None:
        self._sources, self._schema, self._private = sources, schema, private
        self._map, self._person = file_map or FileMap(), schema.person
        if self._map.person:
            own = {_OWN_PERSON: ColumnMap(name=self._map.person)}
            self._map = replace(self._map, columns={**self._map.columns, **own})
            self._person = _OWN_PERSON

    def __iter__(self) -> Iterator[Rows]:
        sources, notes = parts(self._sources), []
        if self._private:
            _refuse_doubles(sources)
        self._tallies: dict[str, Tally] = {}
        self._people, self._repeats = People(), Repeats()
        for source in sources:
            table = open_table(source, self._names(), self._map)
            yield from self._rows(table)
            notes += [f"{table.name}: {note}" if sources[1:] else note for note in table.notes]
        shown = ", ".join(map(_name, sources[:5])) + f" and {len(sources) - 5:,} more" * bool(
            sources[5:]
        )
        name = "The stack of tables" if sources[1:] else table.name
        if not any(tally.filled + tally.missing for tally in self._tallies.values()):
            raise no_rows(name)
        self._repeats.check()
        self._people.check()
        if sources[1:]:
            notes = [f"Stacked {counted(len(sources), 'table')}: {shown}.", *notes]
        outcome = self._tallies.pop(self._schema.outcome or "", None)
        self.findings = review(name, list(self._tallies.values()), outcome, notes)
        self.findings.notes += self._about_the_map()

    def _names(self) -> list[str]:
        names = [column.name for column in self._schema.columns]
        return [*names, self._person] if self._person else names

    def _rows(self, table: Table) -> Iterator[Rows]:
        schema, places = self._schema, self._places(table)
        table.private, table.sparing = self._private, True
        table.person = places[-1] if self._person else None
        each = {
            column.name: ColumnEncoder(
                table, at, self._checked(column), self._tallies.get(column.name)
            )
            for at, column in zip(places, schema.columns, strict=False)
        }
        self._tallies = {name: encoder.tally for name, encoder in each.items()}
        before = {name: (tally.odd, tally.filled) for name, tally in self._tallies.items()}
        if self._private and not self._map.person:
            self._repeats.begin(
                table, {at for at, c in zip(places, schema.columns, strict=False) if c.levels}
            )
        for block in table.blocks(empty_ok=True):
            values, usable = self._encoded(table, block, each)
            persons = None
            if self._person:
                persons, named = self._people(table, block, usable)
                if not named.all():  # such a row has no outcome either
                    values, persons = values[named], take(persons, np.flatnonzero(named))
            self._repeats.add(block)
            yield Rows(values, persons)
        for name, (odd, filled) in before.items():
            tally = self._tallies[name]
            tally.odd_table |= mostly(tally.odd - odd, tally.filled - filled)

    def _places(self, table: Table) -> list[int]:
        names = self._names()
        if not self._map.person:
            return table.find(names)
        if not table.matches([self._map.person])[0]:
            raise InputError(
                f"{table.name} has no column {quoted(self._map.person)}, which the map names as "
                f"the person. Its columns are {listed(filter(None, table.header), 20)}."
            )
        return table.find(names[:-1]) + table.find(names[-1:])

    def _checked(self, column: Column) -> Column:
        """A weight of zero only leaves its row out, so it is within any range."""
        return replace(column, low=0.0) if column.name == self._schema.weights else column

    def _encoded(
        self, table: Table, block: Block, each: dict[str, ColumnEncoder]
    ) -> tuple[Matrix, Flags | None]:
        """With a single outcome, the findings describe the rows that have one."""
        values, usable = np.empty((len(each), len(block.rows))), None
        places = {name: at for at, name in enumerate(each)}
        if outcome := self._schema.outcome:
            values[places[outcome]] = each[outcome](block)
            usable = ~absent if (absent := np.isnan(values[places[outcome]])).any() else None
        for name, at in places.items():
            if name != outcome:
                values[at] = each[name](block, usable)
        if weights := self._schema.weights:
            _check_weights(table, block, values[places[weights]], each[weights].tally)
        return values.T, usable

    def _about_the_map(self) -> Iterator[str]:
        known = set(map(name_key, [*self._names(), self._schema.person or ""]))
        for name in self._map.columns:
            if name_key(name) not in known:
                yield f"The map's {section(name)} was not used: the study has no such column."
        if self._map.person:
            yield f"Rows that share their {quoted(self._map.person)} are protected as one person."
        tally = self._tallies.get(self._schema.weights or "")
        if tally and tally.outside:
            yield f"Capped {counted(tally.outside, 'weight')} at {tally.column.high:g}."


def _check_weights(table: Table, block: Block, weights: Vector, tally: Tally) -> None:
    name, high = tally.column.name, tally.column.high
    for at in np.flatnonzero(~(weights >= 0))[:1]:
        what = "missing" if np.isnan(weights[at]) else f"negative ({weights[at]:g})"
        raise InputError(
            f"{table.place(block.rows[at])}: the weight {quoted(tally.header)} is {what}.\n"
            "Give the row its weight, or 0 to leave it out."
        )
    for at in np.flatnonzero(weights > high)[:1]:
        if not table.file_map.column(name).confirmed:
            raise MapNeeded(
                f"{table.place(block.rows[at])}: the weight {quoted(tally.header)} is "
                f"{weights[at]:g}, above the study's largest of {high:g}.\nMend it, or ask the "
                "coordinator for a wider range. To have such weights capped, which changes the "
                f"estimates, {advice('confirmed', True, name)}."
            )
    np.minimum(weights, high, out=weights)


def _name(source: Any) -> str:
    return str(source) if file_of(source) else "a data frame"


def _refuse_doubles(sources: list[Any]) -> None:
    seen = set()
    for source in sources:
        identity: Any = id(source)
        if (path := file_of(source)) and path.exists():
            found = path.stat()
            place = (found.st_dev, found.st_ino) if found.st_ino else path.resolve()
            identity = place, source.member if isinstance(source, Part) else None
        if identity in seen:
            raise InputError(
                f"{_name(source)} is given twice, and so are its people. Give it once."
            )
        seen.add(identity)
