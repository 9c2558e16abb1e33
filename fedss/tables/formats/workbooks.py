"""Excel workbooks. A sheet is held in memory whole, so its size is checked first."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fedss.errors import InputError
from fedss.tables.cells import from_objects, spelled
from fedss.tables.filemap import FileMap, MapNeeded, advice, line
from fedss.tables.formats.body import Ragged, data_rows
from fedss.tables.formats.formatting import Formatting, column_number, read_formatting
from fedss.tables.formats.header import HEAD_ROWS, Header, find_header, require_names
from fedss.tables.formats.margins import sparse_rows
from fedss.tables.parts import MAX_UNPACKED_BYTES, Part
from fedss.tables.spelling import folded, listed, quoted
from fedss.tables.table import Block, Table, block_rows

MAX_SHEET_CELLS = 50_000_000
_DAMAGE = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, ParseError),
    *(EOFError, RuntimeError, KeyError, ValueError),
)
_ROW = re.compile(rb' r="[A-Z]*(\d{1,10})"')


def open_workbook(part: Part, expected: Sequence[str], file_map: FileMap) -> Table:
    try:
        with part.seekable() as file:  # by content, since the extension may be wrong
            if file.read(2) == b"PK":
                _check_size(file, part)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
            sheet, header = _choose_sheet(book, part, expected, file_map)
            formatting = read_formatting(file, sheet.name, str(part))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{part} cannot be read as a workbook ({error}). "
            "Save it again with no password, as .xlsx or CSV."
        ) from None
    several = len(book.sheet_names) > 1
    name = f"{part}, sheet {quoted(sheet.name)}" if several else str(part)
    require_names(header, name, expected)
    if len(header.names) != sheet.width:
        raise InputError(
            f"{name} has {sheet.width} columns, and the map's header names {len(header.names)}. "
            "List every column, in order."
        )
    notes = [f"Read the sheet {quoted(sheet.name)}."] * several + header.notes()

    def read() -> Iterator[Block]:
        blocks = _blocks(sheet, header.data_row, formatting)
        shown = ((_shown_rows(table, block, formatting.hidden), Ragged()) for block in blocks)
        # In a sheet, an empty row is only spacing.
        return (Block(block.columns, block.rows) for block in data_rows(table, header, shown))

    table = Table(name, header.names, read, header.aliases, notes=notes, spreadsheet=True)
    table.unsaved = {at - sheet.start[1]: rows for at, rows in formatting.unsaved.items()}
    return table


def _shown_rows(table: Table, block: Block, hidden: list[int]) -> Block:
    """A filter may hide those who gave no consent, or may only have been left on."""
    places = np.flatnonzero(np.isin(block.rows, hidden))
    places = np.delete(places, sparse_rows(block.only(places), 0)[0]) if len(places) else places
    if not len(places):
        return block
    if not (choice := table.file_map.hidden_rows):
        raise MapNeeded(
            f"{table.place(block.rows[places[0]])} is hidden, by a filter or by hand, and fedss "
            "cannot tell whether hidden rows are meant.\nTo leave them out, "
            f"{advice('hidden_rows', 'skip')}; to take them, {line('hidden_rows', 'read')}."
        )
    table.note(f"{'Skipped' if choice == 'skip' else 'Read'} the hidden rows, as the map says.")
    return block.without(places) if choice == "skip" else block


def _choose_sheet(
    book: Any, path: Part, expected: Sequence[str], file_map: FileMap
) -> tuple[Any, Header]:
    """The map's sheet, or the one that holds the expected names, or the largest."""
    found: list[tuple[Any, Header]] = []
    for name in _candidates(book, path, file_map.sheet):
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = islice(_rows(sheet), HEAD_ROWS) if sheet.height else ()
        grid = [[spelled(cell) for cell in _shown(row)] for row in rows]
        if any(cell.strip() for cells in grid for cell in cells):
            found.append((sheet, find_header(grid, expected, file_map.header)))
    if not found:
        raise InputError(f"{path} has no table in its first {HEAD_ROWS} rows. Export it again.")
    best = max(header.score for _, header in found)
    found = [(sheet, header) for sheet, header in found if header.score == best]
    largest = max(found, key=lambda entry: entry[0].height * entry[0].width)
    rivals = [sheet.name for sheet, header in found if best or header.names == largest[1].names]
    if len(rivals) > 1:
        raise MapNeeded(
            f"{path} has these columns on several sheets: {listed(rivals)}.\nSave one as a file "
            f"of its own, or {advice('sheet', rivals[0])}."
        )
    return largest


def _candidates(book: Any, path: Part, asked: str | int | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if asked is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    named = [name for name in names if folded(name) == folded(str(asked))]
    if named := named or [name for number, name in enumerate(names, 1) if number == asked]:
        return named
    raise InputError(f"{path} has no sheet {quoted(str(asked))}. Name one of {listed(names)}.")


def _rows(sheet: Any) -> Any:
    return sheet.iter_rows(preserve_errors=True, empty_as_none=True)


def _shown(cells: Sequence[Any]) -> Sequence[Any]:
    """A formula's error reads as it would in the sheet's CSV, such as #DIV/0!."""
    if CellError not in set(map(type, cells)):
        return cells
    return [cell.value if isinstance(cell, CellError) else cell for cell in cells]


def _blocks(sheet: Any, done: int, formatting: Formatting) -> Iterator[Block]:
    rows = islice(_rows(sheet), done, None)
    while batch := list(islice(rows, block_rows(sheet.width))):
        for row, cells in enumerate(batch if formatting.percent else (), done + 1):
            for place in (column - sheet.start[1] for column in formatting.percent.get(row, ())):
                if 0 <= place < len(cells) and type(cells[place]) in (int, float):
                    cells[place] = f"{100 * cells[place]:.15g}%"
        columns = [from_objects(_shown(column)) for column in zip(*batch, strict=True)]
        yield Block(columns, done + 1 + np.arange(len(batch)))
        done += len(batch)


def _check_size(file: Any, path: Part) -> None:
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB. Save it as CSV."
            )
        # Reading each part also fails where it is larger than it claims.
        if sum(_extent(archive, part) for part in parts) > MAX_SHEET_CELLS:
            raise InputError(
                f"{path} spans more than {MAX_SHEET_CELLS:,} cells. "
                "Delete stray cells far from the table, or save it as CSV."
            )


def _extent(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> int:
    """The rectangle up to a sheet's farthest cells, all of which the library would allocate."""
    height, width, tail = 0, 26, b""  # only columns past Z are looked for
    with archive.open(part) as file:
        while piece := file.read(2**20):
            piece, tail = tail + piece, piece[-200:]
            # Rows come in order, and those that are only formatted do not count.
            last_value = max(piece.rfind(b"v>"), piece.rfind(b"is>"), 0)
            if row := _ROW.match(piece, max(piece.rfind(b' r="', 0, last_value), 0)):
                height = max(height, int(row[1]))
            for letters in set(re.findall(rb'c r="([A-Z]{2,3})\d+"[^>/]*>', piece)):
                width = max(width, column_number(letters.decode()))
    return height * width
