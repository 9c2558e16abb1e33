"""`check`: read a file as `contribute` would, offline."""

from typing import Any

from fedss.files import PathLike
from fedss.tables.filemap import load_map
from fedss.tables.rows import RowReader
from fedss_client.home import find_invite


def check(
    data: Any, invite: PathLike | None = None, *, map: PathLike | None = None
) -> dict[str, Any]:
    """What `fedss check --json` prints, for a file or a data frame."""
    return dict(read_through(data, invite, map).findings.as_json())


def read_through(data: Any, invite: PathLike | None, file_map: PathLike | None) -> RowReader:
    reader = RowReader(data, find_invite(invite).study.schema, load_map(file_map))
    for _ in reader:
        pass
    return reader
