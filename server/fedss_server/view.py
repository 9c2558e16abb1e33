"""What the coordinator sees of `fedss serve`: a live line in a terminal, plain lines in a log."""

import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from fedss.progress import printable, say

LOGGED_AFTER = 5  # seconds without news, after which a log says who is awaited
LOGGED_EVERY = 3600
UPDATED_EVERY = 0.5


class View:
    def __init__(self) -> None:
        self._live, self._shown, self._next_update = sys.stderr.isatty(), "", 0.0
        self._next_line = time.monotonic() + LOGGED_AFTER

    def close(self) -> None:
        self._show("")

    def log(self, text: str) -> None:
        self._show("")
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}")
        self._next_line = time.monotonic() + LOGGED_AFTER

    def idle(self, headline: Callable[[], str]) -> None:
        if self._live and time.monotonic() > self._next_update:
            line = printable(" ".join(headline().split()))
            self._show(line[: shutil.get_terminal_size().columns - 1])
            self._next_update = time.monotonic() + UPDATED_EVERY
        elif not self._live and time.monotonic() > self._next_line:
            self.log(headline())
            self._next_line = time.monotonic() + LOGGED_EVERY

    def _show(self, line: str) -> None:
        """In place of the live line. The cursor goes back to its start, for whatever comes next."""
        if line != self._shown:
            with suppress(OSError):
                print(line.ljust(len(self._shown)), end="\r", file=sys.stderr, flush=True)
            self._shown = line
