"""How every command ends when it cannot go on: one message, an exit code, and no traceback."""

import errno
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from fedss.errors import FedssError, InputError, StillWaiting
from fedss.progress import say

DISK_FAILED, STOPPED = 74, 130  # exit codes
_CURES = {
    errno.ENOSPC: "Free some space",
    errno.EDQUOT: "Free some space",
    errno.EBUSY: "Close that program",
    errno.EACCES: "Check its owner and permissions",
    errno.EPERM: "Check its owner and permissions",
    errno.EROFS: "Choose a place that can be written",
    errno.ENOENT: "Check its name",
    errno.ENOTDIR: "Check its name",
    errno.EBADF: "Leave standard output open, or send it to a file",
}


def prepare_process() -> None:
    """Signals stop a command as Ctrl-C does, so that it tidies up; and both streams exist."""
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # not under nohup
            signal.signal(number, signal.default_int_handler)
    # Closed by the caller. A result cannot be written, and says so; progress is let go.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="replace")
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every console has ε
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except StillWaiting as error:
        _end(str(error), error.exit_code)
    except FedssError as error:
        _end(f"Error: {error}", error.exit_code)
    except UnicodeEncodeError:
        cause = "a name on the command line is not valid text"
        _end(f"Error: {cause}. Type it again in UTF-8.", InputError.exit_code)
    except BrokenPipeError:
        raise  # click ends quietly when the reader of a pipe has gone
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cure = _CURES.get(error.errno or 0, "Check the disk")
        _end(f"Error: {place}{error.strerror or error}. {cure}, and run this again.", DISK_FAILED)
    except MemoryError:
        _end("Error: memory ran out. Close other programs, or use fewer rows.", 1)
    except KeyboardInterrupt:
        _end("Stopped. Nothing is lost: run the same command to go on.", STOPPED)


def _end(message: str, code: int) -> NoReturn:
    say(message)
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again as it exits, and print a traceback
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)
