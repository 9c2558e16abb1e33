"""What the aggregator stores of a study: its run, its rounds, the masked answers and its end."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from fedss.analyses.runner import Run
from fedss.models import new_model
from fedss.queries.query import Query
from fedss.queries.writing import query_message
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
    reason: str | None  # why the study was cancelled; None if it is done


class Records:
    """`serve` and the coordinator's commands all change the one run, each in a transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def frozen_config(self) -> str | None:
        text: str | None = self._database.one("SELECT config FROM study")
        return text

    def freeze(self, config: str, study: Study) -> None:
        values = config, study.terms.content, study.to_bytes()
        self._database.run("INSERT INTO study VALUES (?, ?, ?)", *values)
        run = Run.start(study, study.terms.sites)
        self._database.run("INSERT INTO run VALUES (?, 0)", run.to_bytes())

    @cached_property
    def study(self) -> Study:
        return Study.from_bytes(self._database.one("SELECT content FROM study"))

    @property
    def terms(self) -> Terms:
        return self.study.terms

    def state(self) -> bytes:
        return bytes(self._database.one("SELECT state FROM run"))

    def run(self) -> Run:
        return Run.parse(self.study, self.state())

    def save(self, run: Run) -> None:
        """A run with nothing left to ask ends the study."""
        with self._database.transaction():
            self._database.run("UPDATE run SET state = ?", run.to_bytes())
            if run.finished and run.results.answers:
                self._end(None, new_model(study=run.results).SerializeToString())
            elif run.finished:
                self.cancel("The coordinator closed it before any question was asked.")

    def published(self) -> int:
        """How many answers are in the folder's files."""
        return int(self._database.one("SELECT published FROM run"))

    def note_published(self, answers: int) -> None:
        self._database.run("UPDATE run SET published = ?", answers)

    def latest_round(self) -> Round | None:
        rows = self._database.run("SELECT * FROM rounds ORDER BY number DESC LIMIT 1")
        return Round(*rows[0]) if rows else None

    def open_round(self, number: int, query: Query) -> None:
        run, content = self._database.run, query_message(query, number).SerializeToString()
        run("INSERT INTO rounds VALUES (?, ?, ?)", number, content, time.time())
        if (features := query.features) is not None:
            run("INSERT OR IGNORE INTO features VALUES (?, ?)", features.hash, features.content)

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
        """One at a time, since together they can be gigabytes."""
        return (self.answer(number, site) or b"" for site in self.answered(number))

    def ending(self) -> Ending | None:
        rows = self._database.run("SELECT ended_at, reason FROM ending")
        return Ending(*rows[0]) if rows else None

    def cancel(self, reason: str) -> None:
        self._end(reason, None)

    def model(self) -> bytes | None:
        """The final one, which the sites get."""
        content: bytes | None = self._database.one("SELECT model FROM ending")
        return content

    def _end(self, reason: str | None, model: bytes | None) -> None:
        """The first ending stands."""
        statement = "INSERT OR IGNORE INTO ending (rowid, ended_at, reason, model) VALUES (1,?,?,?)"
        self._database.run(statement, time.time(), reason, model)
