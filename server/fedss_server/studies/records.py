"""What the aggregator stores of a study: its rounds, the masked answers and how it ended."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from fedss.queries.query import Query
from fedss.storage import Database
from fedss.study.frozen import Study
from fedss.study.terms import Terms


@dataclass(frozen=True)
class Round:
    number: int
    query: bytes
    asked_at: float


@dataclass(frozen=True)
class Ending:
    ended_at: float
    reason: str | None  # why the study was cancelled; None if it has a model


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    def frozen_config(self) -> str | None:
        text: str | None = self._database.one("SELECT config FROM study")
        return text

    def freeze(self, config: str, study: Study) -> None:
        values = config, study.terms.content, study.to_bytes()
        self._database.run("INSERT INTO study VALUES (?, ?, ?)", *values)

    @cached_property
    def terms(self) -> Terms:
        return Terms.parse(self._database.one("SELECT terms FROM study"))

    @cached_property
    def study(self) -> Study:
        return Study.from_bytes(self._database.one("SELECT content FROM study"))

    def latest_round(self) -> Round | None:
        rows = self._database.run("SELECT * FROM rounds ORDER BY number DESC LIMIT 1")
        return Round(*rows[0]) if rows else None

    def open_round(self, number: int, state: bytes, query: Query) -> None:
        run, content = self._database.run, query.to_message(number).SerializeToString()
        run("INSERT INTO rounds VALUES (?, ?, ?)", number, content, time.time())
        run("REPLACE INTO analysis (rowid, state) VALUES (1, ?)", state)
        if (features := query.features) is not None:
            run("INSERT OR IGNORE INTO features VALUES (?, ?)", features.hash, features.content)

    def state(self) -> bytes:
        return bytes(self._database.one("SELECT state FROM analysis"))

    def features(self, digest: bytes) -> bytes:
        return bytes(self._database.one("SELECT content FROM features WHERE hash = ?", digest))

    def answer(self, number: int, site: str) -> bytes | None:
        statement = "SELECT words FROM answers WHERE round = ? AND site = ?"
        words: bytes | None = self._database.one(statement, number, site)
        return words

    def add_answer(self, number: int, site: str, words: bytes) -> None:
        self._database.run("INSERT INTO answers VALUES (?,?,?,?)", number, site, time.time(), words)

    def answered(self, number: int) -> set[str]:
        rows = self._database.run("SELECT site FROM answers WHERE round = ?", number)
        return {site for (site,) in rows}

    def answers(self, number: int) -> Iterator[bytes]:
        rows = self._database.run("SELECT words FROM answers WHERE round = ?", number)
        return (words for (words,) in rows)

    def ending(self) -> Ending | None:
        rows = self._database.run("SELECT ended_at, reason FROM ending")
        return Ending(*rows[0]) if rows else None

    def end(self, *, model: bytes | None = None, reason: str | None = None) -> None:
        """The first ending stands."""
        statement = "INSERT OR IGNORE INTO ending (rowid, ended_at, reason, model) VALUES (1,?,?,?)"
        self._database.run(statement, time.time(), reason, model)

    def model(self) -> bytes | None:
        content: bytes | None = self._database.one("SELECT model FROM ending")
        return content
