"""Tables as a study would read them, with the columns worked out from the rows themselves."""

from collections.abc import Iterator, Sequence
from zlib import crc32

import numpy as np

from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.phrases import counted
from fedss.pooled.schema import PooledSchema, check_schema
from fedss.tables import inference
from fedss.tables.cells import distinct
from fedss.tables.columns import Labels
from fedss.tables.inference import Mapped
from fedss.tables.rows import RowReader
from fedss.tables.schema import Column
from fedss.tables.spelling import listed, quoted
from fedss.v1.pooled_pb2 import PooledOptions

LARGEST = 1e100  # squares must not overflow


def infer_schema(
    options: PooledOptions, data: Sequence[Mapped], public: Sequence[Mapped], notes: list[str]
) -> PooledSchema:
    outcome, sources = _outcome(options, data), [*data, *public]
    others = list(filter(None, [options.outcome, options.person]))
    tables, rows = inference.opened(sources, [*others, *options.columns])
    tables[0].find(others)
    found, left_out = inference.predictors(tables, list(options.columns) or None, others, rows)
    notes += left_out
    if not found:
        raise inference.no_predictor(tables[0].name, notes)
    levels = _levels(sources, [name for name in found if isinstance(found[name], Labels)])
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
    tables, rows = inference.opened(data, [name])
    if not isinstance(inference.loaded(tables, [name], rows)[name].read(), Labels):
        return Column(name, (), -2 * LARGEST, 2 * LARGEST)
    if len(levels := _levels(data, [name])[name]) != 2:
        raise InputError(
            f"The outcome {quoted(name)} has the values {listed(levels)}. "
            "Give one with numbers or two levels, or name the two with --levels NO,YES."
        )
    return Column(name, levels)


def _levels(sources: Sequence[Mapped], names: list[str]) -> dict[str, tuple[str, ...]]:
    return inference.joined_levels(inference.spellings(source, names) for source in sources)
