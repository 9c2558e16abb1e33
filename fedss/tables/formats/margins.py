"""Rows that are no data: remarks, totals and the header again. Each is known by its own cells."""

import re
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pyarrow.compute as pc

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells, Flags
from fedss.tables.garbling import recodings
from fedss.tables.spelling import folded, is_missing, is_numeral, level_key, name_key
from fedss.tables.table import Block, Table

_TOTAL = (
    r"(?:(?:grand |sub)?totals?|sum|mean|average|median|overall|totaa?le?|gesamt|(?:gesamt)?summe"
    r"|gesamtergebnis|mittelwert|moyenne|promedio)(?: ?\(.*\))?"
)
_STATISTIC = r"n|count|min(?:imum)?|max(?:imum)?|sd|se|iqr|st(?:d|andard)?\.? ?(?:dev.*)?"
_ONE_OF = b"imnstvIMNSTV"  # each of those words has one, and most identifiers have none
# Words, as opposed to a code such as P017 or a value such as 12 kg.
_REMARK = re.compile(r"(?=.* |\D*$)(\D*[^\W\d_]{2}|.*[^\W\d_]{4}).*|[#`\x1a].*")


class Kind(IntEnum):
    DATA = 0
    REMARK = 1  # words alone in the row, or a label with one value, as in `Exported by:,admin`
    TOTAL = 2
    STATISTIC = 3  # Max may be a name, and SE a country


def kinds(table: Table, block: Block) -> Integers:
    found = np.zeros(len(block.rows), np.int64)
    if len(block.columns) == 1 or (labels := leading(table, block)) is None:
        return found
    answers = table.declared.get(_first_named(table), ())

    def mark(places: Integers, kind: Kind, pattern: str | re.Pattern[str]) -> None:
        def fits(text: str) -> bool:
            # As it would be read without another row's stray byte.
            text = next(recodings(text, table.assumed_encoding, wide=False), ("", text))[1]
            known = is_missing(text) or level_key(text) in answers
            return not known and re.fullmatch(pattern, folded(text)) is not None

        found[places[arrow.where(arrow.take(labels, places), fits)]] = kind

    sparse, filled = sparse_rows(block, 2)
    mark(sparse[filled == 2], Kind.REMARK, r"\D+:")
    content = arrow.joined(labels)
    if table.file_map.totals and any(letter in content for letter in _ONE_OF):
        named = pc.match_substring_regex(labels, rf"(?i)^\W*(?:{_TOTAL}|{_STATISTIC})\W*$")
        places = np.flatnonzero(arrow.to_flags(named))
        for cells in block.columns[_first_named(table) + 1 :]:
            if len(places) and arrow.is_text(cells):
                places = places[~arrow.where(arrow.take(cells, places), is_words)]
        mark(places, Kind.STATISTIC, rf"(?:{_STATISTIC}):?")
        mark(places, Kind.TOTAL, rf"{_TOTAL}:?")
    mark(sparse[(filled == 1) & (found[sparse] != Kind.TOTAL)], Kind.REMARK, _REMARK)
    return found


def leading(table: Table, block: Block) -> Cells | None:
    """Each row's label: in the first named column, or in the margin before it."""
    texts = list(filter(arrow.is_text, block.columns[: _first_named(table) + 1]))
    return pc.coalesce(*texts) if texts else None


def sparse_rows(block: Block, most: int) -> tuple[Integers, Integers]:
    """The rows with at most this many filled cells, and how many each has."""
    places, counts = np.arange(len(block.rows)), np.zeros(len(block.rows), np.int64)
    for cells in block.columns:
        counts += _filled(cells if len(places) == len(cells) else arrow.take(cells, places))
        if (counts > most).any():
            places, counts = places[counts <= most], counts[counts <= most]
        if not len(places):
            break
    return places, counts


def repeated_headers(table: Table, block: Block, header_rows: Sequence[list[str]]) -> Integers:
    """Where files were joined end to end."""
    named = [place for place, name in enumerate(table.header[: len(block.columns)]) if name]
    if "header" not in table.habits:
        rows = [_keys(row) for row in header_rows if any(map(is_words, row))]
        names = {cell.strip() for row in header_rows for cell in row}
        cells = {form for n in names for form in (n, f"\ufeff{n}", f'\ufeff"{n}"')}
        table.habits["header"] = rows, pc.ascii_lower(arrow.from_texts(filter(None, cells)))
    rows, spellings = table.habits["header"]
    places = np.arange(len(block.rows) if named else 0)
    for cells in (block.columns[place] for place in named[:1] + named[-1:]):
        if not (len(places) and arrow.is_text(cells)):
            return places[:0]
        cells = cells if len(places) == len(cells) else arrow.take(cells, places)
        cells = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
        places = places[arrow.to_flags(pc.is_in(cells, value_set=spellings))]
    found = []
    for place in places:
        keys = _keys([arrow.spelled(cells[place].as_py()) for cells in block.columns])
        if keys in rows:
            found.append(place)
        elif rows and len(keys) > 2 and sorted(keys) == sorted(rows[0]):
            raise InputError(
                f"{table.place(block.rows[place])} is the header again, in another order. "
                "Save the rows from there on as a file of their own, and give both files."
            )
    return np.array(found, np.int64)


def is_words(text: str) -> bool:
    return not is_missing(text) and not is_numeral(text)


def _keys(cells: Sequence[str]) -> list[str]:
    return [key for cell in cells if (key := name_key(cell.strip('\ufeff"')))]


def _first_named(table: Table) -> int:
    return next((place for place, name in enumerate(table.header) if name), 0)


def _filled(cells: Cells) -> Flags:
    if arrow.is_text(cells):
        return ~arrow.to_flags(pc.utf8_is_space(cells), null=True)
    return ~np.isnan(arrow.to_floats(cells))
