"""Whose row each row is, in a study with a person column.

Taking one person as two would spend their privacy twice, and taking two as one would let each
change the weight of the other's rows. So identifiers that may or may not be the same are refused.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.errors import InputError
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells, Flags
from fedss.tables.spelling import MISSING, label, level_key, quoted
from fedss.tables.table import Block, Table

_PLAIN = b"0123456789-_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


class People:
    def __init__(self, table: Table, place: int) -> None:
        self._table, self._place = table, place
        self._name = quoted(table.header[place])
        self._seen: list[Cells] = []

    def __call__(self, block: Block, usable: Flags) -> Cells:
        """The identifiers of the usable rows, without surrounding spaces or a final .0."""
        people = arrow.as_text(block.columns[self._place])
        if not _is_plain(people):
            texts, codes = arrow.distinct(people)
            people = arrow.take(arrow.from_texts(map(label, texts)), codes)
        nobody = arrow.to_flags(arrow.among(pc.ascii_lower(people), MISSING), null=True)
        if (nobody := nobody & usable).any():
            raise InputError(
                f"{self._table.place(block.rows[nobody][0])}: {self._name} is empty, and the study "
                "must know whose row this is to protect them. Fill it in, or delete the row."
            )
        self._seen.append(people if usable.all() else arrow.take(people, np.flatnonzero(usable)))
        return self._seen[-1]

    def check(self) -> None:
        """Once all rows are read."""
        spellings = pc.unique(pa.chunked_array(self._seen, pa.string()))
        keys = _keys(spellings)
        if keys.equals(spellings) or len(pc.unique(keys)) == len(keys):
            return
        codes = arrow.distinct(keys)[1]
        twins = np.flatnonzero(codes == np.bincount(codes).argmax())[:2]
        first, second = map(quoted, arrow.take(spellings, twins).to_pylist())
        raise InputError(
            f"{self._table.name}: {self._name} has both {first} and {second}, and the study must "
            "know who is who to protect them. If they are one person, spell them alike; if they "
            "are two, make them differ by more than case, spaces or zeros."
        )


def _is_plain(texts: Cells) -> bool:
    return not arrow.joined(texts).translate(None, _PLAIN)


def _keys(spellings: Cells) -> Cells:
    """`level_key` of each, without a Python loop where that can be avoided."""
    if not _is_plain(spellings):
        return arrow.from_texts(map(level_key, spellings.to_pylist()))
    return pc.replace_substring_regex(pc.ascii_lower(spellings), r"^(-?)0+(\d+)$", r"\1\2")
