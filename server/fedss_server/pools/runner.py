"""Runs the unfinished jobs, a few at a time, and holds their progress meanwhile."""

import asyncio
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from grpc import StatusCode

from fedss.v1.analyst_pb2 import Job
from fedss_server.gate import Denied
from fedss_server.members import Members
from fedss_server.pools import limits
from fedss_server.pools.jobs import Jobs, Order
from fedss_server.pools.processes import Processes, watched
from fedss_server.pools.store import Store

DISK_RETRY = 2  # seconds

Result = TypeVar("Result")


@dataclass
class Live:
    running: bool = False
    progress: list[str] = field(default_factory=list)
    news: asyncio.Event = field(default_factory=asyncio.Event)

    def add(self, line: str) -> None:
        if len(self.progress) < limits.MAX_PROGRESS_LINES:
            self.progress.append(line)
            self.wake()

    def wake(self) -> None:
        self.news.set()
        self.news = asyncio.Event()


class Runner:
    def __init__(
        self, store: Store, processes: Processes, members: Members, log: Callable[[str], None]
    ) -> None:
        self._store, self._jobs = store, Jobs(store)
        self._processes, self._members, self._log = processes, members, log
        self._slots = asyncio.Semaphore(limits.FITS_AT_ONCE)
        self._live: dict[str, Live] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def change(self, edit: Callable[..., Result], *arguments: Any) -> Result:
        """Edit the records and follow them: both, even if the caller hangs up in between."""

        async def both() -> Result:
            result = await self._store.do(edit, *arguments)
            await self.follow_records()
            return result

        return await asyncio.shield(both())

    async def follow_records(self) -> None:
        """Start what is unfinished, and stop all else."""
        orders = {order.id: order for order in await self._store.do(self._jobs.unfinished)}
        for id in self._tasks.keys() - orders.keys():
            self._tasks[id].cancel()
        for id, order in orders.items():
            if id not in self._tasks:
                self._live[id] = Live()
                self._tasks[id] = asyncio.create_task(self._run(order, self._live[id]))
                self._tasks[id].add_done_callback(partial(self._forget, id))

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def job(self, analyst: str, id: str, seen: int = 0, seconds: float = 0) -> Job:
        """Wait up to `seconds` for the job's end, or for more than `seen` lines of progress."""
        live = self._live.get(id)
        news = live.news if live else None
        job = await self._store.do(self._jobs.get, analyst, id)
        if job.state == Job.QUEUED and seconds and not (live and len(live.progress) > seen):
            with suppress(TimeoutError):
                await asyncio.wait_for((news or asyncio.Event()).wait(), seconds if news else 0.1)
            job = await self._store.do(self._jobs.get, analyst, id)
        if job.state == Job.QUEUED and live:
            job.progress.extend(live.progress)
        job.progress_count = len(job.progress)
        del job.progress[:seen]
        return self.with_state(job)

    def with_state(self, job: Job) -> Job:
        if job.state == Job.QUEUED and job.id in self._live and self._live[job.id].running:
            job.state = Job.RUNNING
        return job

    def _forget(self, id: str, _: object) -> None:
        del self._tasks[id]
        self._live.pop(id).wake()

    async def _run(self, order: Order, live: Live) -> None:
        try:
            await watched(self._fit(order, live), partial(self._check_access, order))
            return
        except Denied as denied:
            code, error = denied.code, str(denied)
        except OSError:
            code = StatusCode.UNAVAILABLE
            error = (
                "the aggregator cannot write to its disk, or start a process. Tell its operator."
            )
        except Exception as fault:  # or its analyst would wait for ever
            self._log("".join(traceback.format_exception(fault)))
            code, error = StatusCode.INTERNAL, "the aggregator failed. Its log has the details."
        self._log(f"Job {order.id} of {order.analyst} has stopped: {error}")
        while True:
            with suppress(OSError):
                await self._store.do(self._jobs.stop, order.id, code, error, live.progress)
                return
            await asyncio.sleep(DISK_RETRY)

    async def _fit(self, order: Order, live: Live) -> None:
        async with self._slots, self._store.scratch() as folder:
            live.running = True
            live.wake()
            await self._store.do(Path.write_bytes, folder / "in", order.request.SerializeToString())
            found = await self._processes.run(
                "fit",
                folder,
                live.add,
                files=str(self._store.files),
                sources=[asdict(source) for source in order.sources],
                scheduler=self._processes.allowance.scheduler,
            )
            result = Job(progress=live.progress, **found)
            await self._store.do(self._jobs.finish, order.id, result, folder / "out.fedss")
            self._log(f"Job {order.id} of {order.analyst} is done.")

    def _check_access(self, order: Order) -> None:
        member = self._members.named(order.analyst)
        if not member or member.barred_at or member.credential_hash != order.credential_hash:
            raise Denied(StatusCode.CANCELLED, "its analyst was revoked.")
