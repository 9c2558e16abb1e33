"""The aggregator's SQLite file. Whatever is acknowledged has been committed here first."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedss.errors import InputError
from fedss_server.authority import Identity, new_identity

FORMAT_VERSION = 1
_TABLES = (
    "server (address TEXT, authority TEXT, certificate TEXT, key TEXT)",
    """members (
        name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT, token TEXT, token_hash BLOB UNIQUE,
        credential_hash BLOB UNIQUE, public_key BLOB, invited_at REAL, joined_at REAL,
        barred_at REAL, left_at REAL)""",
    "study (config TEXT, terms BLOB, content BLOB)",
    "features (hash BLOB PRIMARY KEY, content BLOB)",
    "rounds (number INTEGER PRIMARY KEY, query BLOB, asked_at REAL)",
    "analysis (state BLOB)",
    "answers (round INTEGER, site TEXT, answered_at REAL, words BLOB, PRIMARY KEY (round, site))",
    "ending (ended_at REAL, reason TEXT, model BLOB)",
)


class Database:
    """`fedss serve` and the coordinator's other commands may have it open at once."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        if create:
            path.touch(0o600)
        elif not path.exists():
            raise InputError(
                f"Nothing has been served from {path.parent}. "
                "Give the study's folder, or run `fedss serve` there first."
            )
        self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
        self.run("PRAGMA journal_mode = WAL")
        self.run("PRAGMA synchronous = FULL")
        if self.one("PRAGMA user_version") > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer fedss. Upgrade fedss.")
        with self.transaction():
            if not self.one("PRAGMA user_version"):
                for table in _TABLES:
                    self.run(f"CREATE TABLE {table}")
                self.run(
                    "INSERT INTO server VALUES (NULL, ?, ?, ?)", *vars(new_identity()).values()
                )
                self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def close(self) -> None:
        self._connection.close()

    def run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    def one(self, statement: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        rows = self.run(statement, *values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield

    @property
    def identity(self) -> Identity:
        return Identity(*self.run("SELECT authority, certificate, key FROM server").fetchall()[0])


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Report a full disk or a damaged file as any other failure to read or write."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise OSError(None, str(error), str(path)) from None
