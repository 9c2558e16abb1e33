"""Which rows under the header of a text file or a sheet are data."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import dropwhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.errors import InputError
from fedss.tables.cells import as_text, is_text, spelled, take, to_flags, to_floats, translated
from fedss.tables.spelling import counted, folded, is_missing, is_numeral, quoted
from fedss.tables.table import Block

MAX_FOOTER_ROWS = 30
Ragged = list[tuple[int, list[str]]]  # rows of another width than the header's, by number
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|median|overall|totaa?le?|gesamt|(gesamt)?summe"
    r"|gesamtergebnis|mittelwert|moyenne|promedio)( ?\(.*\))?:?"
)
# These may be a name or a place, so they count only under a total or an empty row.
_STATISTIC = re.compile(r"n|count|min(imum)?|max(imum)?|sd|se|iqr|st(d|andard)?\.? ?(dev.*)?")


def data_rows(
    blocks: Iterable[tuple[Block, Ragged]], name: str, notes: list[str], totals: bool
) -> Iterator[Block]:
    """Leave out empty rows, and the notes or totals under the table. Refuse a ragged row."""
    held, width = None, 0
    below: Ragged = []
    for block, ragged in blocks:
        block, width = _without_empty_rows(block), len(block.columns)
        below += ragged
        last = block.rows[-1] if len(block.rows) else 0
        if below and (last > below[0][0] or len(below) > MAX_FOOTER_ROWS):
            raise _ragged(name, *below[0], width)
        if last:
            if held:
                yield held
            held = block
    if below and not (held and _starts_footer(held, *below[0])):
        raise _ragged(name, *below[0], width)
    if held:
        end = _footer_start(held, totals)
        end -= totals and _ends_with_sums(held, end)
        skipped = [*held.rows[end:], *(row for row, _ in below)]
        for row in skipped[:1]:
            note = f"Skipped the notes or totals under the table, from row {row}."
            notes += [note] * (note not in notes)
        yield held if end == len(held.rows) else held.only(np.arange(end))


def _without_empty_rows(block: Block) -> Block:
    if len(block.columns) == 1:  # there, an empty cell is a missing value
        return block
    empty = np.arange(len(block.rows))
    for cells in block.columns:
        cells = cells if len(empty) == len(cells) else take(cells, empty)
        if is_text(cells):
            empty = empty[to_flags(pc.utf8_is_space(cells), null=True)]
        else:
            empty = empty[np.isnan(to_floats(cells))]
        if not len(empty):
            return block
    filled = block.only(np.delete(np.arange(len(block.rows)), empty))
    return replace(filled, blank=block.rows[empty].tolist())


def _is_words(text: str) -> bool:
    return not is_missing(text) and not is_numeral(text)


def _starts_footer(above: Block, row: int, cells: list[str]) -> bool:
    """A note is set off by an empty row, or is unlike the cells above. A cut-off row is neither."""
    first = cells[0].strip()
    if not _is_words(first) or not len(above.rows):
        return False
    if row > above.rows[-1] + 1 and (len(cells) == 1 or " " in first):
        return True
    column = as_text(above.columns[0])
    unlike = " " in first and not to_flags(pc.match_substring_regex(column, r"\S \S")).any()
    return len(cells) == 1 and (unlike or first.startswith(("#", "```", "\x1a")))


def _footer_start(block: Block, totals: bool) -> int:
    """Where the rows begin that a spreadsheet has padded to the table's width."""
    start = len(block.rows)
    # A table need not start in the first column.
    firsts, *others = list(dropwhile(lambda c: c.null_count == start, block.columns)) or [None]
    if not others:
        return start
    for place in range(start - 1, max(start - MAX_FOOTER_ROWS, 0), -1):
        if not _is_words(first := spelled(firsts[place].as_py())):
            break
        rest = [text for cells in others if (text := spelled(cells[place].as_py()).strip())]
        above, row, word = (
            Block([firsts[:place]], block.rows[:place]),
            block.rows[place],
            folded(first),
        )
        set_off = row > above.rows[-1] + 1
        if not rest:
            start = place if _starts_footer(above, row, [first]) else start
        elif first in above.columns[0].to_pylist():
            break
        elif (
            word.endswith(":") and len(rest) == 1 and not _TOTAL.fullmatch(word)
        ):  # Exported by: | admin
            start = place if set_off else start
        elif not totals or any(map(_is_words, rest)):
            break
        elif _TOTAL.fullmatch(word):
            start = place
        elif _STATISTIC.fullmatch(word.rstrip(":")):
            start = place if set_off else start
        else:
            break
    return start


def _ends_with_sums(block: Block, end: int) -> bool:
    """A row of totals needs no label if two or more numbers, and all, sum up their columns."""
    sums = 0
    for cells in block.columns if end > 5 else ():
        if not is_numeral(spelled(cells[end - 1].as_py())):
            continue
        try:
            texts = translated(as_text(cells[:end]), bytes.maketrans(b",", b"."))
            values = np.nan_to_num(to_floats(texts))
        except pa.ArrowInvalid:
            return False
        with np.errstate(all="ignore"):
            if not np.isclose(values[:-1].sum(), values[-1], rtol=1e-4):
                return False
        sums += int(np.count_nonzero(values) > 5)
    return sums >= 2


def _ragged(name: str, row: int, cells: list[str], width: int) -> InputError:
    cure = (
        "A cell that holds the separator needs double quotes around it."
        if len(cells) > width
        else "The row may be cut short, or broken over two lines."
    )
    return InputError(
        f"{name}, row {row} has {counted(len(cells), 'cell')} where the header has {width} "
        f"(it starts with {quoted(cells[0])}).\n{cure} Mend the row, or export the file again."
    )
