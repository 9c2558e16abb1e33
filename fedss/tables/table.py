"""A table of any format, opened: its names, and its cells a block at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.tables.cells import Cells, take
from fedss.tables.filemap import FileMap, advice
from fedss.tables.spelling import folded, listed, name_key, nearest, quoted

MAX_COLUMNS = 20_000
BLOCK_CELLS = 2**19


@dataclass(frozen=True)
class Block:
    columns: list[Cells]
    rows: Integers  # each row's number, as the user's own program shows it
    blank: Sequence[int] = ()  # rows of bare separators, which were taken out

    def only(self, places: Integers) -> "Block":
        return Block([take(cells, places) for cells in self.columns], self.rows[places], self.blank)


@dataclass
class Table:
    name: str
    header: list[str]
    read: Callable[[], Iterator[Block]]  # from the top, at each call
    # By column: other names that it answers to, and the labels of its codes.
    aliases: Mapping[int, Sequence[str]] = field(default_factory=dict)
    value_labels: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    semicolons: bool = False  # as saved where 1.234 is over a thousand
    file_map: FileMap = field(default_factory=FileMap)
    top: list[Cells] = field(default_factory=list)  # the first rows, once reading has begun
    habits: dict[str, set[str]] = field(default_factory=dict)  # what readers learned from them

    def blocks(self) -> Iterator[Block]:
        for block in self.read():
            if len(block.rows):
                self.top = self.top or [cells[:200] for cells in block.columns]
                yield block
        if not self.top:
            raise InputError(f"{self.name} has column names but no rows. Export it again.")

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

    def place(self, row: int) -> str:
        return f"{self.name}, row {row}"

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
        # `x` and `X` are two columns where both are asked for, and otherwise one, doubled.
        return [
            [
                i
                for i in close[folded(name)]
                if self.header[i] == name or self.header[i] not in asked
            ]
            or loose[name_key(name)]
            or other[name_key(name)]
            for name in names
        ]

    def _absent(self, names: list[str], unused: list[str]) -> InputError:
        own = [self.file_map.column(name).name or name for name in names]
        near = nearest(own[0], unused)
        hint = f"The nearest to {quoted(own[0])} is {quoted(near)}" if near else None
        if len(unused) == len(self.header) and len(names) > 1 and not near:
            return InputError(
                f"{self.name} has none of the columns {listed(own)}. Its first row is "
                f"{listed(self.header)}.\nCheck that it is the right file. If it has other "
                "names, or no header, give them in a map file (--map) as `name` or `header`."
            )
        setting = f"name = {quoted(near or 'its name here')}"
        return InputError(
            f"{self.name} has no column {listed(own)}. "
            f"{hint or 'Its columns are ' + listed(filter(None, self.header), 20)}.\n"
            f"Add or rename the column, or {advice(names[0], setting)}."
        )


def block_rows(width: int) -> int:
    return max(BLOCK_CELLS // max(width, 1), 256)


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and fedss reads up to {MAX_COLUMNS:,}. "
            "Export only those that are needed."
        )
