"""Whether a cell that matches no level is one, misspelt by a wrong encoding."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from fedss.tables.spelling import level_key, trimmed

# Only to name the cure: a file is never decoded by one of these unless the map says so.
_ENCODINGS = [
    *(f"windows-{page}" for page in range(1250, 1259)),
    *["cp850", "cp852", "cp437", "cp866", "mac-roman", "iso-8859-2", "iso-8859-15", "koi8-r"],
    *["cp932", "gbk", "cp949", "big5", "cp874"],
]
_LONGEST = 200


def recodings(cell: str, read_as: str | None, wide: bool = True) -> Iterator[tuple[str, str]]:
    """What the cell's bytes would be in UTF-8 and, if `wide`, in other encodings."""
    if cell.isascii():
        return
    for wrong in dict.fromkeys([read_as or "utf-8", "windows-1252", "latin-1"]):
        for right in ["utf-8", *(_ENCODINGS if wide else ())]:
            with suppress(UnicodeError):
                if (text := cell.encode(wrong).decode(right)) != cell:
                    yield right, text


def lost_its_accents(cell: str, level: str) -> bool:
    """Whether the two agree, but for letters beyond ASCII made plain, replaced or dropped."""
    if (cell + level).isascii() or len(level) > _LONGEST:
        return False
    # A key has ss for ß and ' for ’, which a wrong encoding does not know.
    pairs = (level_key(cell), level_key(level)), (trimmed(cell).lower(), trimmed(level).lower())
    return any(_matches(a, b) or _matches(b, a) for a, b in pairs)


def _matches(damaged: str, whole: str) -> bool:
    rests = {damaged}
    for letter in whole:
        rests = {r[len(s) :] for r in rests for s in _stand_ins(letter) if r.startswith(s)}
    return "" in rests


def _stand_ins(letter: str) -> list[str]:
    if letter.isascii():
        return [letter]
    # The names of ł, ø and đ say which letter they are made from.
    name = unicodedata.name(letter, "")
    latin = re.search(r"LATIN .*(?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]{1,2})\b", name)
    base = latin[1].lower() if latin else unicodedata.normalize("NFD", letter)[0]
    lost = [sign * count for sign in "?\ufffd" for count in (1, 2, 3)] + [f"<u+{ord(letter):04x}>"]
    return [letter, base, *lost, *(["", f"{base}e"] if latin or "COMBINING" in name else [])]
