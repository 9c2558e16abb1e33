"""The rows of `fedss predict`: the input's own cells and the predictions, as CSV."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.files import PathLike, replacing
from fedss.progress import say
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells
from fedss.tables.encoding import Tally, encode, encoders
from fedss.tables.filemap import FileMap
from fedss.tables.levels import Labels, Spellings
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import folded, level_key
from fedss.tables.table import Table

Predict = Callable[[Matrix, dict[str, Labels]], Mapping[str, Any]]

_NOT_CSV = {".xlsx", ".xls", ".parquet", ".sav", ".dta", ".sas7bdat", ".xpt", ".gz", ".fedss"}
_FORMULA = r"^(?:[\t\r]|\s*[-+=@＝＋－＠]\s*\S)"
_NUMBER = r"^\s*[-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?%?\s*$"
_COMMA, _QUOTE, _APOSTROPHE, _NEWLINE = arrow.from_texts(",\"'\n")


def with_predictions(
    source: Any,
    columns: Sequence[Column],
    predict: Predict,
    file_map: FileMap | None = None,
    *,
    text: Sequence[str] = (),
    strict: bool = False,
) -> Iterator[Any]:
    """Arrow batches of the input's cells, then the columns that `predict` returns.

    An unknown level is missing and is reported, unless `strict` or most of a column is unknown.
    """
    names = [column.name for column in columns] + list(text)
    table = open_table(source, names, file_map)
    places = table.find(names)
    each = encoders(table, columns, places)
    spellings = {
        name: (place, Spellings(table, place, name))
        for name, place in zip(text, places[len(columns) :], strict=True)
    }
    origin = {b"source": os.fsencode(source)} if isinstance(source, str | os.PathLike) else None
    for block in table.blocks_with_blank_rows():
        values = encode(each, block)
        for encoder in each:
            _check_levels(table, encoder.tally, strict)
        labels = {name: own.as_labels(block.columns[at]) for name, (at, own) in spellings.items()}
        added = predict(values, labels)
        own = [_labelled(cells, table.value_labels.get(i)) for i, cells in enumerate(block.columns)]
        yield pa.RecordBatch.from_arrays(
            own + [_as_cells(column) for column in added.values()],
            names=_set_apart(table.header, list(added)) + list(added),
            metadata=origin,
        )
    for note in table.notes:
        if note.startswith("Skipped"):
            say(f"{table.name}: {note}")
    for tally in (encoder.tally for encoder in each if encoder.tally.odd):
        fate = " They were taken as missing." if tally.column.levels else " Check the unit."
        say(f"{table.place(tally.first_odd_row)}: {tally.oddity()}{fate}")


def write_csv(batches: Iterable[Any], out: PathLike | None) -> None:
    """Write UTF-8, to a file that appears whole or to standard output."""
    if out is not None and Path(out).suffix.lower() in _NOT_CSV:
        raise InputError(f"The output is CSV, and {out} is not named so. End its name in .csv.")
    batches = iter(batches)
    if (first := next(batches, None)) is None:
        raise InputError("There are no rows to write. Give a table with at least one.")
    if out is None:
        sys.stdout.flush()
        _write(sys.stdout.buffer, first, batches)
        sys.stdout.buffer.flush()
        return
    source = (first.schema.metadata or {}).get(b"source")
    if source and Path(out).exists() and Path(out).samefile(os.fsdecode(source)):
        raise InputError(f"{out} is the input, and would be overwritten. Choose another name.")
    with replacing(out, secret=True) as file:
        _write(file, first, batches)


def _check_levels(table: Table, tally: Tally, strict: bool) -> None:
    mostly = tally.odd >= 10 and tally.odd > 0.25 * tally.filled
    if tally.column.levels and tally.odd and (strict or mostly):
        raise InputError(f"{table.place(tally.first_odd_row)}: {tally.oddity()}\n{tally.cure()}")


def _labelled(cells: Cells, labels: Mapping[str, str] | None) -> Cells:
    if not labels:
        return cells
    texts, codes = arrow.distinct(cells)
    return arrow.take(arrow.from_texts(labels.get(level_key(t), t) for t in texts), codes)


def _as_cells(column: Any) -> Cells:
    if isinstance(column, pa.Array):
        return column
    values = np.asarray(column)
    return (
        arrow.from_numbers(values)
        if values.dtype.kind in "fiu"
        else arrow.from_objects(values.tolist())
    )


def _set_apart(header: list[str], added: list[str]) -> list[str]:
    """An input column with the name of a new one stays, as NAME_1 or the next that is free."""
    new, taken, names = set(map(folded, added)), set(map(folded, header + added)), []
    for name in header:
        if folded(name) in new:
            free = (f"{name}_{number}" for number in range(1, len(taken) + 1))
            name = next(other for other in free if folded(other) not in taken)
            taken.add(folded(name))
        names.append(name)
    return names


def _write(file: BinaryIO, first: Any, rest: Iterator[Any]) -> None:
    names = _field(arrow.from_texts(first.schema.names)).to_pylist()
    file.write((",".join(name or "" for name in names) + "\n").encode())
    for batch in chain([first], rest):
        if len(batch):
            file.write(_lines(batch))


def _lines(batch: Any) -> bytes:
    fields = [_field(cells) for cells in batch.columns]
    fields[-1] = _join(fields[-1], _NEWLINE, arrow.NOTHING)
    return arrow.joined(_join(*fields, _COMMA))


def _join(*parts: Any) -> Cells:
    """The last part is the separator."""
    return pc.binary_join_element_wise(*parts, null_handling="replace")


def _field(cells: Cells) -> Cells:
    """Cells as CSV spells them, with an apostrophe before what a spreadsheet would run."""
    text = arrow.as_text(cells)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return text
    content = arrow.joined(text)
    unusual = content.translate(None, b"0123456789.")
    if _may_run(text, content, unusual):
        runs = pc.and_not(
            pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER)
        )
        text = pc.if_else(runs, _join(_APOSTROPHE, text, arrow.NOTHING), text)
    # A spreadsheet that splits at semicolons or tabs must not find a formula after one.
    if any(mark in unusual for mark in b',"\r\n;\t'):
        wrapped = _join(_QUOTE, pc.replace_substring(text, '"', '""'), _QUOTE, arrow.NOTHING)
        text = pc.if_else(pc.match_substring_regex(text, r'[,"\r\n;\t]'), wrapped, text)
    return text


def _may_run(text: Cells, content: bytes, unusual: bytes) -> bool:
    """A quick look, which clears plain words and numbers whose only sign leads them."""
    if not any(mark in unusual for mark in b"-+=@\t\r\xef"):
        return False
    if unusual.replace(b"NA", b"").strip(b"-"):
        return True
    ends = arrow.offsets(text)
    starts = ends[:-1][np.diff(ends) > 0] - ends[0]
    leading = np.count_nonzero(np.frombuffer(content, np.uint8)[starts] == ord("-"))
    return bool(leading < unusual.count(b"-")) or b"-N" in content
