"""REDCap's checkboxes, and its several rows for one record."""

import re
from functools import lru_cache

import numpy as np

from fedss.arrays import Integers
from fedss.tables.cells import Cells, distinct, from_numbers, is_text, where
from fedss.tables.filemap import MapNeeded, advice
from fedss.tables.spelling import (
    TICKS,
    folded,
    is_missing,
    is_numeral,
    level_key,
    name_key,
    quoted,
)
from fedss.tables.table import MAX_COLUMNS, Table

_TICKED = ("1", "yes", "true", "checked")


@lru_cache(maxsize=MAX_COLUMNS)  # it is asked of each column in each block
def is_checkbox(name: str) -> bool:
    return re.search(r"\w___\w+$|\(choice=.*\)$", name) is not None


def ticks(table: Table, place: int, cells: Cells, rows: Integers | None = None) -> Cells:
    """One kind of export writes a ticked box as its label, and an unticked one as nothing.

    In any other an empty box is missing, so in a private table only the map may say which it is.
    """
    if not is_checkbox(table.header[place]):
        return cells
    if table.file_map.checkboxes or (not table.private and _has_labels_alone(table)):
        ticked = where(cells, lambda text: _is_label(text) or folded(text) in _TICKED)
        return from_numbers(ticked.astype(np.float64))
    if rows is not None and is_text(cells):
        told = table.declared.get(place, ())
        labels = where(cells, lambda text: _is_label(text) and level_key(text) not in told)
        for at in np.flatnonzero(labels)[:1]:
            raise MapNeeded(
                f"{table.place(rows[at])}: the checkbox {quoted(table.header[place])} holds "
                f"{quoted(cells[at].as_py())}, and no code.\nMend the cell. Or, if this export "
                "leaves unticked boxes empty and writes the labels of the others, "
                f"{advice('checkboxes', 'labels')}."
            )
    return cells


def _is_label(text: str) -> bool:
    return not (is_missing(text) or is_numeral(text) or folded(text) in (*TICKS, "yes", "no"))


def _has_labels_alone(table: Table) -> bool:
    if "boxes" not in table.habits and table.top:
        pairs = zip(table.header, table.top.columns, strict=True)
        boxes = (distinct(top)[0] for name, top in pairs if is_checkbox(name))
        seen = [{folded(text) for text in texts if not is_missing(text)} for texts in boxes]
        plain = all(len(texts) < 2 and all(map(_is_label, texts)) for texts in seen)
        table.habits["boxes"] = plain and any(seen)
    return bool(table.habits.get("boxes"))


def record_column(table: Table) -> int | None:
    """In an export that may have several rows for a record, the place of its identifier."""
    keys = list(map(name_key, table.header))
    repeats = {"redcapeventname", "redcaprepeatinstance", "repeatinstance"} & set(keys)
    if not (repeats or {"eventname", "complete?"} <= set(keys)):
        return None
    return next((at for at, key in enumerate(keys) if key and not key.startswith("redcap")), None)
