"""Whose row each row is, where the study or the map names a person column.

Taking one person as two would spend their privacy twice, and taking two as one would let each
change the weight of the other's rows. So identifiers that may or may not be the same are refused.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells, Flags
from fedss.tables.formats.decoding import LEGACY
from fedss.tables.garbling import recodings
from fedss.tables.spelling import MISSING, label, level_key, quoted
from fedss.tables.table import Block, Table

_PLAIN = b"0123456789-_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


class People:
    def __init__(self) -> None:
        self._seen: list[Cells] = []

    def __call__(self, table: Table, block: Block, usable: Flags | None) -> tuple[Cells, Flags]:
        """The identifiers, without surrounding spaces or a final .0, and which rows have one."""
        assert table.person is not None
        self._table, self._name = table, quoted(table.header[table.person])
        people = arrow.as_text(block.columns[table.person])
        if not _is_plain(people):
            texts, codes = arrow.distinct(people)
            self._refuse_garbled(texts, codes, block)
            people = arrow.take(arrow.from_texts(map(label, texts)), codes)
        nobody = is_nobody(people)
        for row in block.rows[nobody if usable is None else nobody & usable][:1]:
            raise InputError(
                f"{table.place(row)}: {self._name} is empty, and the study must know whose row "
                "this is to protect them. Fill it in, or delete the row."
            )
        self._seen.append(arrow.take(people, np.flatnonzero(~nobody)) if nobody.any() else people)
        return people, ~nobody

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

    def _refuse_garbled(self, texts: list[str], codes: Integers, block: Block) -> None:
        """One stray byte elsewhere must not split a person, whose cells differed by a space."""
        for code, text in enumerate(texts if self._table.assumed_encoding == LEGACY else ()):
            for _, meant in recodings(text, LEGACY, wide=False):
                raise InputError(
                    f"{self._table.place(block.rows[np.argmax(codes == code)])}: {self._name} is "
                    f"{quoted(text)}, which is {quoted(meant)} in UTF-8. Some other cell is not "
                    "UTF-8. Retype it, or export the file again."
                )


def is_nobody(people: Cells) -> Flags:
    return arrow.to_flags(arrow.among(pc.ascii_lower(people), MISSING), null=True)


def _is_plain(texts: Cells) -> bool:
    return not arrow.joined(texts).translate(None, _PLAIN)


def _keys(spellings: Cells) -> Cells:
    """`level_key` of each, without a Python loop where that can be avoided."""
    if not _is_plain(spellings):
        return arrow.from_texts(map(level_key, spellings.to_pylist()))
    return pc.replace_substring_regex(pc.ascii_lower(spellings), r"^(-?)0+(\d+)$", r"\1\2")
