"""Names that a study gives to sites, questions, columns and levels."""

import re
from collections import Counter
from collections.abc import Iterable

from fedss import limits
from fedss.errors import InputError

_NAME = re.compile(r"\w([\w .'&()-]{0,62}[\w)])?")
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)  # on Windows


def check_name(name: str, of: str = "a site or an analyst", *, devices: bool = False) -> None:
    """Terms of format 1 may have a site with the name of one of Windows' `devices`."""
    if not _NAME.fullmatch(name) or (_DEVICE.fullmatch(name) and not devices):
        raise InputError(
            f'"{name[:80]}" cannot name {of}, since it also names a file. Use up to 64 letters, '
            "digits, spaces and . _ - between them, and none of Windows' names such as CON or NUL."
        )


def check_distinct(names: Iterable[str], place: str) -> None:
    for name, times in Counter(name.strip().casefold() for name in names).items():
        if not 0 < len(name) <= limits.MAX_NAME_LENGTH:
            raise InputError(f"A name {place} is empty or too long. Give each a short name.")
        if times > 1:
            raise InputError(f'"{name}" stands twice {place}. Name it once.')


def split_names(given: Iterable[object] | None) -> tuple[str, ...]:
    """From "a,b", or from a list."""
    items = given.split(",") if isinstance(given, str) else () if given is None else given
    return tuple(str(name).strip() for name in items)
