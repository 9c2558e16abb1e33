"""The rows of `fedss predict`: the input's own cells and the predictions, as CSV."""

import os
import sys
from collections import Counter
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
from fedss.tables.encoding import ColumnEncoder, encode, encoders
from fedss.tables.filemap import FileMap
from fedss.tables.levels import Labels, Spellings
from fedss.tables.parts import file_of, parts
from fedss.tables.schema import Column
from fedss.tables.source import open_tables
from fedss.tables.spelling import folded, level_key, name_key
from fedss.tables.table import Block, Table
from fedss.tables.tally import Tally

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
    names, sources = [column.name for column in columns] + list(text), parts(source)
    origin = origin_of(sources)
    header: dict[tuple[str, int], str] = {}
    for table in open_tables(sources, names, file_map) if sources[1:] else ():
        header |= {key: name for key, name in _keyed(table, names).items() if key not in header}
    each: list[ColumnEncoder] = []
    for table in open_tables(sources, names, file_map):
        places, keyed = table.find(names), _keyed(table, names)
        each, header = encoders(table, columns, places, each), header or keyed
        spellings = {
            name: (place, Spellings(table, place, name))
            for name, place in zip(text, places[len(columns) :], strict=True)
        }
        for block in table.blocks_with_blank_rows():
            values = encode(each, block)
            for encoder in each:
                _check_levels(encoder.tally, strict)
            labels = {n: own.as_labels(block.columns[at]) for n, (at, own) in spellings.items()}
            added = predict(values, labels)
            own = dict(zip(keyed, _labelled(table, block), strict=True))
            absent = pa.nulls(len(block.rows), pa.string())
            yield pa.RecordBatch.from_arrays(
                [own.get(key, absent) for key in header] + list(map(_as_cells, added.values())),
                names=_set_apart(list(header.values()), list(added)) + list(added),
                metadata=origin,
            )
        for note in table.notes:
            if note.startswith(("Skipped", "Assumed")):
                say(f"{table.name}: {note}")
    for tally in (encoder.tally for encoder in each):
        if tally.odd:
            fate = " They were taken as missing." if tally.column.levels else " Check the unit."
            say(f"{tally.first_odd_place}: {tally.oddity()}{fate}")
        elif fault := tally.fault():
            say(fault)


def origin_of(sources: Any) -> dict[bytes, bytes]:
    """A batch's metadata, by which `write_csv` knows not to overwrite the input."""
    return {b"source": b"\0".join(map(os.fsencode, filter(None, map(file_of, parts(sources)))))}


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
    for source in filter(None, (first.schema.metadata or {}).get(b"source", b"").split(b"\0")):
        if Path(out).exists() and Path(out).samefile(os.fsdecode(source)):
            raise InputError(f"{out} is the input, and would be overwritten. Choose another name.")
    with replacing(out, secret=True) as file:
        _write(file, first, batches)


def _keyed(table: Table, names: Sequence[str]) -> dict[tuple[str, int], str]:
    """The header, under keys that agree between stacked tables and tell a doubled name apart."""
    asked, counts = dict(zip(table.find(names), names, strict=True)), Counter[str]()
    keyed = {}
    for place, name in enumerate(table.header):
        counts[key := name_key(asked.get(place, name))] += 1
        keyed[key, counts[key]] = name
    return keyed


def _check_levels(tally: Tally, strict: bool) -> None:
    mostly = tally.odd >= 10 and tally.odd > 0.25 * tally.filled
    if tally.column.levels and tally.odd and (strict or mostly):
        raise InputError(f"{tally.first_odd_place}: {tally.oddity()}\n{tally.cure()}")


def _labelled(table: Table, block: Block) -> Iterator[Cells]:
    for place, cells in enumerate(block.columns):
        if labels := table.value_labels.get(place):
            texts, codes = arrow.distinct(cells)
            cells = arrow.take(arrow.from_texts(labels.get(level_key(t), t) for t in texts), codes)
        yield cells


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
