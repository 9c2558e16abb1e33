"""Declared columns as a matrix, with a tally of what was found in each."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.tables import cells as arrow
from fedss.tables.cells import Flags
from fedss.tables.dates import DateReader
from fedss.tables.levels import ABSENT, UNKNOWN, LevelReader
from fedss.tables.numbers import NumberReader
from fedss.tables.schema import Column
from fedss.tables.spelling import trimmed
from fedss.tables.table import Block, Table
from fedss.tables.tally import Tally

MAX_SHOWN = 20
MAX_OUTSIDERS = 20_000  # in a column: the values outside its range among which a pile is sought
MAX_FRACTION = 10  # a range that reaches further counts in percent, and not in fractions


def far_limits(column: Column) -> tuple[float, float]:
    """One range-width beyond the range. A constant column gives no scale to judge by."""
    width = column.high - column.low
    if not width > 0:
        return -np.inf, np.inf
    # A few dozen rows of a skewed column do not show its tail. Of 50 rows, none can lie over
    # 7 standard deviations out; where one does, the tail has been seen.
    above, below = column.high - column.mean, column.mean - column.low
    return column.low - width, column.high + width * (3 if 3 * below < above < 7 * column.sd else 1)


class ColumnEncoder:
    def __init__(
        self, table: Table, place: int, column: Column, tally: Tally | None = None
    ) -> None:
        """`tally` is that of the column in earlier tables."""
        self._table, self.place = table, place
        self.tally = tally or Tally(column, table.header[place], table.file_map)
        self._levels = LevelReader(table, place, column) if column.levels else None
        self._numbers: NumberReader | DateReader
        if column.date:
            self._numbers = DateReader(table, place, column.name)
        elif not column.levels:
            scale = table.file_map.column(column.name).factor
            fractions = not MAX_FRACTION < column.high / scale < np.inf
            self._numbers = NumberReader(table, place, column.name, fractions)
            self._numbers.labelled = self.tally.labelled

    def __call__(self, block: Block, keep: Flags | None = None) -> Vector:
        """The column's numbers. Those in the rows to `keep` are added to the tally."""
        cells, kept = block.columns[self.place], slice(None) if keep is None else keep
        if self._levels is None:
            values = self._numbers(cells, block.rows)
            self._count_numbers(values[kept], block.rows[kept])
            return values
        indices = self._levels(cells, block.rows)
        self._count_levels(indices[kept])
        if len(odd := np.flatnonzero(indices[kept] == UNKNOWN)):
            odd = np.arange(len(cells))[kept][odd]
            self._note(arrow.distinct(arrow.take(cells, odd))[0], block.rows[odd])
            self.tally.encoding_remark = self._table.encoding_remark
            for level, (cell, row) in self._levels.lookalikes.items():
                self.tally.lookalikes.setdefault(level, (cell, self._table.place(row)))
        return np.where(indices < 0, np.nan, indices)

    def _count_levels(self, indices: Integers) -> None:
        counts = np.bincount(indices - UNKNOWN, minlength=2)
        self.tally.missing += int(counts[ABSENT - UNKNOWN])
        self.tally.known += int(counts[2:].sum())
        self.tally.levels.update(dict(enumerate(counts[2:].tolist())))

    def _count_numbers(self, values: Vector, rows: Integers) -> None:
        tally, column, absent = self.tally, self.tally.column, np.isnan(values)
        known = values[~absent] if absent.any() else values
        tally.missing += len(values) - len(known)
        if not len(known):
            return
        low, high = float(known.min()), float(known.max())
        tally.known += len(known)
        with np.errstate(over="ignore", invalid="ignore"):
            tally.total += float(known.sum())
        tally.low, tally.high = min(tally.low, low), max(tally.high, high)
        if low < column.low or high > column.high:
            places = np.flatnonzero((values < column.low) | (values > column.high))
            self._count_outsiders(values[places], rows[places])
            tally.step = tally.step or _step(known[:1000], column)

    def _count_outsiders(self, values: Vector, rows: Integers) -> None:
        tally = self.tally
        if (room := MAX_OUTSIDERS - tally.outside) > 0:
            tally.outsiders.append((self._table.name, rows[:room].copy(), values[:room].copy()))
        tally.outside += len(values)
        floor, ceiling = far_limits(tally.column)
        if len(odd := np.flatnonzero((values < floor) | (values > ceiling))):
            self._note([tally.shown(values[odd[0]], 10)], rows[odd])

    def _note(self, examples: Sequence[str], rows: Integers) -> None:
        tally = self.tally
        tally.odd += len(rows)
        tally.first_odd_place = tally.first_odd_place or self._table.place(rows[0])
        shown = dict.fromkeys([*tally.examples, *map(trimmed, examples[:MAX_SHOWN])])
        tally.examples = list(shown)[:MAX_SHOWN]


def _step(values: Vector, column: Column) -> float:
    inside = sorted(set(values[(values >= column.low) & (values <= column.high)].tolist()))
    if len(inside) < 2:
        return float((values == np.rint(values)).all())
    return float(median(np.diff(inside).tolist()))  # numpy's own would load numpy.ma


def encoders(
    table: Table,
    columns: Sequence[Column],
    places: Sequence[int],
    earlier: Sequence[ColumnEncoder] = (),
) -> list[ColumnEncoder]:
    """They go on with the tallies of the `earlier` table's encoders."""
    tallies = [earlier[at].tally if earlier else None for at in range(len(columns))]
    return [ColumnEncoder(table, *own) for own in zip(places, columns, tallies, strict=False)]


def encode(each: Sequence[ColumnEncoder], block: Block) -> Matrix:
    values = np.empty((len(each), len(block.rows)))
    for index, encoder in enumerate(each):
        values[index] = encoder(block)
    return np.ascontiguousarray(values.T)
