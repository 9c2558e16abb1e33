"""The rows that a site answers one study from: a private snapshot, and its digest."""

from contextlib import ExitStack, suppress
from hashlib import file_digest, sha256
from typing import IO, Any

from fedss.files import PathLike, keep_file, scratch_file
from fedss.progress import say
from fedss.queries.records import write_snapshot
from fedss.queries.snapshot import Snapshot
from fedss.queries.snapshot1 import OLD_HEADER, upgrade_snapshot
from fedss.workers import Workers
from fedss_client.site.account import Account
from fedss_client.site.ledger import Ledger
from fedss_client.site.ledger_format import snapshot_path


class SiteRows:
    _file: IO[bytes]  # the rows in use
    digest: bytes

    def __init__(self, account: Account) -> None:
        self._account, self._home = account, account.ledger.path.parent
        self._path = snapshot_path(account.ledger, account.terms.hash, account.site)
        self._opened, self._stored, self._workers = ExitStack(), False, Workers(Snapshot)

    def close(self) -> None:
        self._workers.close()
        self._opened.close()

    def take_up(self, data: Any, file_map: PathLike | None) -> None:
        """The rows that the site joined with; or else the table's, in a nameless file for now."""
        if self._reopen():
            return say("Going on from the rows that were read when this site joined.")
        if joined := self._account.entry.joined_at:
            say("This site's snapshot is gone or damaged, so the file is read again.")
        self._read(data, file_map)
        return self.store() if joined else None

    def store(self) -> None:
        """Unless another process has stored its rows meanwhile: then those are used."""
        with self._account.ledger.transaction():
            if not (self._stored or self._reopen()):
                self._account.fix_rows(self.digest)
                keep_file(self._file, self._path)
                self._use(self._path.open("rb"), self.digest, stored=True)

    def snapshot(self) -> Workers[Snapshot]:
        file, terms = self._file, self._account.terms
        file.seek(0)
        if file.read(len(OLD_HEADER)) == OLD_HEADER:
            file = self._opened.enter_context(scratch_file(self._home))
            upgrade_snapshot(self._file, file, len(terms.columns))
        noisy = terms.budget is not None
        self._workers.open(file, self._path, len(terms.columns), noisy, str(self._home))
        return self._workers

    def _read(self, data: Any, file_map: PathLike | None) -> None:
        import pyarrow as pa

        from fedss.tables.filemap import load_map
        from fedss.tables.rows import RowReader

        variables = self._account.terms.variables
        reader = RowReader(data, variables.schema, load_map(file_map))
        self._use(file := scratch_file(self._home), b"", stored=False)
        write_snapshot(file, variables, self._account.site, reader, str(self._home))
        pa.default_memory_pool().release_unused()  # or the rounds' memory would come on top
        self._workers.prepare(file.seek(0, 2))
        file.seek(0)
        self.digest = file_digest(file, sha256).digest()
        say("\n".join([f"Read {reader.findings.rows:,} usable rows.", *reader.findings.notes]))

    def _reopen(self) -> bool:
        if not ((digest := self._account.entry.rows_digest) and self._path.exists()):
            return False
        file = self._path.open("rb")
        if same := file_digest(file, sha256).digest() == digest:
            self._use(file, digest, stored=True)
        else:
            file.close()
        return same

    def _use(self, file: IO[bytes], digest: bytes, *, stored: bool) -> None:
        self._opened.close()
        self._file, self.digest, self._stored = self._opened.enter_context(file), digest, stored


def delete_unused_snapshots(ledger: Ledger) -> None:
    """With whatever a killed process left. Nobody stores one while the transaction lasts."""
    with ledger.transaction():
        running = (entry for entry in ledger.entries() if entry.joined_at and not entry.ended)
        used = {snapshot_path(ledger, entry.study, entry.site) for entry in running}
        for path in set(ledger.path.parent.glob(f"*{'[0-9a-f]' * 32}.snapshot*")) - used:
            with suppress(PermissionError):  # on Windows, whoever has it open deletes it later
                path.unlink(missing_ok=True)
