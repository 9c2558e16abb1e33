"""REDCap's checkboxes, and its several rows for one record."""

import re

import numpy as np

from fedss.errors import InputError
from fedss.tables.cells import Cells, as_text, distinct, from_numbers
from fedss.tables.spelling import TICKS, folded, is_missing, is_numeral, label, name_key, quoted
from fedss.tables.table import Block, Table


def is_checkbox(name: str) -> bool:
    return re.search(r"\w___\w+$|\(choice=.*\)$", name) is not None


def ticks(table: Table, place: int, cells: Cells) -> Cells:
    """One kind of export writes a ticked box as its label, and an unticked one as nothing."""
    if not is_checkbox(table.header[place]):
        return cells
    if "boxes" not in table.habits:
        boxes = (
            top for name, top in zip(table.header, table.top, strict=True) if is_checkbox(name)
        )
        columns = [{folded(t) for t in distinct(top)[0] if not is_missing(t)} for top in boxes]
        coded = any(len(seen) > 1 for seen in columns) or any(
            text in TICKS or is_numeral(text) for seen in columns for text in seen
        )
        table.habits["boxes"] = set() if coded else set().union(*columns)
    if not table.habits["boxes"]:
        return cells
    texts, codes = distinct(cells)
    return from_numbers(np.array([float(bool(text.strip())) for text in texts])[codes])


class Records:
    """Stops at a record's second row, which would be counted as a second person."""

    def __init__(self, table: Table) -> None:
        keys = list(map(name_key, table.header))
        self._repeats = bool(
            {"redcapeventname", "redcaprepeatinstance", "repeatinstance"} & set(keys)
            or {"eventname", "complete?"} <= set(keys)
        )
        own = (i for i, key in enumerate(keys) if key and not key.startswith("redcap"))
        self._table, self._place = table, next(own, 0)
        self._seen: set[str] = set()

    def check(self, block: Block) -> None:
        if not self._repeats:
            return
        records = as_text(block.columns[self._place]).to_pylist()
        for row, record in zip(block.rows, records, strict=True):
            if (record := label(record or "")) in self._seen:
                name = quoted(self._table.header[self._place])
                raise InputError(
                    f"{self._table.place(row)}: this REDCap export has several rows for {name} "
                    f"{quoted(record)}, and the study takes each row as one person.\nExport one "
                    "row for each record, or ask the coordinator for a study with --person."
                )
            self._seen.add(record)
