"""A column's cells as declared levels, or as labels of their own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells
from fedss.tables.filemap import MapNeeded, advice, section
from fedss.tables.formats.decoding import LEGACY
from fedss.tables.garbling import lost_its_accents, recodings
from fedss.tables.redcap import ticks
from fedss.tables.schema import Column
from fedss.tables.spelling import MISSING, TICKS, folded, label, level_key, listed, quoted, trimmed
from fedss.tables.table import Table

ABSENT, UNKNOWN = -1, -2
MAX_EXAMINED = 1000  # different unknown cells in a column; past them, only UTF-8 is tried
PAIRS = [("0", "1"), ("false", "true"), ("unchecked", "checked"), ("no", "yes")]


@dataclass(frozen=True)
class Labels:
    codes: Integers  # places in `levels`, and -1 for missing
    levels: tuple[str, ...]  # in order of first appearance


class Spellings:
    """What the file's value labels and the site's map say about one column's cells."""

    def __init__(self, table: Table, place: int, name: str) -> None:
        self._table, self._place = table, place
        own = table.file_map.column(name)
        self.labels = table.value_labels.get(place, {})
        self.renamed = {level_key(cell): level for cell, level in own.levels.items()}
        self.own_missing = set(map(level_key, own.missing))
        self.missing = MISSING | set(map(level_key, table.file_map.missing))
        told = {*self.renamed, *self.own_missing, *self.missing, *TICKS}
        table.declared.setdefault(place, set()).update(told)

    def distinct(self, cells: Cells, rows: Integers | None = None) -> tuple[list[str], Integers]:
        return arrow.distinct(ticks(self._table, self._place, cells, rows))

    def readings(self, cell: str) -> list[str]:
        """What the cell may stand for, best first: its label, then itself. Nothing, if missing."""
        if not (self.labels or self.renamed or self.own_missing):
            return [cell]
        texts = [text, cell] if (text := self.labels.get(level_key(cell))) else [cell]
        keys = list(map(level_key, texts))
        if self.own_missing.intersection(keys):
            return []
        return [self.renamed[key] for key in keys if key in self.renamed][:1] or texts

    def is_missing(self, readings: list[str]) -> bool:
        key = level_key if len(self.missing) > len(MISSING) else folded
        return not readings or any(key(text) in self.missing for text in readings)

    def as_labels(self, cells: Cells) -> Labels:
        texts, codes = self.distinct(cells)
        names = ["" if self.is_missing(r) else label(r[0]) for r in map(self.readings, texts)]
        return relabelled(codes, names)


def relabelled(codes: Integers, names: Sequence[str]) -> Labels:
    """Give each code a name. Equal names become one level, and "" is missing."""
    places: dict[str, int] = {}
    new = [places.setdefault(name, len(places)) if name else ABSENT for name in names]
    return Labels(np.array([*new, ABSENT], np.int64)[codes], tuple(places))


class LevelReader:
    """Gives each cell its level's index, or ABSENT, or UNKNOWN."""

    def __init__(self, table: Table, place: int, column: Column) -> None:
        self._table, self._place, self._levels = table, place, column.levels
        self._spellings = Spellings(table, place, column.name)
        self._latest: dict[str, int] = {}  # blocks mostly hold the same texts
        self._examined: set[str] = set()
        self.lookalikes: dict[int, tuple[str, int]] = {}  # by level: a garbled spelling and its row
        self._exact = {trimmed(level): index for index, level in enumerate(column.levels)}
        keys = list(map(level_key, column.levels))
        once = Counter(keys)
        self._loose = {key: index for index, key in enumerate(keys) if once[key] == 1}
        for pair in PAIRS:
            if sorted(keys) == sorted(pair):
                # 1 may be "no" as well as "yes", so digits stand only for ticks.
                same = TICKS | ({} if "yes" in pair else {"0": 0, "1": 1})
                self._loose |= {word: keys.index(pair[tick]) for word, tick in same.items()}
        table.declared[place].update(keys)
        for level in self._spellings.renamed.values():
            if self._declared(level) is None:
                raise InputError(
                    f"The map's {section(column.name)} leads to {quoted(level)}, which is no level "
                    f'of the study. Write "your spelling" = one of {listed(column.levels)}.'
                )

    def __call__(self, cells: Cells, rows: Integers) -> Integers:
        texts, codes = self._spellings.distinct(cells, rows)
        self._latest = {t: self._latest[t] if t in self._latest else self._index(t) for t in texts}
        indices = [self._latest[text] for text in texts]
        if UNKNOWN in indices:
            firsts = rows[np.unique(codes, return_index=True)[1]]
            for text, index, row in zip(texts, indices, firsts.tolist(), strict=True):
                if index == UNKNOWN and text not in self._examined:
                    self._examine(text, row)
        return np.array(indices, np.int64)[codes]

    def _examine(self, cell: str, row: int) -> None:
        """One stray byte can change the encoding of a whole file, so a garbled level is a stop."""
        table = self._table
        read_as = table.file_map.encoding or table.assumed_encoding
        if thorough := len(self._examined) < MAX_EXAMINED:
            self._examined.add(cell)
        for encoding, text in recodings(cell, read_as, thorough):
            if self._index(text) == UNKNOWN:
                continue
            cure = "Retype the cells that are garbled, and save the file as CSV UTF-8."
            if read_as and encoding != "utf-8":
                cure = f"Save the file as CSV UTF-8, or {advice('encoding', encoding)}."
            elif table.assumed_encoding == LEGACY:
                cure = "Some other cell is not UTF-8. Retype it, or export the file again."
            raise MapNeeded(
                f"{table.place(row)}: {quoted(table.header[self._place])} is {quoted(cell)}, which "
                f"is {quoted(text)} in the encoding {encoding}.{table.encoding_remark}\n{cure}"
            )
        for index, level in enumerate(self._levels if thorough else ()):
            if lost_its_accents(cell, level):
                self.lookalikes.setdefault(index, (trimmed(cell), row))

    def _declared(self, text: str) -> int | None:
        key = level_key(text)
        loose = self._loose.get(key, self._loose.get(key.removesuffix(".")))
        return self._exact.get(trimmed(text), loose)

    def _index(self, cell: str) -> int:
        readings = self._spellings.readings(cell)
        for text in readings:
            if (index := self._declared(text)) is not None:
                return index
        return ABSENT if self._spellings.is_missing(readings) else UNKNOWN
