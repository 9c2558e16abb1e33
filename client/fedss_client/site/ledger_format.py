"""The ledger's tables, and how each version of them follows from the last."""

from dataclasses import dataclass, field
from hashlib import file_digest, sha256
from pathlib import Path

from fedss.privacy.accounting import DEFAULT_CEILING
from fedss.storage import Database, Format, statements
from fedss_client.site import messages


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
    cohort_hash: bytes | None  # of the first cohort, from the first answer on
    ended: str | None  # "done", "cancelled", "dropped" or "withdrawn"
    dropped: str  # the sites lost from the first cohort, a line for each
    rows_digest: bytes | None = field(repr=False)  # of the snapshot
    join_tries: int


@dataclass(frozen=True)
class Answer:
    round: int
    query_hash: bytes
    asked: str  # the statistics' names
    cost: float  # ρ, against the study's budget
    words: bytes = field(repr=False)
    sent_at: float
    honest: int | None  # h, which version 1 did not record


def snapshot_path(ledger: Database, study: bytes, site: str) -> Path:
    return ledger.path.with_name(f"{sha256(study + site.encode()).hexdigest()[:32]}.snapshot")


_version_1 = statements(
    f"CREATE TABLE settings AS SELECT CAST({DEFAULT_CEILING} AS REAL) AS ceiling",
    """CREATE TABLE studies (
        study BLOB, site TEXT, terms BLOB, private_key BLOB, credential TEXT, roster INTEGER,
        charge REAL, joined_at REAL, cohort_hash BLOB, ended TEXT, PRIMARY KEY (study, site))""",
    """CREATE TABLE answers (
        study BLOB, site TEXT, round INTEGER, query_hash BLOB, asked TEXT, cost REAL, words BLOB,
        sent_at REAL, PRIMARY KEY (study, site, round))""",
)


def _version_2(ledger: Database) -> None:
    for column in ("dropped TEXT DEFAULT ''", "rows_digest BLOB", "join_tries INTEGER DEFAULT 0"):
        ledger.run(f"ALTER TABLE studies ADD COLUMN {column}")
    ledger.run("ALTER TABLE answers ADD COLUMN honest INTEGER")
    ledger.run("UPDATE studies SET join_tries = 1 WHERE joined_at")
    for key in ledger.run("SELECT study, site FROM studies WHERE joined_at AND ended IS NULL"):
        if (path := snapshot_path(ledger, *key)).exists():
            with path.open("rb") as file:
                values = file_digest(file, sha256).digest(), *key
            ledger.run("UPDATE studies SET rows_digest = ? WHERE study = ? AND site = ?", *values)


FORMAT = Format([_version_1, _version_2], messages.LOST_LEDGER)
