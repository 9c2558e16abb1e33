"""Readers of one open file that work at once, each but the first in a process of its own.

Threads gain little on many short steps, since they take turns at the interpreter. A worker talks
to its parent alone, through its standard input and output, and ends when they close.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import reduce
from operator import add
from pathlib import Path
from typing import IO, Any, Generic, Protocol, TypeVar

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.threads import thread_count


class Closable(Protocol):
    def close(self) -> None: ...


Reader = TypeVar("Reader", bound=Closable)

BYTES_EACH = 2**23  # of the file. Less would not repay the tenth of a second that a start takes.
LOST = (
    "A worker process did not start, or has ended, perhaps as the machine ran out of memory. "
    "Run this again. With FEDSS_THREADS=1 it needs no worker."
)
_MAIN = "import sys; sys.path[:] = sys.argv[1:]; import fedss.workers; fedss.workers.serve()"
_REPLY = b"fedss reply\n"  # comes before each, since an installation may print as it starts


class Workers(Generic[Reader]):
    """Each reader is `kind(file, *arguments, its number from 0, how many there are)`."""

    _own: list[Reader]

    def __init__(self, kind: Callable[..., Reader]) -> None:
        self._kind, self._opened = kind, ExitStack()
        self._others: list[subprocess.Popen[bytes]] = []

    def close(self) -> None:
        self._opened.close()

    def prepare(self, size: int) -> None:
        """Start the processes that a file of this size repays, so that they can load meanwhile."""
        while 1 + len(self._others) < min(thread_count(), size // BYTES_EACH):
            self._others.append(other := _started())
            self._opened.callback(_end, other)
            _send(other, self._kind)

    def open(self, file: IO[bytes], path: Path, *arguments: Any) -> None:
        """Others can take part only if the file is the one at `path`."""
        found = os.fstat(file.fileno())
        if path.exists() and os.path.samestat(found, path.stat()):
            self.prepare(found.st_size)
        else:
            self.close()
            self._others = []
        given = [(*arguments, at, 1 + len(self._others)) for at in range(1 + len(self._others))]
        self._own = [self._opened.enter_context(closing(self._kind(file, *one))) for one in given]
        for other, own in zip(self._others, given[1:], strict=True):
            _send(other, (path.absolute(), found, own))

    def total(
        self, method: Callable[[Reader, Any], Integers], argument: Any, *, large: bool = False
    ) -> Integers:
        """The sum of all readers' results. A `large` argument is not copied: all is done here."""
        others = [] if large else self._others
        try:
            for other in others:
                _send(other, (method, argument))
            own = [method(reader, argument) for reader in (self._own if large else self._own[:1])]
            return reduce(add, [*own, *map(_received, others)])
        except BaseException:
            for other in others:  # or a late reply would pass for the next call's
                _end(other)
            raise


def _started() -> subprocess.Popen[bytes]:
    """It imports from where its parent does, but never from whatever folder is now current."""
    places = [place for place in sys.path if isinstance(place, str) and Path(place).is_absolute()]
    home = str(Path(__file__).parents[1])
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN, *[home] * (home not in places), *places],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # its failures come back as replies
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is its parent's to answer
        )
    except OSError:
        raise InputError(LOST) from None


def _end(other: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), other:
        other.kill()


def _send(other: subprocess.Popen[bytes], message: object) -> None:
    assert other.stdin
    try:
        other.stdin.write(pickle.dumps(message))
        other.stdin.flush()
    except (OSError, ValueError):  # the pipe is broken, or closed
        raise InputError(LOST) from None


def _received(other: subprocess.Popen[bytes]) -> Integers:
    assert other.stdout
    if not any(line.endswith(_REPLY) for line in other.stdout):
        raise InputError(LOST)
    try:
        reply: Integers | Exception = pickle.load(other.stdout)
    except (EOFError, pickle.UnpicklingError):
        raise InputError(LOST) from None
    if isinstance(reply, Exception):
        raise reply
    return reply


def serve() -> None:
    """A worker's life."""
    orders, replies = sys.stdin.buffer, sys.stdout.buffer
    kind, reader = pickle.load(orders), None
    path, expected, arguments = pickle.load(orders)
    while True:
        method, argument = pickle.load(orders)
        try:
            reader = reader or kind(_reopened(path, expected), *arguments)
            reply = method(reader, argument)
        except Exception as error:
            reply = error
        replies.write(_REPLY + pickle.dumps(reply))
        replies.flush()


def _reopened(path: Path, expected: os.stat_result) -> IO[bytes]:
    file = path.open("rb")
    if not os.path.samestat(os.fstat(file.fileno()), expected):
        raise InputError(f"{path} was replaced while in use. Run this again.")
    return file
