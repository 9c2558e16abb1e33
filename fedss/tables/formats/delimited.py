"""Delimited text, plain or gzipped. Every cell is read as text: no type is guessed here."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fedss.errors import InputError
from fedss.phrases import counted
from fedss.tables.cells import Cells, joined, to_floats
from fedss.tables.filemap import FileMap
from fedss.tables.formats.body import MAX_FOOTER_ROWS, Ragged, data_rows
from fedss.tables.formats.decoding import LEGACY, LEGACY_NOTE, utf8_pieces
from fedss.tables.formats.header import HEAD_ROWS, Grid, Header, find_header, require_names
from fedss.tables.formats.lines import MAX_ROW_BYTES, Lines, too_long, whole_rows
from fedss.tables.parts import Part
from fedss.tables.table import Block, Table, check_width

PIECE_BYTES = 2**22
HEAD_BYTES = 2**16
SEPARATORS = "\t;,|"
_NONE = pa.nulls(0, pa.string())
_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
_DOCUMENTS = {
    kind: re.compile(rb"\s*(?:%b)" % start, re.IGNORECASE)
    for kind, start in {
        "a web page (HTML)": rb"(?=<[!?a-z])(?s:.*?)<(!doctype html|html|body|t[dh])\b"
        rb"|mime-version:",
        "XML": rb"<\?xml|<[a-z][\w:.-]*( [^<>]*)?>\s*<[a-z]",
        "JSON": rb'\{\s*"[^"]*"\s*:|\[\s*(\{\s*"|\[)',
    }.items()
}


def open_delimited(part: Part, expected: Sequence[str], file_map: FileMap) -> Table:
    def assume(encoding: str) -> None:
        table.assumed_encoding = encoding
        if encoding == LEGACY:
            table.note(LEGACY_NOTE)

    def pieces(size: int) -> Iterator[bytes]:
        try:
            with part.open() as file:
                file = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
                yield from utf8_pieces(file, table.name, size, file_map.encoding, assume)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{part} is a damaged or cut-off gzip file. Copy it again.") from None

    def read() -> Iterator[Block]:
        # Each column of a block has a fixed cost, so wide tables come in larger pieces.
        text = pieces(PIECE_BYTES * min(1 + len(header.names) // 280, 8))
        if padded:  # the parser sees a quote only at the very start of a cell
            text = (p.replace(f'{separator} "'.encode(), f'{separator}"'.encode()) for p in text)
        rows = whole_rows(text, separator, header.data_row, table.name)
        blocks = (_parse(lines, separator, len(header.names), table.name) for lines in rows)
        return data_rows(table, header, blocks)

    table = Table(str(part), [], read)
    head = _head(pieces(HEAD_BYTES), table.name)
    separator, grid, header = _layout(head, table.name, expected, file_map)
    require_names(header, table.name, expected)
    # An unquoted separator in a cell also makes a row too long, but a tab is never one, and a
    # program that quotes its names quotes such cells.
    _fit_width(header, grid, separator == "\t" or (separator != "," and head.startswith('"')))
    padded = len(grid[header.row]) > 1 and all(cell[:1] == " " for cell in grid[header.row][1:])
    table.header, table.aliases = header.names, header.aliases
    table.separator = separator if len(header.names) > 1 else None
    table.notes += [f"Cells are separated by {_NAMES[separator]}."] if separator in _NAMES else []
    table.notes += header.notes()
    return table


def _head(pieces: Iterator[bytes], name: str) -> str:
    """The file's first whole lines."""
    head, lines = bytearray(), 0
    for piece in pieces:
        head += piece
        lines += max(piece.count(b"\n"), piece.count(b"\r"))
        for kind, start in _DOCUMENTS.items():
            if start.match(head):
                raise InputError(
                    f"{name} is {kind}, whatever its name says, and fedss reads no such file. "
                    "Open it in a spreadsheet and save it as .xlsx, or export the table as CSV."
                )
        if len(head) > MAX_ROW_BYTES and not lines:
            raise too_long(name, 1)
        if len(head) > HEAD_BYTES and (lines > 20 or len(head) > MAX_ROW_BYTES):
            del head[max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 :]
            break
    if b"\0" in head[:4] or re.search(rb"[\x01-\x08]", head[:1000]):
        raise InputError(
            f"{name} is not a table in a format that fedss reads. Save it as CSV UTF-8."
        )
    return head.decode()


def _layout(
    head: str, name: str, expected: Sequence[str], file_map: FileMap
) -> tuple[str, Grid, Header]:
    """The separator is the one that brings out the expected names, or the most even rows."""
    told = re.match(r'"?sep=([\t !#-~])"?[,;\t]*(?=[\r\n])', head, re.IGNORECASE)
    head = head[told.end() :] if told else head
    if not head.strip(SEPARATORS + ' "\r\n'):
        raise InputError(f"{name} is empty. Export it again.")
    present = [told[1]] if told else [mark for mark in SEPARATORS if mark in head] or [","]
    if (
        not told
        and " " in (line := head[:1000].splitlines()[0])
        and not set(line) & set(SEPARATORS)
    ):
        present.append(" ")
    found = []
    for separator in present:
        grid = split_rows(head, separator)
        check_width(name, max(map(len, grid)))
        if not any(cell.strip() for cells in grid for cell in cells):
            raise InputError(f"{name} starts with over {HEAD_ROWS} empty rows. Delete them.")
        header = find_header(grid, expected, file_map.header)
        width = len(header.names)
        even = sum(len(cells) == width for cells in grid[header.data_row :])
        # With no header to go by, a count would let one row decide how all others are split.
        even = min(even, 1) if file_map.header else even
        found.append(
            ((header.score, even * (width > 1), separator != " ", width), separator, grid, header)
        )
    _, separator, grid, header = max(found, key=lambda entry: entry[0])
    if len(header.names) == 1 and not told:
        separator = "\x1f" if _only_decimal_commas(grid[header.data_row :]) else separator
    return separator, grid, header


def _only_decimal_commas(grid: Grid) -> bool:
    """In a file of one column, a spreadsheet that would separate by semicolons quotes no comma."""
    split = [",".join(cells) for cells in grid if len(cells) > 1]
    return bool(split) and all(re.fullmatch(r"-?\d+,\d+", text) for text in split)


def split_rows(text: str, separator: str) -> Grid:
    """The first rows' cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    text = text.replace(f'{separator} "', f'{separator}" ') if separator != " " else text
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    return [cells or [""] for cells in islice(rows, HEAD_ROWS)]


def _fit_width(header: Header, grid: Grid, any_row_names: bool) -> None:
    """Allow for a separator that ends only the header or only the rows, and for R's row names."""
    data = [cells for cells in grid[header.data_row :] if len(cells) > 1]
    if not data:
        return
    names, width = header.names, Counter(map(len, data)).most_common(1)[0][0]
    if width < len(names) and not any(names[width:]):
        del names[width:]
    elif width > len(names) and not any("".join(cells[len(names) :]).strip() for cells in data):
        names += [""] * (width - len(names))
    elif (
        width == len(names) + 1
        # A row that fits both readings would be shifted or not by what the others hold.
        and all(cells[-1].strip() for cells in data)
        and (
            (any_row_names and len({cells[0] for cells in data}) == len(data) > 1)
            or all(cells[0] == str(row) for row, cells in enumerate(data, 1))
        )
    ):
        names.insert(0, "")
        header.aliases = {place + 1: others for place, others in header.aliases.items()}


def _parse(lines: Lines, separator: str, width: int, name: str) -> tuple[Block, Ragged]:
    skipped: list[int] = []
    ragged: Ragged = []

    def set_aside(row: Any) -> str:
        skipped.append(row.number - 1)
        if len(ragged) <= MAX_FOOTER_ROWS and row.text.strip(separator + ' \t"\0'):
            ragged.append((int(lines.rows[row.number - 1]), split_rows(row.text, separator)[0]))
        return "skip"

    names = [str(place) for place in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(pa.py_buffer(lines.content)),
        arrow_csv.ReadOptions(
            use_threads=False, block_size=len(lines.content) + 1, column_names=names
        ),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(
            check_utf8=False,  # it was decoded on the way here
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    columns = [
        column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays([_NONE, *column.chunks])
        for column in table.columns
    ]
    block = Block(columns, np.delete(lines.rows, skipped) if skipped else lines.rows)
    if lines.quoted_breaks:
        _refuse_swallowed_rows(block, separator, name)
    return (
        replace(block, columns=list(map(_unwrapped, columns))) if lines.formulas else block
    ), ragged


def _refuse_swallowed_rows(block: Block, separator: str, name: str) -> None:
    """Two stray quotes make one cell of the rest of a row, whole rows, and the start of another."""
    last = len(block.columns) - 1
    for place, cells in enumerate(block.columns):
        if not any(end in joined(cells) for end in b"\r\n"):
            continue
        counts = to_floats(pc.count_substring(cells, separator))
        for at in np.flatnonzero(counts >= last):
            lines = re.split("[\r\n]+", cells[at].as_py())
            every = [line.count(separator) for line in lines]
            # In prose a space follows the separator. Where one does, only an exact fit tells.
            tight = [line.count(separator) - line.count(f"{separator} ") for line in lines]
            exact = every[0] + every[-1] == last
            if len(lines) > 1 and _are_rows(every if exact else tight, place, last):
                raise InputError(
                    f"{name}, row {block.rows[at]}: a double quote in column {place + 1} takes the "
                    f"next {counted(len(lines) - 1, 'row')} into its cell. Remove it and the one "
                    "that ends the cell; or, if it is one cell, remove its line breaks."
                )


def _are_rows(separators: list[int], place: int, last: int) -> bool:
    first, *between, final = separators
    whole = sum(count >= last for count in between)
    return first >= last - place and final == place and 2 * whole >= len(between)


def _unwrapped(cells: Cells) -> Cells:
    """Exports write ="007" to keep a spreadsheet from changing the value."""
    if b'="' not in joined(cells):
        return cells
    return pc.replace_substring_regex(cells, r'^="([^"]*)"$', r"\1")
