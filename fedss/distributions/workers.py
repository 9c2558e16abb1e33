"""Where tasks run: in this process, or on a Dask cluster."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from fedss.errors import ConnectionFailed, InputError

Result = TypeVar("Result")

CONNECT_SECONDS = 10
RESTART_SECONDS = 30  # for a lost worker to come back, when no other can take its task


@dataclass(frozen=True)
class Task(Generic[Result]):
    """A function of its own inputs alone, so that any worker may run it again."""

    run: Callable[[], Result]
    path: str | None = None  # a file that it reads


@dataclass(frozen=True)
class Workers:
    client: Any = None  # a distributed.Client, or None for this process

    def results(self, tasks: Iterable[Task[Result]]) -> Iterator[Result]:
        """In the tasks' order, so that sums of them do not depend on the cluster."""
        if self.client is None:
            yield from (task.run() for task in tasks)
            return
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            sent = [(task, *self._submit(task, 0)) for task in tasks]
            while sent:
                yield self._result(*sent.pop(0))
        except KilledWorker:
            raise ConnectionFailed(
                "One task ended several Dask workers in turn, most likely for lack of memory. "
                "Give the workers more, or use more parts."
            ) from None
        except Exception as error:  # what Dask raises depends on the moment of the loss
            if self.client.status == "running" and not isinstance(error, CommClosedError):
                raise
            raise ConnectionFailed(
                "The connection to the Dask scheduler was lost. Check that it runs, and run this "
                "again."
            ) from None

    def _submit(self, task: Task[Result], patience: float) -> tuple[Any, list[str] | None]:
        holders = None if task.path is None else self._holders(task.path, patience)
        with warnings.catch_warnings():
            # Dask would have us scatter the inputs, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_run, task, workers=holders, pure=False), holders

    def _result(self, task: Task[Result], future: Any, holders: list[str] | None) -> Result:
        while True:
            try:
                result: Result = future.result(timeout=1)
                return result
            except TimeoutError:
                # Dask moves a dead worker's tasks itself, but only among the workers named.
                alive = self._alive(RESTART_SECONDS)
                if holders and not alive.intersection(holders):
                    future.cancel()
                    future, holders = self._submit(task, RESTART_SECONDS)

    def _alive(self, patience: float) -> set[str]:
        for _ in _attempts(patience):
            if alive := set(self.client.nthreads()):
                return alive
        raise ConnectionFailed("The Dask cluster has no workers. Start some, and run this again.")

    def _holders(self, path: str, patience: float) -> list[str]:
        """The workers that have this file."""
        for _ in _attempts(patience):
            self._alive(RESTART_SECONDS)
            answers = self.client.run(_file_size, path, on_error="return")
            sizes = {worker: size for worker, size in answers.items() if isinstance(size, int)}
            if len(set(sizes.values())) > 1:
                raise InputError(
                    f"The Dask workers hold different files under the name {path}. "
                    "Give each file a name of its own."
                )
            if sizes:
                return list(sizes)
        raise InputError(
            f"No running Dask worker has the file {path}. "
            "Give its full path on the worker's machine, and check that the worker is up."
        )


@contextmanager
def connected(cluster: Any) -> Iterator[Workers]:
    """`cluster` is None, a scheduler's address, or a client, which stays open."""
    if not isinstance(cluster, str):
        yield Workers(cluster)
        return
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise InputError('A cluster needs Dask. Run: pip install "dask[distributed]"') from None
    try:
        get_address_host_port(cluster)  # a client would hang on an address that it cannot parse
        client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ConnectionFailed(
            f'Cannot reach a Dask scheduler at "{cluster}": {error}. '
            "Check that it runs, and give its address as tcp://HOST:PORT."
        ) from None
    with client:
        yield Workers(client)


def _attempts(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(0.2)
        yield


def _run(task: Task[Result]) -> Result:
    return task.run()


def _file_size(path: str) -> int | None:
    return Path(path).stat().st_size if Path(path).is_file() else None
