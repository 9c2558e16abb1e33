"""The site's durable record: its keys, all that it has sent, and the privacy that it has spent."""

import math
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fedss.errors import Cancelled, InputError, Refusal
from fedss.privacy.accounting import DEFAULT_CEILING, epsilon_of
from fedss.privacy.masks import new_private_key
from fedss.study.terms import Terms

FORMAT_VERSION = 1
_TABLES = (
    "settings (ceiling REAL)",
    """studies (
        study BLOB, site TEXT, terms BLOB, private_key BLOB, credential TEXT, roster INTEGER,
        charge REAL, joined_at REAL, cohort_hash BLOB, ended TEXT, PRIMARY KEY (study, site))""",
    """answers (
        study BLOB, site TEXT, round INTEGER, query_hash BLOB, asked TEXT, cost REAL, words BLOB,
        sent_at REAL, PRIMARY KEY (study, site, round))""",
)


@dataclass(frozen=True)
class Entry:
    """One site's part in one study."""

    study: bytes
    site: str
    terms: bytes = field(repr=False)
    private_key: bytes = field(repr=False)
    credential: str = field(repr=False)
    roster: bool  # it answers only a cohort whose fingerprint it was given
    charge: float  # ρ, held against the ceiling
    joined_at: float | None  # when it first asked to join
    cohort_hash: bytes | None
    ended: str | None  # "done", "cancelled" or "withdrawn"


@dataclass(frozen=True)
class Answer:
    round: int
    query_hash: bytes
    asked: str  # the statistics' names
    cost: float  # ρ, against the study's cap
    words: bytes = field(repr=False)
    sent_at: float = field(default_factory=time.time)


class Ledger:
    """One SQLite file. Several processes may share it: each decision is one transaction."""

    def __init__(self, home: Path) -> None:
        self.path = home / "ledger.db"
        self.path.touch(0o600)
        if not (self.path.is_file() and os.access(self.path, os.R_OK | os.W_OK)):
            raise InputError(f"Cannot open {self.path}. Check its owner, or set FEDSS_HOME.")
        self._connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
        self.run("PRAGMA journal_mode = TRUNCATE")
        self.run("PRAGMA synchronous = FULL")
        with self.transaction():
            [(version,)] = self.run("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise InputError(f"{self.path} was written by a newer fedss. Upgrade fedss.")
            if not version:
                for table in _TABLES:
                    self.run(f"CREATE TABLE {table}")
                self.run("INSERT INTO settings VALUES (?)", DEFAULT_CEILING)
                self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def close(self) -> None:
        self._connection.close()

    def run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:  # a full disk, or a damaged file
            raise OSError(None, str(error), str(self.path)) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    @property
    def ceiling(self) -> float:
        return float(self.run("SELECT ceiling FROM settings")[0][0])

    def set_ceiling(self, epsilon: float) -> None:
        if not 0 <= epsilon < math.inf:
            raise InputError(f"The ceiling cannot be {epsilon}. Give a number from 0 up.")
        self.run("UPDATE settings SET ceiling = ?", epsilon)

    @property
    def charged(self) -> float:
        """ρ over all studies."""
        return float(self.run("SELECT total(charge) FROM studies")[0][0])

    def entries(self) -> list[Entry]:
        return [Entry(*row) for row in self.run("SELECT * FROM studies ORDER BY rowid")]


class Account:
    """The ledger's pages for one site in one study. Opening it makes the site's keys, once."""

    def __init__(self, ledger: Ledger, terms: Terms, site: str) -> None:
        self.ledger, self.terms, self.site = ledger, terms, site
        self._key = terms.hash, site
        ledger.run(
            "INSERT OR IGNORE INTO studies VALUES (?, ?, ?, ?, ?, 0, 0, NULL, NULL, NULL)",
            *(*self._key, terms.content, new_private_key(), secrets.token_hex(32)),
        )

    @property
    def entry(self) -> Entry:
        [row] = self.ledger.run("SELECT * FROM studies WHERE study = ? AND site = ?", *self._key)
        return Entry(*row)

    def affordable_price(self, roster: bool) -> float:
        """ρ with this site's noise alone; or with the cohort's, where its keys are verified."""
        if (budget := self.terms.budget) is None:
            return 0
        price = budget.rho if roster else budget.rho_alone(len(self.terms.sites))
        before, ceiling = self.ledger.charged - self.entry.charge, self.ledger.ceiling
        if (after := epsilon_of(before + price)) > ceiling:
            raise Refusal(
                f"This study would take the site's total from ε = {epsilon_of(before):.2f} to "
                f"{after:.2f}, past its ceiling of {ceiling:g}. Nothing was sent or charged. Ask "
                "the coordinator for a smaller ε, or, if your privacy officer agrees, run "
                f"`fedss ledger --set-ceiling {math.ceil(after * 100) / 100:g}`."
            )
        return price

    @contextmanager
    def joining(self, roster: bool) -> Iterator[bool]:
        """Reserve the whole study's cost before asking to join. Yield whether that was new."""
        with self.ledger.transaction():
            if self.entry.ended not in (None, "done"):
                raise Cancelled(f"This site's part in the study is over ({self.entry.ended}).")
            if first := not self.entry.joined_at:
                self._set(
                    charge=self.affordable_price(roster), roster=roster, joined_at=time.time()
                )
            yield first

    def turned_away(self) -> bool:
        """Undo `joining`, unless something has been sent since."""
        with self.ledger.transaction():
            if unused := not self.answers():
                self._set(charge=0, joined_at=None)
        return unused

    def end(self, how: str) -> None:
        """The first ending stands. The cost is given back if nothing was ever sent."""
        with self.ledger.transaction():
            entry = self.entry
            self._set(ended=entry.ended or how, charge=entry.charge if self.answers() else 0)

    def answers(self, round_number: int | None = None) -> list[Answer]:
        statement = (
            "SELECT * FROM answers WHERE study = ? AND site = ? AND round = coalesce(?, round)"
        )
        rows = self.ledger.run(f"{statement} ORDER BY round", *self._key, round_number)
        return [Answer(*row[2:]) for row in rows]

    def commit(self, answer: Answer, cohort_hash: bytes, *, verified: bool = False) -> None:
        """Store an answer before it is sent, unless its round has one, or it passes the terms."""
        with self.ledger.transaction():
            if self.answers(answer.round):
                return  # another process was first, and its bytes stand
            if self.entry.cohort_hash not in (None, cohort_hash):
                raise Refusal("the cohort has changed since an earlier round")
            if self.entry.ended or not self.entry.joined_at:
                raise Refusal("this site is no longer in the study")
            if self.entry.roster and not verified:
                raise Refusal("its cohort has not been verified with --roster")
            statement = "SELECT count(*), total(cost) FROM answers WHERE study = ? AND site = ?"
            [(count, spent)] = self.ledger.run(statement, *self._key)
            if answer.round != count + 1 or answer.round > self.terms.rounds:
                raise Refusal(
                    f"it asks for round {answer.round}, after {count} of {self.terms.rounds}"
                )
            if self.terms.budget and not spent + answer.cost <= self.terms.budget.rho:
                raise Refusal(
                    "it asks for too little noise: the cost would pass the study's budget"
                )
            self._set(cohort_hash=cohort_hash)
            values = *self._key, *vars(answer).values()
            self.ledger.run("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *values)

    def _set(self, **values: Any) -> None:
        changes = ", ".join(f"{column} = ?" for column in values)
        statement = f"UPDATE studies SET {changes} WHERE study = ? AND site = ?"
        self.ledger.run(statement, *values.values(), *self._key)
