"""When to call the aggregator again, and when to give up."""

import math
import time
from collections.abc import Callable

from fedss.errors import ConnectionFailed, InputError, StillWaiting
from fedss.progress import say
from fedss_client.connection import Unreachable

POLL = 20.0  # seconds
SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 5.0
FAREWELL_PAUSES = [0, 0.1, 0.5, 1, 1.5]
_IDLE = "Nothing to answer yet: the study awaits the other sites, or its next question."


def patience_of(wait: float | None) -> float:
    if wait is not None and not wait >= 0:
        raise InputError(f"--wait is {wait}. Give a number of seconds from 0 up.")
    return math.inf if wait is None else wait


def take_turns(turn: Callable[[float], bool], over: Callable[[], bool], patience: float) -> None:
    """A turn waits for up to so many seconds, and says whether it brought a new round.

    Every turn can be repeated, so any failure that may pass is met by taking it again.
    """
    idle_since, shown = time.monotonic(), ""
    while not over():
        began, cause, new = time.monotonic(), _IDLE, False
        try:
            new = turn(max(0, min(POLL, idle_since + patience - began)))
        except Unreachable as error:
            cause = str(error)
        if new or over():
            idle_since, shown = time.monotonic(), ""
            continue
        if (idle := time.monotonic() - idle_since) >= patience:
            raise StillWaiting(f"{cause} Run the same command later to go on.")
        if cause != shown:
            say(f"{cause} Waiting.")
            shown = cause
        pause = min(SHORTEST_PAUSE + idle / 10, LONGEST_PAUSE, patience - idle)
        time.sleep(max(0, began + pause - time.monotonic()))


def farewell(leave: Callable[[], object], *, insist: bool) -> None:
    """The aggregator may be restarting, or gone by now, which is no fault."""
    for pause in FAREWELL_PAUSES if insist else [0]:
        time.sleep(pause)
        try:
            leave()
        except Unreachable:
            continue
        except ConnectionFailed:
            pass
        return
