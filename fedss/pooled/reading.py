"""Tables as a study would read them, with the columns worked out from the rows themselves."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np

from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.limits import MAX_LEVELS
from fedss.pooled.schema import PooledSchema, check_schema
from fedss.tables import identifiers
from fedss.tables.cells import distinct
from fedss.tables.columns import Labels, WholeColumn, load_columns, stream_columns
from fedss.tables.filemap import FileMap
from fedss.tables.order import in_order
from fedss.tables.public import screened
from fedss.tables.rows import RowReader
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import counted, level_key, listed, name_key, quoted
from fedss.tables.table import Block
from fedss.v1.pooled_pb2 import PooledOptions

HEAD_CELLS = 2**21  # the first rows, up to this many cells, settle each column's type
LARGEST = 1e100  # squares must not overflow

Mapped = tuple[Any, FileMap | None]  # a path or a data frame, with its map


def infer_schema(
    options: PooledOptions, data: Sequence[Mapped], public: Sequence[Mapped], notes: list[str]
) -> PooledSchema:
    outcome, sources = _outcome(options, data), [*data, *public]
    names = list(options.columns) or _shared_names(options, sources, notes)
    check_schema(PooledSchema(tuple(map(Column, names)), outcome, options.person or None))
    found = {}
    for name, column in _heads(sources, names).items():
        values = column.read() if options.columns else screened(column)
        if isinstance(values, str):
            notes.append(f"Left out {quoted(name)}: {values}.")
        else:
            found[name] = isinstance(values, Labels)
    if not found:
        raise _no_predictor(notes)
    levels = _levels(sources, [name for name, is_text in found.items() if is_text])
    predictors = tuple(Column(name, levels.get(name, ())) for name in found)
    schema = PooledSchema(predictors, outcome, options.person or None)
    check_schema(schema)
    return schema


def blocks(data: Sequence[Mapped], schema: PooledSchema, notes: list[str]) -> Iterator[Matrix]:
    """The usable rows, in the form that `Pooled` reads."""
    left_out = 0
    for source, file_map in data:
        reader = RowReader(source, schema.table, file_map, private=False)
        for rows in reader:
            units = np.full(len(rows.values), np.nan)
            if rows.persons is not None:
                people, codes = distinct(rows.persons)
                units[:] = np.array([crc32(person.encode()) for person in people])[codes]
            block = np.column_stack([rows.values, units])[~np.isnan(rows.values[:, -1])]
            if not schema.outcome.levels:
                block[:, -2] = block[:, -2].clip(schema.outcome.low, schema.outcome.high)
            if (huge := (np.abs(block) > LARGEST).any(axis=0)).any():
                name = quoted((*schema.predictors, schema.outcome)[huge.argmax()].name)
                raise InputError(f"{name} has values beyond {LARGEST:g}. Empty or rescale them.")
            if len(block):
                yield block
        left_out += reader.findings.left_out
    if left_out:
        notes.append(f"Left out {counted(left_out, 'row')} with no usable outcome.")


def _outcome(options: PooledOptions, data: Sequence[Mapped]) -> Column:
    name = options.outcome
    if not name.strip():
        raise InputError("Name the column to predict, with --outcome.")
    if options.levels:
        return Column(name, tuple(options.levels))
    if not isinstance(_heads(data, [name])[name].read(), Labels):
        return Column(name, (), -2 * LARGEST, 2 * LARGEST)
    if len(levels := _levels(data, [name])[name]) != 2:
        raise InputError(
            f"The outcome {quoted(name)} has the values {listed(levels)}. "
            "Give one with numbers or two levels, or name the two with --levels NO,YES."
        )
    return Column(name, levels)


def _shared_names(options: PooledOptions, sources: Sequence[Mapped], notes: list[str]) -> list[str]:
    others = list(filter(None, [options.outcome, options.person]))
    first = open_table(sources[0][0], others, sources[0][1])
    barred = {name_key(first.header[place]) for place in first.find(others)}
    names = [name for name in first.header if name and name_key(name) not in barred]
    first.find(names)  # refuses a name that stands twice
    reasons = {name: identifiers.by_name(name) for name in names}
    for source, file_map in sources[1:]:
        for name, places in zip(
            names, open_table(source, names, file_map).matches(names), strict=True
        ):
            if not places:
                reasons[name] = reasons[name] or "not every table has it"
    notes += [f"Left out {quoted(name)}: {why}." for name, why in reasons.items() if why]
    if all(reasons.values()):
        raise _no_predictor(notes)
    return [name for name in names if not reasons[name]]


def _heads(sources: Sequence[Mapped], names: list[str]) -> dict[str, WholeColumn]:
    """The first rows of the stacked tables."""
    columns: dict[str, WholeColumn] = {}
    wanted = min(HEAD_CELLS // len(names), 200_000)

    def head(read: Callable[[], Iterator[Block]]) -> Iterator[Block]:
        nonlocal wanted
        for block in read():
            yield block.only(np.arange(min(wanted, len(block.rows))))
            if (wanted := wanted - len(block.rows)) <= 0:
                return

    for source, file_map in sources:
        if wanted > 0:
            table = open_table(source, names, file_map)
            table.read = partial(head, table.read)
            load_columns(table, names, columns)
    return columns


def _levels(sources: Sequence[Mapped], names: list[str]) -> dict[str, tuple[str, ...]]:
    """From all rows: a sorted file shows some levels only at its end."""
    seen: dict[str, dict[str, str]] = {name: {} for name in names}
    streams = (stream_columns([s], text=names, file_map=own) for s, own in sources if names)
    for block in chain.from_iterable(streams):
        for name, labels in block.items():
            for level in labels.levels if isinstance(labels, Labels) else ():
                seen[name].setdefault(level_key(level), level)
            if len(seen[name]) > MAX_LEVELS:
                raise InputError(
                    f"{quoted(name)} has over {MAX_LEVELS:,} levels. Group them, or leave it out."
                )
    return {name: in_order(own.values()) for name, own in seen.items()}


def _no_predictor(notes: list[str]) -> InputError:
    cause = " ".join(["There is no column to predict from.", *notes[:10]])
    return InputError(f"{cause} Name the predictors with --columns.")
