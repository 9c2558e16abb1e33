"""Worker processes, as the aggregator sees them: one task each, within time and memory.

A task is a line of JSON on standard input. Progress and the result are such lines on standard
output. Anything large is a file in the task's folder.
"""

import asyncio
import json
import os
import sys
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from grpc import StatusCode

from fedss.progress import Progress
from fedss_server.gate import Denied
from fedss_server.pools.limits import Allowance

TICK = 0.1  # seconds between checks of limits and of access
MAX_LINE_BYTES = 2**24

Result = TypeVar("Result")


async def watched(work: Coroutine[Any, Any, Result], check: Callable[[], object]) -> Result:
    """Await `work`, and cancel it as soon as `check` raises."""
    task = asyncio.create_task(work)
    try:
        while not task.done():
            check()
            await asyncio.wait([task], timeout=TICK)
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


class Processes:
    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self._spare: asyncio.Task[Process] | None = None

    def warm(self) -> None:
        """Have a process import its libraries ahead of its task."""
        self._spare = self._spare or asyncio.create_task(_started())

    async def close(self) -> None:
        if spare := self._spare:
            self._spare = None
            with suppress(OSError):
                await _end(await spare)

    async def run(
        self, task: str, folder: Path, progress: Progress = lambda _: None, **arguments: Any
    ) -> dict[str, Any]:
        """Run a function of tasks.py. A failure is raised as Denied."""
        spare, self._spare = self._spare, None
        process = await (spare or _started())
        if process.returncode is not None:
            process = await _started()
        order = {"task": task, "folder": str(folder), "arguments": arguments}
        deadline = time.monotonic() + self.allowance.seconds
        # On Windows a virtual environment's python is a launcher, and the worker is its child.
        pids = {process.pid}
        try:
            found = await watched(
                _converse(process, order, progress, pids), lambda: self._check(pids, deadline)
            )
        finally:
            await _end(process)
        self.warm()
        return found

    def _check(self, pids: set[int], deadline: float) -> None:
        import psutil

        if time.monotonic() > deadline:
            raise Denied(
                StatusCode.DEADLINE_EXCEEDED,
                f"The work passed the aggregator's time limit of {self.allowance.seconds:g} "
                "seconds. Ask for less, or ask its operator to raise --job-seconds.",
            )
        with suppress(psutil.NoSuchProcess):
            used = sum(psutil.Process(pid).memory_info().rss for pid in pids)
            if used > self.allowance.megabytes * 1e6:
                raise Denied(
                    StatusCode.RESOURCE_EXHAUSTED,
                    f"The work passed the aggregator's memory limit of {self.allowance.megabytes:g}"
                    " MB. Ask for less, or ask its operator to raise --job-megabytes.",
                )


async def _started() -> Process:
    environment = dict(os.environ)
    if environment.pop("FEDSS_SINGLE_BLAS", None):  # a fit gets the threads that it has locally
        environment.pop("OPENBLAS_NUM_THREADS", None)
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "fedss_server.pools.worker"),
        stdin=PIPE,
        stdout=PIPE,
        env=environment,
        limit=MAX_LINE_BYTES,
        start_new_session=True,  # or Ctrl-C on `serve` would pass for the job's own failure
    )


async def _converse(
    process: Process, order: dict[str, Any], progress: Progress, pids: set[int]
) -> dict[str, Any]:
    """`pids` gains the id that the worker reports."""
    assert process.stdin and process.stdout
    process.stdin.write(json.dumps(order).encode() + b"\n")
    try:
        while (line := await process.stdout.readline()).endswith(b"\n"):
            message = json.loads(line)
            if "error" in message:
                raise Denied(StatusCode[message["code"]], message["error"])
            if "result" in message:
                return dict(message["result"])
            if "pid" in message:
                pids.add(message["pid"])
            else:
                progress(message["progress"])
    except ValueError:
        message = "The result is too long to send. Fit a smaller model, or fit it locally."
        raise Denied(StatusCode.RESOURCE_EXHAUSTED, message) from None
    code = await process.wait()
    how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
    raise Denied(
        StatusCode.INTERNAL,
        f"The worker process {how}, perhaps as the machine ran out of memory. "
        "Try again, or tell the aggregator's operator.",
    )


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.communicate(b"")
