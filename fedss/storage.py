"""The SQLite files that fedss keeps. What is committed survives a power cut.

A file appears only with its tables in it. So an empty one has lost something, and is refused.
"""

import errno
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedss.errors import InputError
from fedss.files import WINDOWS, create_file, sync_folder, write_file

PATIENCE = 60  # seconds to wait for another process's transaction
SWITCH_PAUSES = (0.02, 0.1, 0.3, 1, 0)

Migration = Callable[["Database"], None]


@dataclass(frozen=True)
class Format:
    migrations: Sequence[Migration]  # entry v makes version v + 1; entry 0 starts from nothing
    cure: str  # what to do about a damaged file, in whole sentences


class Damaged(InputError):
    """A file that no longer holds what was committed to it."""


class Locked(OSError):
    """Another process holds the file."""


def statements(*texts: str) -> Migration:
    """A migration that is plain SQL."""

    def migrate(database: "Database") -> None:
        for text in texts:
            database.run(text)

    return migrate


class Database:
    """Opening makes the file if it is absent, and brings an older one up to date.

    Several processes may have it open, each from one thread at a time. A damaged file raises
    `Damaged`, and any other failure of the disk raises `OSError`.
    """

    def __init__(self, path: Path, file_format: Format) -> None:
        self.path, self._format = path, file_format
        if not path.exists():
            self._create()
        if not path.stat().st_size:  # before SQLite sees it, and discards its journal
            raise self._damaged("it is empty")
        if WINDOWS and not self._beside("journal").exists():  # SQLite's own would not be private
            create_file(self._beside("journal"), b"")
        self._connect(path)
        try:
            self._check()
            self._choose_journal()
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def run(self, statement: str, *values: Any) -> list[Any]:
        """All of the rows. Outside a transaction, a change is committed at once."""
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    def one(self, statement: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    def others_commits(self) -> int:
        """A number that changes whenever another connection has committed."""
        return int(self.one("PRAGMA data_version"))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, with no other writer meanwhile. One inside another is part of it."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.run("ROLLBACK")

    def _create(self) -> None:
        lock, draft = self._beside("lock"), self._beside("new")
        with exclusive(lock, PATIENCE):
            if not self.path.exists():
                for log in map(self._beside, ("journal", "wal")):
                    if log.exists() and log.stat().st_size:  # it would be played into the new file
                        raise self._damaged(f"it is missing, though {log.name} is there")
                write_file(draft, b"", secret=True)
                self._connect(draft)
                with closing(self):
                    self.run("PRAGMA journal_mode = MEMORY")
                    self._migrate()
                draft.replace(self.path)
                sync_folder(self.path.parent)
        with suppress(OSError):  # another process has it open, or has removed it
            lock.unlink()

    def _beside(self, end: str) -> Path:
        return Path(f"{self.path}-{end}")

    def _connect(self, path: Path) -> None:
        with self._explained():
            self._connection = sqlite3.connect(
                path, timeout=PATIENCE, isolation_level=None, check_same_thread=False
            )

    def _check(self) -> None:
        if not self._version():
            raise self._damaged("it has none of its tables")
        if self.one("PRAGMA quick_check(1)") != "ok":
            raise self._damaged("its pages do not agree")

    def _choose_journal(self) -> None:
        """Unlike 0.1.0's write-ahead log, this one leaves each commit in the file itself."""
        for pause in SWITCH_PAUSES:
            with suppress(Locked):  # the log can be ended only while nobody else has it open
                self.run("PRAGMA journal_mode = TRUNCATE")
                return
            if self._version() == len(self._format.migrations):
                return  # a later opening will end it
            time.sleep(pause)
        raise InputError(f"An older fedss has {self.path} open. Stop it, and run this again.")

    def _migrate(self) -> None:
        self.run("PRAGMA synchronous = FULL")
        self.run("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
        migrations = self._format.migrations
        if self._version() < len(migrations):
            with self.transaction():
                for migrate in migrations[self._version() :]:  # another process may have been first
                    migrate(self)
                self.run(f"PRAGMA user_version = {len(migrations)}")

    def _version(self) -> int:
        version: int = self.one("PRAGMA user_version")
        if version > len(self._format.migrations):
            raise InputError(f"{self.path} was written by a newer fedss. Upgrade fedss.")
        return version

    def _damaged(self, cause: str) -> Damaged:
        return Damaged(f"{self.path} is damaged: {cause}. {self._format.cure}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise _as_os_error(error, self.path) from None
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses are faults in the code
                raise
            raise self._damaged(str(error)) from None


@contextmanager
def exclusive(path: Path, patience: float) -> Iterator[None]:
    """Hold a lock, or raise `Locked`. It works on every platform, and ends with the process."""
    try:
        with closing(sqlite3.connect(path, timeout=patience)) as lock:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
            yield
    except sqlite3.OperationalError as error:
        raise _as_os_error(error, path) from None


def is_held(path: Path) -> bool:
    """Whether `exclusive` holds it now. Those who only ask do not disturb one another."""
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as lock:
            lock.execute("PRAGMA user_version")
    except sqlite3.OperationalError as error:
        return isinstance(_as_os_error(error, path), Locked)
    return False


def _as_os_error(error: sqlite3.OperationalError, path: Path) -> OSError:
    code = error.sqlite_errorcode & 0xFF  # the higher bits only refine it
    if code == sqlite3.SQLITE_BUSY:
        return Locked(errno.EBUSY, "another program is using it", str(path))
    return OSError(
        errno.ENOSPC if code == sqlite3.SQLITE_FULL else errno.EIO, str(error), str(path)
    )
