"""The records of pools. A pool is its uploads, in order, and exists while it has one."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from grpc import StatusCode

from fedss.tables.spelling import listed, name_key
from fedss.v1 import analyst_pb2 as wire
from fedss_server.gate import Denied
from fedss_server.pools import limits
from fedss_server.pools.store import Store, now

_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")
_UPLOAD_FIELDS = ("number", "analyst", "label", "key", "rows", "added_at")
SHOWN_NAMES = 5  # a status message must fit in a header


@dataclass(frozen=True)
class Source:
    """An upload, as a job reads it."""

    role: str
    file: str
    title: str  # what messages call it


@dataclass(frozen=True)
class Checked:
    """An upload that a worker has read through."""

    path: Path
    columns: list[str]
    rows: int
    digest: str


class Pools:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[wire.Pool]:
        return [self.named(id) for (id,) in self._store.run("SELECT id FROM pools ORDER BY id")]

    def named(self, name: str) -> wire.Pool:
        if (pool := self._find(name)) is not None:
            return pool
        raise Denied(
            StatusCode.NOT_FOUND,
            f'There is no pool "{name[:80]}". `fedss pool list` shows the pools, and '
            "`fedss pool add` makes one from a file.",
        )

    def check(self, start: wire.UploadStart, columns: Sequence[str]) -> None:
        """Refuse an upload that could not be added, whatever its rows."""
        if not _NAME.fullmatch(start.pool):
            raise Denied(
                StatusCode.INVALID_ARGUMENT,
                f'"{start.pool[:80]}" cannot name a pool. '
                "Use up to 64 letters, digits, spaces and . _ - between them.",
            )
        if max(len(start.label), len(start.key)) > limits.MAX_LABEL:
            message = f"A label or a key has at most {limits.MAX_LABEL} characters."
            raise Denied(StatusCode.INVALID_ARGUMENT, message)
        if (pool := self._find(start.pool)) is None:
            if self._store.run("SELECT count(*) FROM pools")[0][0] >= limits.MAX_POOLS:
                message = f"There are {limits.MAX_POOLS:,} pools, which is the limit. Remove one."
                raise Denied(StatusCode.RESOURCE_EXHAUSTED, message)
        elif len(pool.uploads) >= limits.MAX_UPLOADS:
            message = f"A pool has at most {limits.MAX_UPLOADS:,} uploads. Start another pool."
            raise Denied(StatusCode.RESOURCE_EXHAUSTED, message)
        elif columns:
            _check_columns(pool, columns)

    def add(self, analyst: str, start: wire.UploadStart, checked: Checked) -> wire.AddRowsReply:
        self.check(start, checked.columns)  # again, since the pool may have changed meanwhile
        run, id = self._store.run, start.pool.casefold()
        number = self._earlier(start, checked.digest)
        if added := number is None:
            with self._store.keeping(checked.path) as file:
                columns = json.dumps(checked.columns)
                run("INSERT OR IGNORE INTO pools VALUES (?, ?, ?)", id, start.pool, columns)
                run(
                    "INSERT INTO uploads VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                    *(analyst, start.label, start.key, checked.rows, now()),
                    *(id, checked.digest, file),
                )
                [(number,)] = run("SELECT last_insert_rowid()")
        pool = self.named(id)
        upload = next(one for one in pool.uploads if one.number == number)
        return wire.AddRowsReply(pool=pool, upload=upload, added=added)

    def remove(
        self, analyst: str, request: wire.RemovePoolRequest, revoked: Collection[str]
    ) -> tuple[int, list[str]]:
        """Return the count of rows removed, and the files that held them."""
        pool = self.named(request.pool)
        if request.HasField("upload"):
            chosen = [_removable(pool, request.upload, {analyst, *revoked})]
        else:
            _check_sole_owner(pool, analyst)
            chosen = list(pool.uploads)
        run, files = self._store.run, []
        with self._store.transaction():
            for upload in chosen:
                files += run("SELECT file FROM uploads WHERE number = ?", upload.number)[0]
                run("DELETE FROM uploads WHERE number = ?", upload.number)
            run("DELETE FROM pools WHERE id NOT IN (SELECT pool FROM uploads)")
        return sum(upload.rows for upload in chosen), files

    def sources(self, request: wire.StartFitRequest) -> list[Source]:
        wanted = [("data", name) for name in request.pools]
        wanted += [(table.role, table.pool) for table in request.side_tables]
        if len({(role, name.casefold()) for role, name in wanted}) < len(wanted):
            raise Denied(StatusCode.INVALID_ARGUMENT, "A pool is named twice. Name it once.")
        statement = "SELECT number, label, file FROM uploads WHERE pool = ? ORDER BY number"
        found = []
        for role, name in wanted:
            if role != "data" and self._find(name) is None:
                raise Denied(
                    StatusCode.NOT_FOUND,
                    f'There is no pool "{name[:80]}" for {role[:80]}. In a fit on a pool, every '
                    "table is a pool: send that one with `fedss pool add`, and give its name.",
                )
            pool = self.named(name)
            for number, label, file in self._store.run(statement, name.casefold()):
                title = f'pool "{pool.name}", upload {number}' + (f" ({label})" if label else "")
                found.append(Source(role, file, title))
        return found

    def _find(self, name: str) -> wire.Pool | None:
        run, id = self._store.run, name.casefold()
        if not (found := run("SELECT name, columns FROM pools WHERE id = ?", id)):
            return None
        statement = f"SELECT {', '.join(_UPLOAD_FIELDS)} FROM uploads WHERE pool = ? ORDER BY 1"
        uploads = [
            wire.Upload(**dict(zip(_UPLOAD_FIELDS, row, strict=True))) for row in run(statement, id)
        ]
        [(spelling, columns)], rows = found, sum(upload.rows for upload in uploads)
        return wire.Pool(name=spelling, columns=json.loads(columns), rows=rows, uploads=uploads)

    def _earlier(self, start: wire.UploadStart, digest: str) -> int | None:
        """The number of the upload that this one repeats."""
        statement = "SELECT digest, number FROM uploads WHERE pool = ? AND key = ?"
        numbers: dict[str, int] = dict(self._store.run(statement, start.pool.casefold(), start.key))
        if start.key and numbers and digest not in numbers:
            raise Denied(
                StatusCode.ALREADY_EXISTS,
                f'Upload {min(numbers.values())} of pool "{start.pool}" has the key "{start.key}", '
                "and other rows. Remove that upload first, or give another key.",
            )
        return numbers.get(digest)


def _check_columns(pool: wire.Pool, columns: Sequence[str]) -> None:
    faults = [
        f"{verb} {listed(names, SHOWN_NAMES)}"
        for verb, names in [
            ("lacks", _surplus(pool.columns, columns)),
            ("adds", _surplus(columns, pool.columns)),
        ]
        if names
    ]
    if faults:
        raise Denied(
            StatusCode.FAILED_PRECONDITION,
            f'The columns are not those of pool "{pool.name}": this table {" and ".join(faults)}. '
            "Nothing was added. Rename or drop columns to match, or use another pool.",
        )


def _surplus(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """As the reader matches names. An unnamed column, such as R's row numbers, does not count."""
    spellings = {name_key(name): name for name in names if name}
    more = Counter(map(name_key, filter(None, names))) - Counter(map(name_key, others))
    return [spellings[key] for key in more]


def _removable(pool: wire.Pool, number: int, owners: Collection[str]) -> wire.Upload:
    upload = next((one for one in pool.uploads if one.number == number), None)
    if upload is None:
        message = f'Pool "{pool.name}" has no upload {number}. `fedss pool list` shows them.'
        raise Denied(StatusCode.NOT_FOUND, message)
    if upload.analyst not in owners:
        message = f"Upload {number} is {upload.analyst}'s. Ask them to remove it."
        raise Denied(StatusCode.PERMISSION_DENIED, message)
    return upload


def _check_sole_owner(pool: wire.Pool, analyst: str) -> None:
    if others := sorted({upload.analyst for upload in pool.uploads} - {analyst}):
        raise Denied(
            StatusCode.PERMISSION_DENIED,
            f'Pool "{pool.name}" has rows of {listed(others, SHOWN_NAMES)}. Nothing was removed. '
            "Remove an upload of your own with --upload NUMBER; `fedss pool list` shows them.",
        )
