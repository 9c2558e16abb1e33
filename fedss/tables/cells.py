"""Arrow arrays to and from numpy, by their buffers.

pyarrow's own conversions import pandas wherever it is installed, which takes longer than
reading a small file does.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedss.arrays import Integers, Vector

Cells: TypeAlias = Any  # an Arrow array of text, integers or floats; an empty cell is null
Flags = NDArray[np.bool_]
_TO_FLOATS = pc.CastOptions.unsafe(pa.float64())
NOTHING = pa.Array.from_buffers(pa.string(), 1, [None, *map(pa.py_buffer, [bytes(8), b""])])[0]


def from_texts(texts: Iterable[str | None]) -> Cells:
    encoded = [text.encode(errors="replace") if text else b"" for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [_bits(np.diff(ends) > 0), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def from_numbers(values: NDArray[Any]) -> Cells:
    """NaN becomes null."""
    values = np.ascontiguousarray(values)
    valid = _bits(~np.isnan(values)) if values.dtype.kind == "f" else None
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(values)])


def from_flags(flags: Flags) -> Cells:
    return pa.Array.from_buffers(pa.bool_(), len(flags), [None, _bits(flags)])


def from_objects(values: Sequence[Any]) -> Cells:
    """A column of Python values: numbers if all are, and otherwise text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {float}:
        return from_numbers(np.array(values, np.float64))
    return from_texts(values if kinds == {str} else map(spelled, values))


def spelled(value: Any) -> str:
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < 2**63
        return "" if value != value else str(int(value) if whole else value)
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value)


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type))


def as_text(cells: Cells) -> Cells:
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    # A long record number must not turn into 1.2e+15, whatever the other cells hold.
    values = to_floats(cells)
    whole = (np.abs(values) < 2**63) & (values == np.rint(values))
    if not (fractions := ~whole & ~np.isnan(values)).any():
        return from_numbers(values).cast(pa.int64(), safe=False).cast(pa.string())
    texts = pc.if_else(from_flags(fractions), cells, pa.nulls(1, cells.type)[0]).cast(pa.string())
    return pc.coalesce(texts, as_text(from_numbers(np.where(whole, values, np.nan))))


def to_floats(cells: Cells) -> Vector:
    """Null becomes NaN. Raises ArrowInvalid for text that is not a plain number."""
    return _values(pc.call_function("cast", [cells], _TO_FLOATS), np.float64, np.nan)


def to_flags(mask: Cells, null: bool = False) -> Flags:
    return _values(mask.cast(pa.uint8()), np.bool_, null)


def distinct(cells: Cells) -> tuple[list[str], Integers]:
    """The different texts, and each cell's place among them. A null cell is ""."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    texts = [text or "" for text in as_text(encoded.dictionary).to_pylist()]
    return texts, _values(encoded.indices, np.int32, 0).astype(np.int64)


def among(cells: Cells, words: Iterable[str]) -> Cells:
    """Which texts are empty, or one of `words`, as Arrow flags."""
    return pc.or_kleene(pc.is_in(cells, value_set=from_texts(words)), pc.equal(cells, NOTHING))


def where(cells: Cells, holds: Callable[[str], bool]) -> Flags:
    """Ask once about each different text."""
    texts, codes = distinct(cells)
    return np.array([holds(text) for text in texts], np.bool_)[codes]


def take(cells: Cells, places: Integers) -> Cells:
    return cells.take(from_numbers(places))


def offsets(cells: Cells) -> NDArray[np.int32]:
    """Where each text starts in the array's buffer, and where the last one ends."""
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def joined(cells: Cells) -> bytes:
    """All the text at once, to ask quickly whether a character occurs."""
    ends, content = offsets(cells), cells.buffers()[2]
    return b"" if content is None else bytes(memoryview(content)[ends[0] : ends[-1]])


def translated(cells: Cells, table: bytes) -> Cells:
    valid, ends, content = cells.buffers()
    buffers = [valid, ends, pa.py_buffer(bytes(content or b"").translate(table))]
    return pa.Array.from_buffers(pa.string(), len(cells), buffers, offset=cells.offset)


def _bits(flags: Flags) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _values(cells: Cells, kind: Any, null: Any) -> NDArray[Any]:
    if not len(cells):
        return np.empty(0, kind)
    valid, content = cells.buffers()
    end = cells.offset + len(cells)
    values = np.frombuffer(content, kind, end)[cells.offset :]
    if not cells.null_count:
        return values
    bits = np.unpackbits(np.frombuffer(valid, np.uint8), count=end, bitorder="little")
    return np.where(bits[cells.offset :].view(np.bool_), values, null)
