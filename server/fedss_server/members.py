"""Who is invited and who has joined: sites and analysts, their tokens and their credentials."""

import secrets
import time
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from fedss.files import private_folder, write_file
from fedss.storage import Database
from fedss.study.folder import StudyFolder
from fedss.study.invites import Invite
from fedss_server.database import identity


@dataclass(frozen=True)
class Member:
    name: str
    role: str  # "site" or "analyst"
    credential_hash: bytes | None
    public_key: bytes | None
    invited_at: float
    joined_at: float | None
    barred_at: float | None  # a revoked analyst, or a site that was left out or dropped
    left_at: float | None  # a site that has the model, or knows that its part is over
    outdated: bool | None  # its last call had an older protocol version


def digest(secret: str) -> bytes:
    """Secrets are looked up by their hashes, so a lookup's time says nothing of them."""
    return sha256(secret.encode()).digest()


class Members:
    def __init__(self, database: Database) -> None:
        self._database = database

    def with_role(self, role: str) -> list[Member]:
        return self._where("role", role)

    def cohort_is_fixed(self) -> bool:
        """Every site has joined, or has been left out."""
        return all(site.joined_at or site.barred_at for site in self.with_role("site"))

    def public_keys(self) -> dict[str, bytes]:
        return dict(self._database.run("SELECT name, public_key FROM members"))

    def named(self, name: str) -> Member | None:
        return next(iter(self._where("name", name)), None)

    def with_token(self, token: str) -> Member | None:
        return next(iter(self._where("token_hash", digest(token))), None)

    def with_credential(self, credential: str) -> Member | None:
        return next(iter(self._where("credential_hash", digest(credential))), None)

    def invite(self, name: str, role: str) -> None:
        """Any earlier token or credential of this name stops working."""
        token = secrets.token_hex(32)
        self._database.run(
            "REPLACE INTO members (name, role, token, token_hash, invited_at) VALUES (?,?,?,?,?)",
            *(name, role, token, digest(token), time.time()),
        )

    def invite_again(self) -> None:
        """Everybody. A site that has joined keeps its credential, and so its place."""
        for site in self.with_role("site"):
            token = secrets.token_hex(32)
            statement = "UPDATE members SET token = ?, token_hash = ? WHERE name = ?"
            self._database.run(statement, token, digest(token), site.name)
        for analyst in self.with_role("analyst"):
            if not analyst.barred_at:
                self.invite(analyst.name, "analyst")

    def admit(self, name: str, credential: str, public_key: bytes) -> None:
        self._database.run(
            "UPDATE members SET token = NULL, credential_hash = ?, public_key = ?, joined_at = ? "
            "WHERE name = ?",
            *(digest(credential), public_key, time.time(), name),
        )

    def bar(self, name: str) -> None:
        statement = "UPDATE members SET token = NULL, barred_at = ? WHERE name = ?"
        self._database.run(statement, time.time(), name)

    def note_left(self, name: str) -> None:
        statement = "UPDATE members SET left_at = ? WHERE name = ? AND left_at IS NULL"
        self._database.run(statement, time.time(), name)

    def note_outdated(self, name: str, outdated: bool) -> None:
        self._database.run("UPDATE members SET outdated = ? WHERE name = ?", outdated, name)

    def write_invites(self, folder: StudyFolder) -> list[Path]:
        """Bring the file of each unused invite up to date, and return those that changed."""
        database, written = self._database, []
        address = database.one("SELECT address FROM server")
        authority, terms = identity(database).authority, database.one("SELECT terms FROM study")
        unused = database.run("SELECT name, role, token FROM members WHERE token IS NOT NULL")
        for name, role, token in unused:
            invite = Invite(name, role, address, authority, token, terms if role == "site" else b"")
            path, content = folder.invite(name), invite.to_bytes()
            if not path.exists() or path.read_bytes() != content:
                private_folder(path.parent)
                write_file(path, content, secret=True)
                written.append(path)
        return written

    def _where(self, column: str, value: object) -> list[Member]:
        fields = ", ".join(Member.__dataclass_fields__)
        statement = f"SELECT {fields} FROM members WHERE {column} = ? ORDER BY name"
        return [Member(*row) for row in self._database.run(statement, value)]
