"""Writing the snapshot: a site's rows as numbers, with each person's rows together.

It holds no identifier and no date. A row outside the cohort stays, with its values blanked, so that
the time a query takes says nothing of who is in the cohort.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fedss import limits
from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.queries.variables import Variables
from fedss.threads import one_ahead

if TYPE_CHECKING:
    from fedss.tables.rows import Rows

HEADER = b"fedss snapshot 2"  # the format's version
START = len(HEADER) + 8  # between them: 1 if rows are grouped by person, and otherwise 0
SORTED_BYTES = 2**24  # at a time

Records = NDArray[np.void]


def record_type(columns: int) -> np.dtype[np.void]:
    """`person` is the place of that person's first row. `People` explains `sharing`."""
    rest = [("person", "<u4"), ("sharing", "<u4"), ("kept", "<f8")]
    return np.dtype([("values", "<f8", (columns,)), *rest])


def write_snapshot(
    file: IO[bytes],
    variables: Variables,
    site: str,
    blocks: "Iterable[Rows]",
    scratch: str | None = None,
) -> None:
    record, persons, count = record_type(len(variables.columns)), [], 0
    file.write(HEADER + bytes(8))
    with ExitStack() as stack:
        target = file
        for rows in one_ahead(blocks):
            if rows.persons is not None:
                if target is file:
                    target = stack.enter_context(TemporaryFile(dir=scratch))
                persons.append(rows.persons)
            records = np.empty(len(rows.values), record)
            records["person"] = records["sharing"] = 1
            records["values"], records["kept"] = variables.held(rows.values, site)
            target.write(records.data)
            if (count := count + len(records)) > limits.MAX_PEOPLE:
                raise InputError(f"The file has over {limits.MAX_PEOPLE:,} rows. Use a sample.")
        if persons:
            file.seek(len(HEADER))
            file.write((1).to_bytes(8, "little"))
            _group(target, file, record, _first_rows(persons))


def read_records(file: Any, start: int, record: np.dtype[np.void], rows: int) -> Iterator[Records]:
    while True:
        file.seek(start)
        if not (size := file.readinto(buffer := np.empty(rows * record.itemsize, np.uint8))):
            return
        start += size
        yield buffer[: size - size % record.itemsize].view(record)


def _first_rows(persons: list[Any]) -> Integers:
    import pyarrow as pa

    chunks = pa.chunked_array(persons).dictionary_encode().chunks
    numbers: Integers = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks])
    counts = np.bincount(numbers)
    if (most := counts.max()) > limits.MAX_PERSON_ROWS:
        raise InputError(
            f"One person has {most:,} rows, and the limit is {limits.MAX_PERSON_ROWS:,}. Check "
            "that the person column names people."
        )
    return (np.cumsum(counts, dtype=np.int64) - counts)[numbers]


def _group(source: IO[bytes], file: IO[bytes], record: np.dtype[np.void], who: Integers) -> None:
    """A stable sort in flat memory: deal the rows to stretches of the file, then sort each."""
    height, done = 1 + SORTED_BYTES // record.itemsize, 0
    stretch = np.empty(len(who), np.int32)
    stretch[np.argsort(who, kind="stable")] = np.arange(len(who)) // height
    ends = list(range(0, len(who), height))
    for records in read_records(source, 0, record, height):
        records["person"], own = who[done : done + height], stretch[done : done + height]
        done += height
        for number in np.unique(own).tolist():
            file.seek(START + ends[number] * record.itemsize)
            ends[number] += file.write(records.compress(own == number).data) // record.itemsize
    for number, records in enumerate(read_records(file, START, record, height)):
        file.seek(START + number * height * record.itemsize)
        file.write(records.take(np.argsort(records["person"], kind="stable")).data)
