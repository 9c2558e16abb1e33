"""A fit works on distinct answers and whole columns. This finds the row that a fault came from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedss.errors import InputError
from fedss.tables.filemap import FileMap


class BadValue(InputError):
    """One answer, or one number of `column`, that no fit can use."""

    def __init__(self, message: str, value: str | float = "", column: str = "") -> None:
        super().__init__(message)
        self.value, self.column = value, column


def located(
    error: BadValue, sources: Sequence[Any], answer: str, file_map: FileMap | None
) -> InputError:
    """The error, led by the first row that holds its value."""
    from fedss.tables.columns import Labels, stream_columns
    from fedss.tables.source import open_table

    name, value = error.column or answer, error.value
    kind: Any = {"numbers" if error.column else "text": [name], "file_map": file_map}
    cause = f"{error}" if error.column else f'in the column "{name}", {error}'
    for source in sources:
        table = open_table(source, [name], file_map)
        for block, read in zip(table.blocks(), stream_columns([source], **kind), strict=True):
            cells: Any = read[name]
            if isinstance(cells, Labels):
                cells = np.array([*cells.levels, ""])[cells.codes]
            for row in block.rows[cells == value][:1]:
                return InputError(f"{table.place(row)}: {cause}")
    return InputError(cause)
