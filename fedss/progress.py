"""Lines for people. Progress goes to standard error, so that results can be piped."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress

Progress = Callable[[str], None]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Names come from other people's files and servers, and must not steer the terminal."""
    return _CONTROLS.sub("?", text)


def say(text: str) -> None:
    with suppress(OSError):  # work does not stop because nobody is listening
        sys.stderr.write(printable(text) + "\n")
        sys.stderr.flush()
