"""What was found in one declared column, and whether it must stop a site."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fedss.arrays import Integers, Vector
from fedss.phrases import counted
from fedss.tables import codes, cures
from fedss.tables.dates import date_text
from fedss.tables.filemap import FileMap, advice
from fedss.tables.schema import Column
from fedss.tables.spelling import listed, quoted

MAX_ODD_SHARE = 0.05


@dataclass
class Tally:
    column: Column
    header: str  # the column's name in the file
    file_map: FileMap = field(default_factory=FileMap)
    missing: int = 0
    known: int = 0
    levels: Counter[int] = field(default_factory=Counter)
    total: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    outside: int = 0  # the column's range
    odd: int = 0  # unknown levels, or numbers far outside the range
    odd_table: bool = False  # whether they are most of the cells in any one table
    examples: list[str] = field(default_factory=list)
    first_odd_place: str = ""
    encoding_remark: str = ""
    lookalikes: dict[int, tuple[str, str]] = field(default_factory=dict)  # by level: cell and place
    # The values outside the range, each with its table's name and its rows.
    outsiders: list[tuple[str, Integers, Vector]] = field(default_factory=list)
    step: float = 0.0  # between neighbouring values within the range
    labelled: dict[float, tuple[str, str]] = field(default_factory=dict)  # by value: code and label

    @property
    def mean(self) -> float | None:
        return self.total / self.known if self.known else None

    @property
    def filled(self) -> int:
        return self.known + (self.odd if self.column.levels else 0)

    @property
    def too_odd(self) -> bool:
        many = self.odd > MAX_ODD_SHARE * (self.filled + self.missing)
        return many or self.odd_table or mostly(self.odd, self.filled)

    @property
    def absent(self) -> list[str]:
        return [level for index, level in enumerate(self.column.levels) if not self.levels[index]]

    def shown(self, value: float, digits: int = 6) -> str:
        return date_text(value) if self.column.date else f"{value:.{digits}g}"

    def expected_range(self) -> str:
        return f"{self.shown(self.column.low)} to {self.shown(self.column.high)}"

    def fault(self) -> str | None:
        """Why this column stops a site, if it does: the place, the cause and the cure."""
        if self.column.levels:
            return self._garbled() or self._odd_cells()
        if self.file_map.column(self.column.name).confirmed:
            return None
        return self._labelled_outsider() or self._odd_cells() or self._pile()

    def oddity(self) -> str:
        """The odd cells, as the rest of a sentence that starts with the first one's place."""
        column, share = self.column, f"{self.odd:,} of {counted(self.filled, 'value')}"
        if column.levels:
            return (
                f"{quoted(self.header)} has {share} that are none of {listed(column.levels)}: "
                f"{listed(self.examples, 5)}.{self.encoding_remark}"
            )
        return (
            f"{quoted(self.header)} has {share} far outside the expected {self.expected_range()}, "
            f"such as {self.examples[0]}."
        )

    def cure(self) -> str:
        column, file_map = self.column, self.file_map
        if column.levels:
            unknown = self.examples, self.absent, column.levels
            return cures.for_unknown_levels(file_map, column.name, *unknown)
        pile = self._find_pile()
        coded = pile and (2 * self.odd <= self.known or codes.is_code(f"{pile[0][0]:.10g}"))
        return self._code_cure(pile[0]) if pile and coded else self._unit_cure()

    def unit_advice(self) -> str:
        column = self.column
        typical = (column.low + column.high) / 2 if math.isnan(column.mean) else column.mean
        return cures.for_other_unit(self.file_map, column.name, typical / (self.mean or math.inf))

    def _odd_cells(self) -> str | None:
        if self.too_odd:
            return f"{self.first_odd_place}: {self.oddity()}\n{self.cure()}"
        return None

    def _garbled(self) -> str | None:
        absent = {i: found for i, found in self.lookalikes.items() if not self.levels[i]}
        for index, (cell, place) in absent.items():
            name, levels = self.column.name, self.column.levels
            pairs = dict(self.file_map.column(name).levels)
            pairs |= {other: levels[i] for i, (other, _) in absent.items()}
            return (
                f"{place}: {quoted(self.header)} is {quoted(cell)} here, and never "
                f"{quoted(levels[index])}.{self.encoding_remark}\nIf they are one level, export "
                f"the file again as CSV UTF-8, or {advice('levels', pairs, name)}."
            )
        return None

    def _labelled_outsider(self) -> str | None:
        for value, (code, label) in self.labelled.items():
            if place := self._place_of(value):
                return (
                    f"{place}: {quoted(self.header)} is {code}, which is labelled "
                    f"{quoted(label)} and lies outside the expected {self.expected_range()}.\n"
                    f"{self._code_cure([value])}"
                )
        return None

    def _pile(self) -> str | None:
        if not (pile := self._find_pile()):
            return None
        values, count = pile
        shown = " or ".join(self.shown(value, 10) for value in values)
        return (
            f"{self._place_of(values[0])}: {quoted(self.header)} is {shown} in "
            f"{counted(count, 'row')}, far from its other values and from the expected "
            f"{self.expected_range()}.\n{self._code_cure(values)}"
        )

    def _find_pile(self) -> tuple[list[float], int] | None:
        if self.outside < codes.MIN_PILE or not self.column.low < self.column.high:
            return None
        values = np.concatenate([values for _, _, values in self.outsiders])
        return codes.pile(values, self.column.low, self.column.high, self.step, self.known)

    def _place_of(self, value: float) -> str | None:
        found = ((name, rows[values == value]) for name, rows, values in self.outsiders)
        return next((f"{name}, row {rows[0]}" for name, rows in found if len(rows)), None)

    def _code_cure(self, values: list[float]) -> str:
        name = self.column.name
        own = self.file_map.column(name)
        cells = [
            date_text(v) if self.column.date else float(f"{(v - own.offset) / own.factor:.12g}")
            for v in values
        ]
        return f"{cures.for_no_value(self.file_map, name, cells)} {cures.for_real_values(name)}"

    def _unit_cure(self) -> str:
        mend = "Mend the cells." if self.column.date else self.unit_advice()
        return f"{mend} {cures.for_real_values(self.column.name)}"


def mostly(odd: int, filled: int) -> bool:
    """In a column that is mostly empty, or a small file among large ones, these cells count."""
    return odd >= 5 and 2 * odd > filled
