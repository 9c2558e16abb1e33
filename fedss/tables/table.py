"""A table of any format, opened: its names, and its cells a block at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.tables.cells import Cells, distinct, take
from fedss.tables.filemap import NAME, FileMap, MapNeeded, line
from fedss.tables.spelling import folded, level_key, listed, name_key, nearest, quoted

MAX_COLUMNS = 20_000
BLOCK_CELLS = 2**19
TOP_ROWS = 200
MOST_SUGGESTED = 20  # lines of a map, for absent columns


@dataclass(frozen=True)
class Block:
    columns: list[Cells]
    rows: Integers  # each row's number, as the user's own program shows it
    blank: Sequence[int] = ()  # rows of bare separators, which were taken out

    def only(self, places: Integers) -> "Block":
        return Block([take(cells, places) for cells in self.columns], self.rows[places], self.blank)

    def without(self, places: Integers) -> "Block":
        return self.only(np.delete(np.arange(len(self.rows)), places)) if len(places) else self


@dataclass
class Table:
    name: str
    header: list[str]
    read: Callable[[], Iterator[Block]]  # from the top, at each call
    # By column: other names that it answers to, and the labels of its codes.
    aliases: Mapping[int, Sequence[str]] = field(default_factory=dict)
    value_labels: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    separator: str | None = None  # of a text file with several columns
    spreadsheet: bool = False  # its numbers had no separators, even where they arrive as text
    assumed_encoding: str | None = None  # once some text has been more than ASCII
    unsaved: Mapping[int, Sequence[int]] = field(default_factory=dict)  # formulas with no result
    used: set[int] = field(default_factory=set)  # the columns that have been asked for
    file_map: FileMap = field(default_factory=FileMap)
    # What the caller knows, set before reading. In a private table no person's rows may change how
    # another's are read, so a guess that rests on the rows gives way to a stop.
    private: bool = False
    sparing: bool = False  # whether a format may leave unread the columns that are not `used`
    person: int | None = None  # the place of the person column
    declared: dict[int, set[str]] = field(default_factory=dict)  # by column: its levels' keys
    # Once reading has begun: the first rows, what readers learned from them, and the latest rows.
    top: Block | None = None
    habits: dict[str, Any] = field(default_factory=dict)
    latest: Block | None = None

    @property
    def semicolons(self) -> bool:
        """As saved where 1.234 is over a thousand."""
        return self.separator == ";"

    @property
    def encoding_remark(self) -> str:
        name = self.assumed_encoding
        return f" The file was assumed to be {name[0].upper()}{name[1:]}." if name else ""

    def blocks(self, empty_ok: bool = False) -> Iterator[Block]:
        for block in self.read():
            if len(block.rows):
                self._refuse_unsaved(block)
                self.latest = block
                self.top = self.top or Block(
                    [c[:TOP_ROWS] for c in block.columns], block.rows[:TOP_ROWS]
                )
                yield block
        self.latest = None
        if not (self.top or empty_ok):
            raise no_rows(self.name)

    def blocks_with_blank_rows(self) -> Iterator[Block]:
        """Between other rows, bare separators are how a row with every cell missing is saved."""
        blank = np.empty(0, np.int64)
        for block in self.blocks():
            blank = np.concatenate([blank, np.array(block.blank, np.int64)])
            inner, blank = np.split(blank, [np.searchsorted(blank, block.rows[-1])])
            if len(inner):
                rows = np.concatenate([block.rows, inner])
                padded = [
                    pa.concat_arrays([c, pa.nulls(len(inner), c.type)]) for c in block.columns
                ]
                block = Block(padded, rows).only(np.argsort(rows))
            yield block

    def needs(self, place: int) -> bool:
        return not self.sparing or place in self.used

    def place(self, row: int) -> str:
        return f"{self.name}, row {row}"

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def two_people(self, rows: Integers, block: Block | None = None) -> set[str]:
        """Up to two of those who own these rows of a block, by default the latest."""
        block = block or self.latest
        if self.person is None or block is None:
            return set(map(str, rows[:2]))
        found: set[str] = set()
        for text in distinct(take(block.columns[self.person], np.searchsorted(block.rows, rows)))[
            0
        ]:
            found.add(level_key(text))
            if len(found) == 2:
                break
        return found

    def find(self, names: Sequence[str]) -> list[int]:
        """The position of each named column. It must be there, and once."""
        own = [self.file_map.column(name).name or name for name in names]
        found = self.matches(own)
        if absent := [name for name, places in zip(names, found, strict=True) if not places]:
            taken = {place for places in found for place in places}
            raise self._absent(absent, [n for i, n in enumerate(self.header) if i not in taken])
        for name, places in zip(own, found, strict=True):
            if len(places) > 1:
                raise InputError(
                    f"{self.name} has the column {quoted(name)} more than once, as columns "
                    f"{' and '.join(str(place + 1) for place in places[:5])}. "
                    "Rename or delete all but one."
                )
            self.used.add(places[0])
        readers: dict[int, str] = {}
        for name, (place,) in zip(names, found, strict=True):
            if name_key(other := readers.setdefault(place, name)) != name_key(name):
                raise InputError(
                    f"{self.name}: both {quoted(other)} and {quoted(name)} would be read from the "
                    f"column {quoted(self.header[place])}. Give each its own `name` in the map."
                )
        return [place for (place,) in found]

    def matches(self, names: Sequence[str]) -> list[list[int]]:
        """For each name, the columns that answer to it best."""
        close, loose, other = defaultdict(list), defaultdict(list), defaultdict(list)
        asked = set(names)
        for place, name in enumerate(self.header):
            close[folded(name)].append(place)
            if name not in asked:
                loose[name_key(name)].append(place)
            for alias in self.aliases.get(place, ()):
                other[name_key(alias)].append(place)
        # Kobo puts a question's groups before its name. `weight/height` beside `weight` is a ratio.
        for place, (groups, _, last) in enumerate(name.rpartition("/") for name in self.header):
            if groups and not close.get(folded(groups)) and place not in other[name_key(last)]:
                other[name_key(last)].append(place)
        # `x` and `X` are two columns where both are asked for, and otherwise one, doubled.
        return [
            [
                i
                for i in close[folded(name)]
                if self.header[i] == name or self.header[i] not in asked
            ]
            or loose[name_key(name)]
            or other[name_key(name)]
            or loose[name_key(name.rpartition("/")[2])]
            for name in names
        ]

    def _refuse_unsaved(self, block: Block) -> None:
        for place in sorted(self.used.intersection(self.unsaved)):
            for row in np.intersect1d(block.rows, self.unsaved[place])[:1]:
                raise InputError(
                    f"{self.place(row)}: {quoted(self.header[place])} is a formula with no saved "
                    "result.\nOpen the workbook in a spreadsheet and save it, so that it has one."
                )

    def _absent(self, names: list[str], unused: list[str]) -> InputError:
        own = [self.file_map.column(name).name or name for name in names]
        near: list[str | None] = []
        for name in own[:MOST_SUGGESTED]:
            near.append(nearest(name, [one for one in unused if one not in near]))
        lines = [line("name", one or NAME, name) for one, name in zip(near, names, strict=False)]
        cure = f"put {', '.join(lines)} in a map file (--map)" + ", one to a line" * (len(own) > 1)
        cure += f", with your column's name, in double quotes, for {NAME}" * (not all(near))
        if len(unused) == len(self.header) and len(names) > 1 and not near[0]:
            return MapNeeded(
                f"{self.name} has none of the columns {listed(own)}. Its first row is "
                f"{listed(self.header)}.\nCheck that it is the right file. If it has other names, "
                f"{cure}. If it has no header, put {line('header', [NAME, NAME])} there, with a "
                "name for each column."
            )
        absent = f"{self.name} has no column {listed(own)}."
        absent += "" if "".join(own).isascii() else self.encoding_remark
        if near[0]:
            absent += f" The nearest to {quoted(own[0])} is {quoted(near[0])}."
        if not all(near):
            absent += f" Its columns are {listed(filter(None, self.header), 20)}."
        return MapNeeded(f"{absent}\nAdd or rename the column, or {cure}.")


def no_rows(name: str) -> InputError:
    return InputError(f"{name} has column names but no rows. Export it again.")


def block_rows(width: int) -> int:
    return max(BLOCK_CELLS // max(width, 1), 256)


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and fedss reads up to {MAX_COLUMNS:,}. "
            "Export only those that are needed."
        )
