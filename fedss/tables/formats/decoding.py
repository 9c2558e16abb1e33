"""Bytes to text."""

import codecs
import math
from collections.abc import Callable, Iterator
from io import BufferedIOBase

from fedss.tables.filemap import MapNeeded, advice

LEGACY = "windows-1252"  # any bytes pass for it, so it is only ever assumed
LEGACY_NOTE = (
    "Assumed the encoding Windows-1252. If letters look wrong, name the right one: for Central "
    f"European text, {advice('encoding', 'windows-1250')}."
)
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": LEGACY}


def decoded(content: bytes, name: str) -> str:
    return content.decode(_encoding(content, name)).removeprefix("\ufeff")


def utf8_pieces(
    file: BufferedIOBase, name: str, size: int, given: str | None, assume: Callable[[str], None]
) -> Iterator[bytes]:
    """The file as UTF-8. Unless an encoding is given, the first piece beyond ASCII settles it."""
    encoding, decoder = given, None
    try:
        while piece := _whole_characters(file, size):
            if encoding is None and piece.isascii():
                yield piece
                continue
            if encoding is None:
                assume(encoding := _encoding(piece, name))
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(piece).encode().removeprefix(codecs.BOM_UTF8)
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            around = error.object[max(error.start - 20, 0) : error.end + 20]
            near = f", near {around.decode(str(encoding), 'replace')!a}"
        raise _not_text(name, f"{encoding} throughout{near}") from None


def _whole_characters(file: BufferedIOBase, size: int) -> bytes:
    piece, rest = file.read(size), b""
    while (rest or piece)[-1:] >= b"\x80" and len(rest) < 2**14 and (more := file.read(2)):
        rest += more
    return piece + rest


def _encoding(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    known = list(_ENCODINGS)
    # No threshold, and no ranking by style: a table of codes looks like noise beside prose.
    matches = from_bytes(
        content, cp_isolation=known, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise _not_text(name, f"one of {', '.join(_ENCODINGS.values())}")
    return _ENCODINGS[min((match.encoding for match in matches), key=known.index)]


def _not_text(name: str, encoding: str) -> MapNeeded:
    return MapNeeded(
        f"{name} is not text in {encoding}.\nSave it again as CSV UTF-8. Or, with the name of the "
        f"encoding that it has, {advice('encoding', 'windows-1250')}."
    )
