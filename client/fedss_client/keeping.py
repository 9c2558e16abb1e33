"""The private files of one site in one study: the snapshot of its rows, and the model."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from fedss.files import PathLike, replacing
from fedss.progress import say
from fedss.study.terms import Terms
from fedss.summary.snapshot import Snapshot, write_snapshot


@dataclass(frozen=True)
class SiteFiles:
    home: Path
    terms: Terms
    site: str

    @property
    def model(self) -> Path:
        return self.home / f"{self.terms.id}.fedss"

    @property
    def snapshot(self) -> Path:
        name = sha256(self.terms.hash + self.site.encode()).hexdigest()[:32]
        return self.home / f"{name}.snapshot"

    def take_snapshot(self, data: Any, file_map: PathLike | None) -> None:
        """Check the file and store its numbers. What the checks find is shown here only."""
        from fedss.tables.filemap import load_map
        from fedss.tables.rows import RowReader

        reader = RowReader(data, self.terms.schema, load_map(file_map))
        with replacing(self.snapshot, secret=True) as file:
            write_snapshot(file, self.terms.schema, reader)
        say("\n".join([f"Read {reader.findings.rows:,} usable rows.", *reader.findings.notes]))

    def open_snapshot(self) -> Snapshot:
        return Snapshot(self.snapshot.open("rb"), self.terms.schema, str(self.home))

    def delete_snapshot(self) -> None:
        """With any draft that a killed process left."""
        for path in [self.snapshot, *self.home.glob(f".{self.snapshot.name}.*")]:
            path.unlink(missing_ok=True)
