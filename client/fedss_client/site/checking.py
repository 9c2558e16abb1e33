"""`check`: read a file as `contribute` would, offline. What it finds stays at the site."""

from dataclasses import dataclass
from typing import Any

from fedss.files import PathLike
from fedss.study.invites import Invite
from fedss.tables.filemap import load_map
from fedss.tables.findings import Findings
from fedss.tables.rows import RowReader
from fedss_client.home import find_invite
from fedss_client.site.derivation import Derivation


@dataclass(frozen=True)
class Checked:
    findings: Findings
    derivation: Derivation

    def as_json(self) -> dict[str, Any]:
        found = self.findings.as_json() | self.derivation.as_json()
        return found | {"notes": [*self.findings.notes, *self.derivation.notes()]}

    def as_text(self) -> str:
        return "\n\n".join([self.findings.as_text(), *self.derivation.paragraphs()])


def check(
    data: Any, invite: PathLike | None = None, *, map: PathLike | None = None
) -> dict[str, Any]:
    """What `fedss check --json` prints.

    data: this site's rows, as a file or a data frame.
    invite: the invite's path. By default FEDSS_INVITE, or the one *.invite in this folder.
    map: a file with this site's own names, codes and units.
    """
    return read_through(data, find_invite(invite), map).as_json()


def read_through(data: Any, found: Invite, file_map: PathLike | None) -> Checked:
    reader = RowReader(data, found.study.schema, load_map(file_map))
    derivation = Derivation(found.study.variables, found.name)
    for rows in reader:
        derivation.add(rows.values)
    return Checked(reader.findings, derivation)
