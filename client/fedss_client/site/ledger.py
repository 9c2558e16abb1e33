"""The site's durable record: its keys, all that it has sent, and the privacy that it has spent."""

import math
from pathlib import Path

from fedss.errors import InputError
from fedss.storage import Damaged, Database
from fedss_client.site.ledger_format import FORMAT, Entry

_TRACES = ("ledger.db-journal", "*.snapshot", "[0-9a-f]" * 12 + ".fedss")  # of an earlier ledger


class Ledger(Database):
    """One SQLite file. Several processes may share it: each decision is one transaction."""

    def __init__(self, home: Path) -> None:
        path = home / "ledger.db"
        if any(any(home.glob(trace)) for trace in _TRACES) and not path.exists():
            raise Damaged(f"{path} is missing, though this folder has been used. {FORMAT.cure}")
        super().__init__(path, FORMAT)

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
