"""DIR/pools: the records of pools and jobs, and the files that they name.

Every file's name is random, so nothing that an analyst writes becomes a path. A file is in place
before its record is committed, and deleted after its record is, so a crash leaves only strays.
"""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from fedss.files import private_folder, sync_folder
from fedss.storage import Damaged, Database, Format, statements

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
        self._database: Database | None = None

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
        if self._database:
            self._database.close()

    def run(self, statement: str, *values: Any) -> list[Any]:
        return self._opened().run(statement, *values)

    def transaction(self) -> AbstractContextManager[None]:
        return self._opened().transaction()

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

    def _opened(self) -> Database:
        """On first use, since most studies have no analyst."""
        if self._database is None:
            private_folder(self.folder)
            cure = f"Put it back, or move {self.folder} away to start with no pools."
            if not self.path.exists() and any(self.files.glob("*")):  # they would be swept away
                raise Damaged(f"{self.path} is lost. {cure}")
            tables = statements(*(f"CREATE TABLE {table}" for table in _TABLES))
            database = Database(self.path, Format([tables], cure))
            self._sweep(database)
            self._database = database
        return self._database

    def _sweep(self, database: Database) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        for folder in self._scratch, self.files:
            folder.mkdir(exist_ok=True)
        recorded = database.run("SELECT file FROM uploads UNION SELECT file FROM jobs")
        known = {name for (name,) in recorded}
        self.delete([path.name for path in self.files.iterdir() if path.name not in known])


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
