"""Tables with a row per point, as shards of bags."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.arrays import Matrix
from fedss.distributions.bags import MAX_MAGNITUDE, NEVER_LABELED, PointBlock
from fedss.distributions.penalties import Operator
from fedss.errors import InputError
from fedss.phrases import counted
from fedss.progress import Progress
from fedss.queries.encoding import expand, widths
from fedss.tables.columns import Labels, read_columns
from fedss.tables.encoding import encode, encoders
from fedss.tables.filemap import FileMap
from fedss.tables.levels import Spellings
from fedss.tables.parts import file_of, parts
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import quoted


@dataclass(frozen=True)
class TableShard:
    source: Any
    bag: str
    columns: Sequence[Column]
    outcome: str | None = None
    file_map: FileMap | None = None
    report: Progress | None = None  # told of the rows that were left out

    @property
    def path(self) -> str | None:
        return path_of(self.source)

    def blocks(self) -> Iterator[PointBlock]:
        for source in parts(self.source):
            yield from self._blocks(source)

    def _blocks(self, source: Any) -> Iterator[PointBlock]:
        columns = [*self.columns, *([Column(self.outcome)] if self.outcome else [])]
        names = [column.name for column in columns] + [self.bag]
        table = open_table(source, names, self.file_map)
        places = table.find(names)
        each, bags = encoders(table, columns, places), Spellings(table, places[-1], self.bag)
        skipped = 0
        for cells in table.blocks():
            values = encode(each, cells)
            for tally in (encoder.tally for encoder in each):
                if tally.odd:
                    raise InputError(f"{tally.first_odd_place}: {tally.oddity()}\n{tally.cure()}")
                if max(-tally.low, tally.high) >= MAX_MAGNITUDE:
                    raise InputError(
                        f"{table.name}: {quoted(tally.header)} has values beyond "
                        f"±{MAX_MAGNITUDE:g}. Empty those cells if they mean no value."
                    )
            block = self._block(bags.as_labels(cells.columns[places[-1]]), values)
            skipped += block.skipped
            yield block
        if skipped and self.report:
            self.report(f"{table.name}: {skipped_note(skipped)}")

    def _block(self, bags: Labels, values: Matrix) -> PointBlock:
        named = bags.codes >= 0
        labels = np.full((len(bags.levels), 2), np.nan)
        if self.outcome:
            known = named & ~np.isnan(values[:, -1])
            np.fmin.at(labels[:, 0], bags.codes[known], values[known, -1])
            np.fmax.at(labels[:, 1], bags.codes[known], values[known, -1])
        else:
            labels[:] = NEVER_LABELED
        values = values[:, : len(self.columns)]
        rows = np.flatnonzero(named & ~np.isnan(values).any(axis=1))
        rows = rows[np.argsort(bags.codes[rows], kind="stable")]
        points = expand(self.columns, values[rows])
        return PointBlock(bags.levels, points, bags.codes[rows], labels, len(values) - len(rows))


def path_of(source: Any) -> str | None:
    return os.fsdecode(path) if (path := file_of(source)) else None


def width(columns: Sequence[Column]) -> int:
    return sum(widths(columns))


def skipped_note(rows: int) -> str:
    return f"Left out {counted(rows, 'row')} with an empty cell."


def read_operator(sources: Sequence[Any]) -> Operator:
    found = read_columns(sources, [], text=["row", "bag"], numbers=["weight"])
    rows, bags, weights = found["row"], found["bag"], found["weight"]
    assert isinstance(rows, Labels) and isinstance(bags, Labels)
    assert not isinstance(weights, Labels)
    if (rows.codes < 0).any() or (bags.codes < 0).any() or np.isnan(weights).any():
        raise InputError("V's table has an empty cell. Give every entry a row, a bag and a weight.")
    return Operator(rows.codes, [bags.levels[code] for code in bags.codes], weights)
