"""Bytes to text."""

import codecs
import math
from collections.abc import Iterator
from io import BufferedIOBase

from fedss.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decoded(content: bytes, name: str) -> str:
    return content.decode(_encoding(content, name)).removeprefix("\ufeff")


def utf8_pieces(file: BufferedIOBase, name: str, size: int) -> Iterator[bytes]:
    """The file as UTF-8. Its first piece that is more than ASCII settles the encoding."""
    decoder = None
    while piece := _whole_characters(file, size):
        if decoder is None and piece.isascii():
            yield piece
            continue
        decoder = decoder or codecs.getincrementaldecoder(_encoding(piece, name))()
        try:
            yield decoder.decode(piece).encode().removeprefix(codecs.BOM_UTF8)
        except UnicodeError:
            raise _not_text(name) from None


def _whole_characters(file: BufferedIOBase, size: int) -> bytes:
    piece, rest = file.read(size), b""
    while (rest or piece)[-1:] >= b"\x80" and len(rest) < 2**14 and (more := file.read(2)):
        rest += more
    return piece + rest


def _encoding(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # No threshold, and no ranking by style: a table of codes looks like noise beside prose.
    matches = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise _not_text(name)
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not text in one of UTF-8, UTF-16 and Windows-1252. Save it again as CSV UTF-8."
    )
