"""From options and tables to the rows of a fit: read, typed, and without the incomplete ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fedss.arrays import Integers, Vector
from fedss.counts import tallies
from fedss.counts.cells import Cells
from fedss.counts.groups import Answers, Overlap, group_answers, labels, wave_answers
from fedss.counts.places import BadValue
from fedss.counts.sampling import Sampling
from fedss.errors import InputError
from fedss.formulas.formula import Part, Variable, parse_terms, split_formula
from fedss.tables.columns import Labels, column_names, one_spelling, read_columns
from fedss.tables.filemap import FileMap
from fedss.tables.order import level_order
from fedss.tables.schema import Column
from fedss.tables.source import open_table
from fedss.tables.spelling import name_key
from fedss.v1.counts_pb2 import CountsOptions

CODES_CURE = (
    'If they are codes, replace them with their labels, such as "never" and "1-2", in the table or '
    "under `levels` in a map file (--map)."
)


@dataclass(frozen=True)
class Specification:
    answer: str
    count: Part
    zero: Part  # `count` itself, unless terms were given for it
    offsets: tuple[Variable, ...]
    weights: str
    frequencies: str
    cluster: str
    wave: str

    @property
    def variables(self) -> list[Variable]:
        return [*self.count.variables, *self.zero.variables, *self.offsets]


@dataclass(frozen=True)
class Sample:
    answers: Answers
    cells: Cells
    sampling: Sampling
    notes: list[str]


def specify(
    options: CountsOptions, sources: Sequence[Any], file_map: FileMap | None
) -> Specification:
    answer, terms = split_formula(options.formula)
    spellings: dict[str, str] = {}

    @cache
    def header() -> list[str]:
        return [name for name in column_names(sources[0], [answer], file_map) if name]

    def spell(name: str) -> str:
        """A column goes by its first spelling, unless the table has both, as "x" and "X"."""
        first = spellings.setdefault(name_key(name), name)
        return name if first == name or {first, name} <= set(header()) else first

    def others() -> list[str]:
        return [name for name in map(spell, header()) if name not in (answer, exposure, *design)]

    answer, exposure = spell(answer), spell(options.exposure)
    design = [*map(spell, [options.weights, options.frequencies, options.cluster, options.wave])]
    count = zero = parse_terms(terms, spell, others)
    if options.zero:
        zero = parse_terms(options.zero.strip().removeprefix("~"), spell, others, "--zero")
        if zero.offsets:
            raise InputError("In --zero: an offset belongs to the count part. Move it there.")
    offsets = count.offsets + ((Variable(exposure, "log"),) if exposure else ())
    if len(set(offsets)) < len(offsets) or len(offsets) > 10:
        raise InputError("An offset or exposure is given twice, or over 10 are. Give each once.")
    found = Specification(answer, count, zero, offsets, *design)
    if answer in (*design, *(variable.column for variable in found.variables)):
        raise InputError(f'"{answer}" is the answer, so it cannot be a term or a weight too.')
    if found.weights and found.weights == found.frequencies:
        raise InputError(f'"{found.weights}" is given as weights and as frequencies. Choose one.')
    return found


def read_sample(
    spec: Specification, sources: Sequence[Any], options: CountsOptions, file_map: FileMap | None
) -> Sample:
    names = list(dict.fromkeys(variable.column for variable in spec.variables))
    table = _read(spec, names, sources, file_map)
    used, notes = _usable_rows(table, spec)
    if spec.weights and not (options.sampling_weights or spec.frequencies):
        tallies.refuse_tallies(spec.weights, table, sources, file_map)
    columns, values = [], []
    for name in names:
        cells = table[name]
        if isinstance(cells, Labels):
            levels, codes = _used_levels(one_spelling(cells), used)
            columns.append(Column(name, levels))
            values.append(codes.astype(float))
        else:
            columns.append(Column(name))
            values.append(cells[used])
    levels, codes = _used_levels(table[spec.answer], used)
    lowest = options.lowest if options.HasField("lowest") else None
    try:
        if spec.wave:
            answers = wave_answers(levels, codes, _numbered(table[spec.wave], used), lowest)
        else:
            try:
                answers = group_answers(levels, codes, options.groups or None, lowest)
            except Overlap:
                if len(sources) == 1:
                    raise
                files = _files(sources, spec.answer, file_map)[used]
                answers = wave_answers(levels, codes, files, lowest)
    except BadValue:
        raise
    except InputError as error:
        raise InputError(f'In the column "{spec.answer}": {error}') from None
    notes += _reading_notes(levels, answers, options.groups)
    weights, frequencies = (table[n][used] if n else None for n in (spec.weights, spec.frequencies))
    clusters = _numbered(table[spec.cluster], used) if spec.cluster else None
    sampling = Sampling(weights, frequencies, clusters)
    return Sample(answers, Cells(columns, values, len(codes)), sampling, notes)


def _files(sources: Sequence[Any], answer: str, file_map: FileMap | None) -> Integers:
    """Which table each row is from."""
    blocks = (open_table(source, [answer], file_map).blocks() for source in sources)
    sizes = [sum(len(block.rows) for block in own) for own in blocks]
    return np.repeat(np.arange(len(sizes)), sizes)


def _numbered(cells: Vector | Labels, used: Any) -> Integers:
    values: Any = cells.codes if isinstance(cells, Labels) else cells
    return np.unique(values[used], return_inverse=True)[1]


def _reading_notes(levels: Sequence[str], answers: Answers, given: Sequence[int]) -> list[str]:
    first, last = levels[0], levels[-1]
    if 3 <= len(levels) <= 12 and first in ("0", "1"):
        in_a_row = list(levels) == [str(int(first) + code) for code in range(len(levels))]
        # One number for each group, and yet the top group is empty.
        coded = in_a_row and len(given) == len(levels) and given[-1] > int(last)
        if coded and first == "1":
            raise InputError(
                f"The answers are 1 to {last}, one for each of --groups, so they look like the "
                f"groups' codes. {CODES_CURE} If they are counts, leave out "
                "--groups."
            )
        if coded or (in_a_row and first == "1"):
            return [f"The answers {first} to {last} were read as counts. {CODES_CURE}"]
    if answers.groups is None:
        return ["The answers were read as exact counts."]
    if answers.waves:
        return ["Each wave was read with its own groups. Shares are for the bounds they all have."]
    if not given and answers.codes.max() < len(answers.groups) - 1:
        return [f"No answer is open-ended, so the group {labels(answers.groups)[-1]} was added."]
    return []


def _read(
    spec: Specification, names: list[str], sources: Sequence[Any], file_map: FileMap | None
) -> dict[str, Any]:
    weights = [name for name in (spec.weights, spec.frequencies) if name]
    factors = {variable.column for variable in spec.variables if variable.function == "C"}
    others = {variable.column for variable in spec.variables if variable.function != "C"}
    for name in sorted(factors & {*others, *weights})[:1]:
        raise InputError(
            f'"{name}" is used both as C({name}) and without C(). Write it one way throughout.'
        )
    numbers = {v.column for v in spec.variables if v.function or v.power > 1} - factors
    numbers |= {*weights, *(variable.column for variable in spec.offsets)}
    factors |= {spec.cluster, spec.wave} - {"", *others, *weights}
    wanted = list(dict.fromkeys([spec.answer, *names, *weights, *sorted(factors)]))
    return read_columns(
        sources,
        wanted,
        text=[spec.answer, *sorted(factors)],
        numbers=sorted(numbers),
        file_map=file_map,
    )


def _usable_rows(table: dict[str, Any], spec: Specification) -> tuple[Any, list[str]]:
    gaps = {
        name: cells.codes < 0 if isinstance(cells, Labels) else np.isnan(cells)
        for name, cells in table.items()
    }
    used, notes = ~np.any(list(gaps.values()), axis=0), []
    where = ", ".join(f'"{name}" in {gap.sum():,}' for name, gap in gaps.items() if gap.any())
    if where:
        notes.append(f"Left out {(~used).sum():,} of {len(used):,} rows. Missing: {where}.")
    for name in filter(None, [spec.weights, spec.frequencies]):
        tallies.check_amounts(table[name], name, whole=name == spec.frequencies)
        if (empty := used & (table[name] == 0)).any():
            notes.append(f'Left out {empty.sum():,} rows where "{name}" is 0.')
            used &= ~empty
    if not used.any():
        raise InputError(" ".join(["No row is left to fit.", *notes, "Check those columns."]))
    return slice(None) if used.all() else used, notes  # a slice copies nothing


def _used_levels(cells: Labels, used: Any) -> tuple[tuple[str, ...], Any]:
    """The levels that occur in the used rows, in order, and those rows' codes."""
    codes = cells.codes[used]
    found = np.flatnonzero(np.bincount(codes)).tolist()
    found.sort(key=lambda code: level_order(cells.levels[code]))
    renumber = np.zeros(len(cells.levels), np.int64)
    renumber[found] = np.arange(len(found))
    return tuple(cells.levels[code] for code in found), renumber[codes]
