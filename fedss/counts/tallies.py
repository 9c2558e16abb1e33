"""Columns of weights and of frequencies: their values, and telling one kind from the other."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fedss.arrays import Vector
from fedss.counts.places import BadValue
from fedss.errors import InputError
from fedss.tables.columns import Labels, column_names, read_columns
from fedss.tables.filemap import FileMap
from fedss.tables.spelling import name_key

MAX_WEIGHT = 1e100  # squares must not overflow
MAX_FREQUENCY = 1e10  # more than there are people


def check_amounts(values: Vector, name: str, whole: bool) -> None:
    """Frequencies are `whole`. A missing value passes."""
    wrong = (values < 0) | (values > (MAX_FREQUENCY if whole else MAX_WEIGHT))
    for value in values[wrong | (whole & (values > np.floor(values)))][:1]:
        cause = (
            f"the frequency {value:g}. Frequencies count people: give whole numbers from 0 to "
            f"{MAX_FREQUENCY:g}, or give sampling weights with --weights."
            if whole
            else f"the weight {value:g}. Weights must be from 0 up."
        )
        raise BadValue(f'"{name}" has {cause}', value, name)


def refuse_tallies(
    weights: str, fitted: Mapping[str, Any], sources: Sequence[Any], file_map: FileMap | None
) -> None:
    """Stop where weights could be frequencies: as weights, those give far too large errors.

    `fitted` holds the columns that the fit reads.
    """
    values = fitted[weights][~np.isnan(fitted[weights])]
    if (values % 1).any() or values.max() <= 1:
        return
    if all(_all_differ(source, weights, fitted, file_map) for source in sources):
        raise InputError(
            f'"{weights}" holds whole numbers, and no two rows are alike, so this may be a table '
            f"of frequencies. If it counts the people who gave each row, give --frequencies "
            f"{weights}. If each row is one person, give --sampling-weights {weights}."
        )


def _all_differ(
    source: Any, weights: str, fitted: Collection[str], file_map: FileMap | None
) -> bool:
    """Whether the rows differ without the weights, and without any column that numbers them."""
    keys = set(map(name_key, fitted))
    header = [name for name in column_names(source, [weights], file_map) if name]
    spellings = [name_key(name) for name in header]
    names = [
        *fitted,
        *(
            n
            for n, key in zip(header, spellings, strict=True)
            if key not in keys and spellings.count(key) == 1
        ),
    ]
    names.remove(weights)
    pattern: Any = 0
    for name, cells in read_columns([source], names, text=names, file_map=file_map).items():
        assert isinstance(cells, Labels)
        if name in fitted or len(cells.levels) < len(cells.codes):
            joint = pattern * (len(cells.levels) + 1) + cells.codes + 1
            pattern = np.unique(joint, return_inverse=True)[1]
    return bool(pattern.max() + 1 == len(pattern))
