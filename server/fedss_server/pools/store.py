"""DIR/pools: the records of pools and jobs, and the files that they name.

Every file's name is random, so nothing that an analyst writes becomes a path. A file is in place
before its record is committed, and deleted after its record is, so a crash leaves only strays.
"""

import asyncio
import secrets
import shutil
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from fedss.errors import InputError
from fedss.files import sync_folder

FORMAT_VERSION = 1
_TABLES = (
    "pools (id TEXT PRIMARY KEY, name TEXT, columns TEXT)",
    """uploads (
        number INTEGER PRIMARY KEY AUTOINCREMENT, analyst TEXT, label TEXT, key TEXT,
        rows INTEGER, added_at TEXT, pool TEXT, digest TEXT, file TEXT)""",
    """jobs (
        id TEXT PRIMARY KEY, analyst TEXT, credential_hash BLOB, fingerprint BLOB, sources TEXT,
        state INTEGER, heading BLOB, result BLOB, file TEXT)""",
)

Result = TypeVar("Result")


class Store:
    """It has one thread, off the event loop. Its records are used there alone, through `do`."""

    def __init__(self, study_folder: Path) -> None:
        self.folder = study_folder.absolute() / "pools"
        self.path = self.folder / "pools.db"
        self.files, self._scratch = self.folder / "files", self.folder / "scratch"
        self._thread = ThreadPoolExecutor(1)
        self._connection: sqlite3.Connection | None = None

    async def do(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """A folder for one piece of work."""
        folder = self._scratch / secrets.token_hex(16)
        try:
            await self.do(self._opened)
            await self.do(folder.mkdir)
            yield folder
        finally:  # not awaited, so that it happens even if the call is being cancelled
            with suppress(RuntimeError):  # the server has stopped, and its next start sweeps
                self._thread.submit(shutil.rmtree, folder, ignore_errors=True)

    def close(self) -> None:
        self._thread.shutdown()
        if self._connection:
            self._connection.close()

    def run(self, statement: str, *values: Any) -> list[Any]:
        return self._opened().execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        with self._opened():
            yield

    @contextmanager
    def keeping(self, written: Path) -> Iterator[str]:
        """Move a synced file in, and give its new name to the transaction that will record it."""
        kept = written.rename(self.files / (secrets.token_hex(16) + written.suffix))
        sync_folder(self.files)
        with self.transaction():
            yield kept.name

    def delete(self, names: list[str]) -> None:
        for name in names:
            with suppress(OSError):  # a stray, until the next start
                (self.files / name).unlink()

    def _opened(self) -> sqlite3.Connection:
        """On first use, since most studies have no analyst."""
        if self._connection is None:
            self.folder.mkdir(0o700, exist_ok=True)
            connection = sqlite3.connect(
                self.path, timeout=30, isolation_level=None, check_same_thread=False
            )
            self._prepare(connection)
            self._sweep(connection)
            self._connection = connection
        return self._connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        [(version,)] = connection.execute("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer fedss. Upgrade fedss.")
        connection.execute("PRAGMA synchronous = FULL")
        if not version:
            if self.files.exists() and any(self.files.iterdir()):  # they would be swept away
                raise InputError(f"{self.path} is lost. Put it back, or move {self.files} away.")
            tables = "".join(f"CREATE TABLE {table};" for table in _TABLES)
            connection.executescript(
                f"BEGIN; {tables} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )

    def _sweep(self, connection: sqlite3.Connection) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        for folder in self._scratch, self.files:
            folder.mkdir(exist_ok=True)
        recorded = connection.execute("SELECT file FROM uploads UNION SELECT file FROM jobs")
        known = {name for (name,) in recorded}
        self.delete([path.name for path in self.files.iterdir() if path.name not in known])


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
