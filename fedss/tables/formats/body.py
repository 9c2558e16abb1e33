"""Which rows under the header of a text file or a sheet are data.

A note or a total is skipped at the foot of a table. In a private table its place must not decide
that, since one more person moves it: a remark is skipped anywhere, and a total elsewhere is a stop.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.errors import InputError
from fedss.phrases import counted
from fedss.tables.cells import as_text, spelled, to_flags, to_floats, translated
from fedss.tables.filemap import MapNeeded, advice
from fedss.tables.formats import margins
from fedss.tables.formats.header import Header
from fedss.tables.formats.margins import Kind
from fedss.tables.spelling import is_numeral, level_key, quoted
from fedss.tables.table import Block, Table

MAX_FOOTER_ROWS = 30
Ragged = list[tuple[int, list[str]]]  # rows of another width than the header's, by number


def data_rows(
    table: Table, header: Header, blocks: Iterable[tuple[Block, Ragged]]
) -> Iterator[Block]:
    """Leave out empty rows, the header's repeats, and notes or totals. Refuse a ragged row."""
    _check_second_header(table, header)
    held, width = None, 0
    below: Ragged = []
    for block, ragged in blocks:
        block, width = _without_empty_rows(block), len(block.columns)
        if len(again := margins.repeated_headers(table, block, header.rows)):
            table.note("Skipped the header where it comes again.")
            block = block.without(again)
        below += ragged
        last = block.rows[-1] if len(block.rows) else 0
        if below and (last > below[0][0] or len(below) > MAX_FOOTER_ROWS):
            raise _ragged(table, *below[0], width)
        if last:
            if held:
                yield _without_remarks(table, held)
            held = block
    if below and not (held and _starts_footer(held, *below[0])):
        raise _ragged(table, *below[0], width)
    if held:
        end = _footer_start(table, held)
        if table.file_map.totals and _ends_with_sums(held, end):
            end -= 1
            _refuse_if_private(table, held.rows[end])
        for row in [*held.rows[end:], *(row for row, _ in below)][:1]:
            table.note(f"Skipped the notes or totals under the table, from row {row}.")
        yield _without_remarks(table, held.without(np.arange(end, len(held.rows))))


def _check_second_header(table: Table, header: Header) -> None:
    for place, cell in enumerate(header.rows[1] if table.private and header.guessed else ()):
        if level_key(cell) in table.declared.get(place, ()):
            raise InputError(
                f"{table.place(header.row + 2)} looks like more of the header, but {quoted(cell)} "
                "is an answer too. If the row is a person's, move it down; otherwise delete it."
            )


def _without_empty_rows(block: Block) -> Block:
    if len(block.columns) == 1:  # there, an empty cell is a missing value
        return block
    empty, _ = margins.sparse_rows(block, 0)
    return replace(block.without(empty), blank=block.rows[empty].tolist())


def _without_remarks(table: Table, block: Block) -> Block:
    if not table.private:
        return block
    kinds = margins.kinds(table, block)
    for row in block.rows[kinds == Kind.TOTAL][:1]:
        _refuse_if_private(table, row)
    if len(remarks := np.flatnonzero(kinds == Kind.REMARK)):
        first = table.habits.setdefault("remark", block.rows[remarks[0]])
        table.note(f"Skipped the rows that hold only a remark, such as row {first}.")
    return block.without(remarks)


def _refuse_if_private(table: Table, row: int) -> None:
    if table.private:
        raise MapNeeded(
            f"{table.place(row)} looks like totals or statistics of other rows.\n"
            f"Delete all such rows. If every row is data, {advice('totals', False)}."
        )


def _starts_footer(above: Block, row: int, cells: list[str]) -> bool:
    """A note is set off by an empty row, or is unlike the cells above. A cut-off row is neither."""
    first = cells[0].strip()
    # Over several lines, it may be rows between two stray quotes.
    if not margins.is_words(first) or not len(above.rows) or len(first.splitlines()) > 1:
        return False
    if row > above.rows[-1] + 1 and (len(cells) == 1 or " " in first):
        return True
    column = as_text(above.columns[0])
    unlike = " " in first and not to_flags(pc.match_substring_regex(column, r"\S \S")).any()
    return len(cells) == 1 and (unlike or first.startswith(("#", "```", "\x1a")))


def _footer_start(table: Table, block: Block) -> int:
    """Where the rows begin that a spreadsheet has padded to the table's width."""
    start, labels = len(block.rows), margins.leading(table, block)
    if labels is None:
        return start
    tail = np.arange(max(start - MAX_FOOTER_ROWS, 1), start)
    kinds = dict(zip(tail.tolist(), margins.kinds(table, block.only(tail)), strict=True))
    for place, kind in reversed(kinds.items()):
        label, above = labels[place], Block([labels[:place]], block.rows[:place])
        if kind == Kind.DATA or (kind != Kind.REMARK and label.as_py() in labels[:place].tolist()):
            break
        if kind == Kind.REMARK:
            starts = _starts_footer(above, block.rows[place], [label.as_py()])
        else:
            set_off = block.rows[place] > above.rows[-1] + 1
            starts = (
                kind == Kind.TOTAL or set_off or (kinds.get(start) == Kind.TOTAL and table.private)
            )
        start = place if starts else start
    # Under a total, a statistic is no person. Without one, only its place says so.
    for place in [at for at in kinds if at >= start and kinds[at] != Kind.REMARK][:1]:
        if kinds[place] == Kind.STATISTIC:
            _refuse_if_private(table, block.rows[place])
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


def _ragged(table: Table, row: int, cells: list[str], width: int) -> InputError:
    cure = (
        "A cell that holds the separator needs double quotes around it."
        if len(cells) > width
        else "The row may be cut short, or broken over two lines."
    )
    cure += " Row names need a name in the header." * (len(cells) == width + 1)
    return InputError(
        f"{table.place(row)} has {counted(len(cells), 'cell')} where the header has {width} "
        f"(it starts with {quoted(cells[0])}).\n{cure} Mend the row, or export the file again."
    )
