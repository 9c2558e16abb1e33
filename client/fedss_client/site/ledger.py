"""The site's durable record: its keys, all that it has sent, and the privacy that it has spent."""

import math
from dataclasses import dataclass, field
from hashlib import file_digest, sha256
from pathlib import Path

from fedss.errors import InputError
from fedss.privacy.accounting import DEFAULT_CEILING
from fedss.storage import Damaged, Database, Format, statements

_CURE = (
    "It held the privacy that this site has spent, so fedss does not start again from nothing. "
    "Put back a copy made after the site's last answer. Without one, tell your privacy officer, "
    "and use a new FEDSS_HOME with a ceiling that allows for what was spent."
)
_TRACES = ("ledger.db-journal", "*.snapshot", "[0-9a-f]" * 12 + ".fedss")  # of an earlier ledger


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


class Ledger(Database):
    """One SQLite file. Several processes may share it: each decision is one transaction."""

    def __init__(self, home: Path) -> None:
        path = home / "ledger.db"
        if any(any(home.glob(trace)) for trace in _TRACES) and not path.exists():
            raise Damaged(f"{path} is missing, though this folder has been used. {_CURE}")
        super().__init__(path, Format([_version_1, _version_2], _CURE))

    @property
    def ceiling(self) -> float:
        return float(self.one("SELECT ceiling FROM settings"))

    def set_ceiling(self, epsilon: float) -> None:
        if not 0 <= epsilon < math.inf:
            raise InputError(f"The ceiling cannot be {epsilon}. Give a number from 0 up.")
        self.run("UPDATE settings SET ceiling = ?", epsilon)

    @property
    def charged(self) -> float:
        """ρ over all studies."""
        return float(self.one("SELECT total(charge) FROM studies"))

    def entries(self) -> list[Entry]:
        return [Entry(*row) for row in self.run("SELECT * FROM studies ORDER BY rowid")]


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
