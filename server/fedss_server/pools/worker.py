"""A worker process: it does one task for the aggregator, and never outlives it."""

import json
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from fedss.errors import ConnectionFailed, FedssError

MAX_MESSAGE = 2000  # bytes: a status message must fit in a header
_PR_SET_PDEATHSIG = 1


def main() -> None:
    _yield_to_the_aggregator()
    orders, channel = os.fdopen(os.dup(0), "rb", buffering=0), os.fdopen(os.dup(1), "w")
    # On Windows a library that loads while standard input is being read hangs (numpy#24290).
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a library prints goes to the log
    from fedss_server.pools.tasks import TASKS

    if not (line := orders.readline()):
        return
    threading.Thread(target=_exit_when_closed, args=[orders], daemon=True).start()
    order = json.loads(line)

    def send(message: dict[str, Any]) -> None:
        channel.write(json.dumps(message) + "\n")
        channel.flush()

    def progress(text: str) -> None:
        send({"progress": _short(text)})

    send({"pid": os.getpid()})
    try:
        os.chdir(order["folder"])
        send({"result": TASKS[order["task"]](progress, **order["arguments"])})
    except Exception as error:
        code, cause = _explained(error)
        study_folder = str(Path(order["folder"]).parents[1])
        send({"code": code, "error": _short(cause.replace(study_folder, ""))})


def _short(text: str) -> str:
    return text.encode(errors="replace")[:MAX_MESSAGE].decode(errors="ignore")


def _explained(error: Exception) -> tuple[str, str]:
    if isinstance(error, ConnectionFailed):
        return "UNAVAILABLE", str(error)
    if isinstance(error, FedssError):
        return "INVALID_ARGUMENT", str(error)
    if isinstance(error, MemoryError):
        return "RESOURCE_EXHAUSTED", f"The aggregator has too little memory for this. {error}"
    traceback.print_exception(error)
    if isinstance(error, OSError):
        cause = os.strerror(error.errno) if error.errno else "an input or output error"
        return "UNAVAILABLE", f"the aggregator cannot use its disk: {cause}"
    cause = f"{type(error).__name__}: {error}"
    for folder in sorted(filter(os.path.isabs, sys.path), key=len, reverse=True):
        cause = cause.replace(folder, "")
    return "INTERNAL", f"fedss failed with {cause}. The aggregator's log has the details."


def _yield_to_the_aggregator() -> None:
    """The study comes first, for the processor and for memory."""
    if hasattr(os, "nice"):
        os.nice(10)
    if sys.platform == "linux":
        import ctypes

        # This works even while a library holds the interpreter's lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def _exit_when_closed(orders: BinaryIO) -> None:
    orders.read(1)
    os._exit(1)


if __name__ == "__main__":
    main()
