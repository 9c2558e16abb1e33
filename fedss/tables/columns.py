"""Named columns of any tables, as numbers or labels."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fedss.arrays import Integers, Vector
from fedss.errors import InputError
from fedss.progress import say
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells
from fedss.tables.codes import stray_code
from fedss.tables.cures import for_no_value, for_real_values
from fedss.tables.filemap import FileMap, MapNeeded
from fedss.tables.formats.decoding import LEGACY, LEGACY_NOTE
from fedss.tables.levels import Labels, Spellings, relabelled
from fedss.tables.numbers import NumberReader, SelectAll
from fedss.tables.parts import parts
from fedss.tables.redcap import is_checkbox
from fedss.tables.source import open_table, open_tables
from fedss.tables.spelling import TICKS, folded, is_numeral, level_key, quoted
from fedss.tables.table import Table

__all__ = [
    "Labels",
    "WholeColumn",
    "column_names",
    "load_columns",
    "read_columns",
    "stream_columns",
]

MAX_CODED_LEVELS = 12
_UNIT = re.compile(r"^[$€£<>(] ?| ?(?:[-%$€£)]|kg|cm|mm|mg|lbs?)$")


def column_names(
    source: Any, expected: Sequence[str] = (), file_map: FileMap | None = None
) -> list[str]:
    """The header, with the map's names where it has any. An unnamed column is ""."""
    return mapped_names(next(open_tables(source, expected, file_map)))


def read_columns(
    sources: Sequence[Any],
    names: Sequence[str] | None = None,
    *,
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    file_map: FileMap | None = None,
) -> dict[str, Vector | Labels]:
    """Whole tables, stacked. A column in neither `text` nor `numbers` is what its cells make it."""
    asked = list(dict.fromkeys([*(names or ()), *text, *numbers]))
    columns: dict[str, WholeColumn] = {}
    for source in parts(sources):
        table = open_table(source, list(columns) or asked, file_map)
        if names is None and not columns:
            own = mapped_names(table)
            for name, place in zip(asked, table.find(asked), strict=True):
                own[place] = name
            asked = list(dict.fromkeys(filter(None, own + asked)))
        load_columns(table, asked, columns)
        if table.assumed_encoding == LEGACY:
            say(f"{table.name}: {LEGACY_NOTE}")
    found: dict[str, Vector | Labels] = {}
    for name in asked:
        column = columns.pop(name)
        found[name] = (
            column.labels()
            if name in text
            else column.numbers()
            if name in numbers
            else column.read()
        )
    return found


def stream_columns(
    sources: Sequence[Any],
    *,
    numbers: Sequence[str] = (),
    text: Sequence[str] = (),
    file_map: FileMap | None = None,
) -> Iterator[dict[str, Vector | Labels]]:
    """The same a block at a time, in flat memory. Each block has its own levels."""
    names = list(dict.fromkeys([*numbers, *text]))
    for table in open_tables(sources, names, file_map):
        places = dict(zip(names, table.find(names), strict=True))
        readers = {name: NumberReader(table, places[name], name) for name in numbers}
        spellings = {name: Spellings(table, places[name], name) for name in text}
        for block in table.blocks():
            yield {
                name: spellings[name].as_labels(block.columns[place])
                if name in spellings
                else readers[name](block.columns[place], block.rows)
                for name, place in places.items()
            }


class _StrayCode(MapNeeded):
    pass


class WholeColumn:
    """One column's cells from all tables, kept until its type is settled."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.parts: list[tuple[Table, int, list[tuple[Cells, Integers]]]] = []

    def numbers(self) -> Vector:
        values = []
        for table, place, blocks in self.parts:
            reader = NumberReader(table, place, self.name)
            values.append(np.concatenate([reader(cells, rows) for cells, rows in blocks]))
            doubted = reader.labelled and not table.file_map.column(self.name).confirmed
            labels = table.value_labels.get(place, {})
            if doubted and (value := stray_code(reader.labelled, values[-1], labels)) is not None:
                row = np.concatenate([rows for _, rows in blocks])[values[-1] == value][0]
                code, text = reader.labelled[value]
                raise _StrayCode(
                    f"{table.place(row)}: {quoted(table.header[place])} is {code}, which is "
                    f"labelled {quoted(text)} and stands apart from its other values.\n"
                    f"{for_no_value(table.file_map, self.name, [float(code)])} "
                    f"{for_real_values(self.name)}"
                )
        return np.concatenate(values)

    def labels(self) -> Labels:
        names: list[str] = []
        codes = []
        for table, place, blocks in self.parts:
            whole = pa.concat_arrays([arrow.as_text(cells) for cells, _ in blocks])
            part = Spellings(table, place, self.name).as_labels(whole)
            codes.append(np.where(part.codes < 0, -1, part.codes + len(names)))
            names += part.levels
        return relabelled(np.concatenate(codes), names)

    def read(self) -> Vector | Labels:
        """Numbers, unless the cells are mostly words or are labelled codes."""
        if self._is_categorical():
            return one_spelling(self.labels())
        try:
            return self.numbers()
        except _StrayCode:
            raise
        except InputError as error:
            labels = self.labels()
            if not isinstance(error, SelectAll) and _has_stray_text(labels):
                raise
            return one_spelling(labels)

    def _is_categorical(self) -> bool:
        table, place, blocks = self.parts[0]
        if meant := table.file_map.column(self.name).levels.values():
            # The map may also give a number to the odd cell of a column of numbers, such as <10.
            own = set(self.labels().levels) - set(meant)
            return not (all(map(is_numeral, meant)) and any(map(is_numeral, own)))
        if known := table.value_labels.get(place):
            seen = {text for cells, _ in blocks for text in arrow.distinct(cells)[0] if text}
            return bool(seen) and all(level_key(text) in known for text in seen)
        top = blocks[0][0]
        ticked = arrow.is_text(top) and any(folded(t or "") in TICKS for t in top[:20].to_pylist())
        return ticked and not is_checkbox(table.header[place]) and not _has_numerals(self.labels())


def load_columns(table: Table, names: Sequence[str], columns: dict[str, WholeColumn]) -> None:
    """Add the table's cells to `columns`."""
    places = table.find(names)
    kept = [([block.columns[place] for place in places], block.rows) for block in table.blocks()]
    for index, (name, place) in enumerate(zip(names, places, strict=True)):
        blocks = [(cells[index], rows) for cells, rows in kept]
        columns.setdefault(name, WholeColumn(name)).parts.append((table, place, blocks))


def one_spelling(labels: Labels) -> Labels:
    """Join levels that differ only in case or spacing, under the commonest spelling."""
    # In the genotypes AA, Aa and aa, case is the meaning.
    genes = {
        t.lower() for t in labels.levels if re.fullmatch("[A-Z][a-z]", t) and t[0] == t[1].upper()
    }
    keys = [t if t.lower() in genes else level_key(t).removesuffix(".") for t in labels.levels]
    best: dict[str, str] = {}
    for index in np.argsort(-_counts(labels), kind="stable"):
        best.setdefault(keys[index], labels.levels[index])
    return relabelled(labels.codes, [best[key] for key in keys])


def _counts(labels: Labels) -> Integers:
    return np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)[1:]


def _has_numerals(labels: Labels) -> bool:
    return any(map(is_numeral, labels.levels))


def _has_stray_text(labels: Labels) -> bool:
    """Mostly numbers, and not a short scale such as 0, 1, 2, 3+."""
    counts = _counts(labels)
    # Many amounts with a unit or an accountant's minus are numbers to mend as well.
    levels = [_UNIT.sub("", t) if len(counts) > MAX_CODED_LEVELS else t for t in labels.levels]
    words = counts[np.array([not is_numeral(level) for level in levels], bool)]
    if len(counts) <= MAX_CODED_LEVELS and len(words) and words.min() > 1:
        return False
    return bool(
        2 * words.sum() < counts.sum() or len(counts) > max(10 * len(words), MAX_CODED_LEVELS)
    )


def mapped_names(table: Table) -> list[str]:
    names = list(table.header)
    renamed = {name: own.name for name, own in table.file_map.columns.items() if own.name}
    for name, places in zip(renamed, table.matches(list(renamed.values())), strict=True):
        for place in places:
            names[place] = name
    return names
