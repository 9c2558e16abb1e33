"""The private files of one site in one study: the snapshot of its rows, and the model."""

import shutil
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from fedss.files import PathLike, replacing
from fedss.progress import say
from fedss.queries.snapshot import Snapshot, write_snapshot
from fedss.study.terms import Terms


class SiteFiles:
    def __init__(self, home: Path, terms: Terms, site: str) -> None:
        self._home, self._schema = home, terms.schema
        self.model = home / f"{terms.id}.fedss"
        self._path = home / f"{sha256(terms.hash + site.encode()).hexdigest()[:32]}.snapshot"
        self._file: IO[bytes] | None = None
        self._snapshot: Snapshot | None = None

    def close(self) -> None:
        for opened in (self._snapshot, self._file):
            if opened is not None:
                opened.close()

    def open_snapshot(self) -> Snapshot:
        assert self._file is not None
        self._snapshot = self._snapshot or Snapshot(self._file, self._schema, str(self._home))
        return self._snapshot

    def read(self, data: Any, file_map: PathLike | None) -> None:
        """Check the table, and hold its numbers in a nameless file, which ends with this run."""
        from fedss.tables.filemap import load_map
        from fedss.tables.rows import RowReader

        reader = RowReader(data, self._schema, load_map(file_map))
        self._file = TemporaryFile(dir=self._home)  # noqa: SIM115
        write_snapshot(self._file, self._schema, reader)
        say("\n".join([f"Read {reader.findings.rows:,} usable rows.", *reader.findings.notes]))

    def reopen(self) -> bool:
        """Take up the stored snapshot, if there is one."""
        try:
            stored = self._path.open("rb")
        except FileNotFoundError:
            return False
        self.close()
        self._file, self._snapshot = stored, None
        return True

    def store(self) -> None:
        assert self._file is not None
        self._file.seek(0)
        with replacing(self._path, secret=True) as file:
            shutil.copyfileobj(self._file, file, 2**20)

    def delete_snapshot(self) -> None:
        """With any part of one that a killed process left."""
        self.close()
        for path in [self._path, *self._home.glob(f".{self._path.name}.*")]:
            path.unlink(missing_ok=True)
