"""What the coordinator sees of `fedss serve`: a live line in a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Callable

from fedss.progress import printable, say

LOGGED_AFTER = 5  # seconds without news, after which a log says who is awaited
LOGGED_EVERY = 3600
UPDATED_EVERY = 0.5


class View:
    def __init__(self) -> None:
        self._live, self._next_update = None, 0.0
        self._next_line = time.monotonic() + LOGGED_AFTER
        if sys.stderr.isatty():
            from rich.console import Console

            self._live = Console(stderr=True).status("", refresh_per_second=1 / UPDATED_EVERY)
            self._live.start()  # it takes over standard error, and keeps its line below the rest

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def log(self, text: str) -> None:
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}")
        self._next_line = time.monotonic() + LOGGED_AFTER

    def idle(self, headline: Callable[[], str]) -> None:
        if self._live:
            from rich.text import Text

            if time.monotonic() > self._next_update:
                self._live.update(Text(printable(headline())))
                self._next_update = time.monotonic() + UPDATED_EVERY
        elif time.monotonic() > self._next_line:
            self.log(headline())
            self._next_line = time.monotonic() + LOGGED_EVERY
