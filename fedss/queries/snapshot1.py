"""A snapshot that release 0.1.0 wrote, in today's format."""

from typing import IO

import numpy as np

from fedss.errors import InputError
from fedss.formulas.expression import tamed
from fedss.queries.records import HEADER, read_records, record_type

OLD_HEADER = b"fedss snapshot 1"


def upgrade_snapshot(old: IO[bytes], new: IO[bytes], columns: int) -> None:
    """It has no identifiers, so each row keeps its share of its person's bound."""
    before = np.dtype([("values", "<f8", (columns,)), ("sharing", "<f8")])
    if (old.seek(0, 2) - len(OLD_HEADER)) % before.itemsize:
        raise InputError(f"The snapshot {old.name} is damaged.")
    new.write(HEADER + bytes(8))
    for rows in read_records(old, len(OLD_HEADER), before, 1 + 2**20 // columns):
        records = np.ones(len(rows), record_type(columns))
        records["values"], records["sharing"] = tamed(rows["values"]), rows["sharing"]
        new.write(records.data)
