"""Declared columns as a matrix, with a tally of what was found in each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fedss.arrays import Integers, Matrix, Vector
from fedss.tables import cells as arrow
from fedss.tables.cells import Flags
from fedss.tables.filemap import advice
from fedss.tables.levels import ABSENT, UNKNOWN, LevelReader
from fedss.tables.numbers import NumberReader
from fedss.tables.schema import Column
from fedss.tables.spelling import counted, listed, quoted, trimmed
from fedss.tables.table import Block, Table

MAX_SHOWN = 20


@dataclass
class Tally:
    column: Column
    header: str  # the column's name in the file
    missing: int = 0
    known: int = 0
    levels: Counter[int] = field(default_factory=Counter)
    total: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    outside: int = 0  # the column's range
    odd: int = 0  # unknown levels, or numbers far outside the range
    examples: list[str] = field(default_factory=list)
    first_odd_row: int = 0

    @property
    def mean(self) -> float | None:
        return self.total / self.known if self.known else None

    @property
    def filled(self) -> int:
        return self.known + (self.odd if self.column.levels else 0)

    def oddity(self) -> str:
        """The odd cells, as the rest of a sentence that starts with the first one's place."""
        column, share = self.column, f"{self.odd:,} of {counted(self.filled, 'value')}"
        if column.levels:
            return (
                f"{quoted(self.header)} has {share} that are none of {listed(column.levels)}: "
                f"{listed(self.examples, 5)}."
            )
        return (
            f"{quoted(self.header)} has {share} far outside the expected {column.low:g} to "
            f"{column.high:g}, such as {self.examples[0]}."
        )

    def cure(self) -> str:
        name, example = self.column.name, self.examples[0]
        if self.column.levels:
            setting = f'levels = {{ {quoted(example)} = "the level that it means" }}'
            return (
                f"Correct the cells, or {advice(name, setting)}; or, if it means no value, "
                f"`missing = [{quoted(example)}]`."
            )
        return (
            f"If the unit differs, {advice(name, 'factor = 0.001')}, with the right factor. For a "
            f"code that means no value, put `missing = [{example}]`; if the values are right, "
            "`confirmed = true`."
        )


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
    def __init__(self, table: Table, place: int, column: Column) -> None:
        self.place, self.tally = place, Tally(column, table.header[place])
        self._levels = LevelReader(table, place, column) if column.levels else None
        self._numbers = NumberReader(table, place, column.name)

    def __call__(self, block: Block, keep: Flags | None = None) -> Vector:
        """The column's numbers. Those in the rows to `keep` are added to the tally."""
        cells, kept = block.columns[self.place], slice(None) if keep is None else keep
        if self._levels is None:
            values = self._numbers(cells, block.rows)
            self._count_numbers(values[kept], block.rows[kept])
            return values
        indices = self._levels(cells)
        self._count_levels(indices[kept])
        if len(odd := np.flatnonzero(indices[kept] == UNKNOWN)):
            odd = np.arange(len(cells))[kept][odd]
            self._note(arrow.distinct(arrow.take(cells, odd))[0], block.rows[odd])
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
            tally.outside += int(np.count_nonzero((known < column.low) | (known > column.high)))
            floor, ceiling = far_limits(column)
            if len(odd := np.flatnonzero((values < floor) | (values > ceiling))):
                self._note([f"{values[odd[0]]:.10g}"], rows[odd])

    def _note(self, examples: Sequence[str], rows: Integers) -> None:
        tally = self.tally
        tally.odd += len(rows)
        tally.first_odd_row = tally.first_odd_row or int(rows[0])
        shown = dict.fromkeys([*tally.examples, *map(trimmed, examples[:MAX_SHOWN])])
        tally.examples = list(shown)[:MAX_SHOWN]


def encoders(table: Table, columns: Sequence[Column], places: Sequence[int]) -> list[ColumnEncoder]:
    return [ColumnEncoder(table, *pair) for pair in zip(places, columns, strict=False)]


def encode(each: Sequence[ColumnEncoder], block: Block, keep: Flags | None = None) -> Matrix:
    values = np.empty((len(each), len(block.rows)))
    for index, encoder in enumerate(each):
        values[index] = encoder(block, keep)
    return np.ascontiguousarray(values.T)
