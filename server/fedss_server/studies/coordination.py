"""The coordinator's verbs. They write to the database, so they work whether or not it is served."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fedss import limits
from fedss.errors import InputError
from fedss.files import PathLike
from fedss.storage import Database
from fedss.study.folder import StudyFolder
from fedss.study.names import check_name
from fedss_server.database import open_database, refuse_lost_study
from fedss_server.listening import is_served
from fedss_server.members import Member, Members
from fedss_server.studies.records import Records
from fedss_server.studies.status import standing

MAX_REASON = 1000


def status(folder: PathLike = ".") -> dict[str, Any]:
    """What `fedss status --json` prints."""
    place = StudyFolder(Path(folder))
    if place.config.exists() and not place.store.exists():
        refuse_lost_study(place)
        nobody: dict[str, Any] = {key: [] for key in ("sites", "joined", "awaited", "analysts")}
        return {"phase": "draft", "round": 0, "serving": False} | nobody
    with _opened(folder) as database:
        found = standing(database, Records(database))
    return found | {"serving": is_served(place)}


def invite(folder: PathLike = ".", *, site: str | None = None, analyst: str | None = None) -> Path:
    """Replace a site's unused invite, or invite an analyst. Return the invite's path."""
    if (site is None) == (analyst is None):
        raise InputError("Give either --site NAME or --analyst NAME.")
    place = StudyFolder(Path(folder))
    if analyst is not None and not place.store.exists():
        _prepare(place)
    with _opened(folder) as database:
        members = Members(database)
        name = (
            _unused(database, site).name if site is not None else _analyst(members, analyst or "")
        )
        members.invite(name, "analyst" if site is None else "site")
    with _opened(folder) as database:
        Members(database).write_invites(place)
    return place.invite(name)


def revoke(folder: PathLike = ".", *, analyst: str) -> None:
    """End an analyst's access at once."""
    with _opened(folder) as database:
        member = Members(database).named(analyst)
        if member is None or member.role != "analyst":
            raise InputError(f'No analyst is named "{analyst}". `fedss status` lists them.')
        Members(database).bar(member.name)


def start(folder: PathLike = ".", *, without: Sequence[str]) -> None:
    """Leave out sites that have not joined. The rounds start once all the others have."""
    with _opened(folder) as database:
        members = Members(database)
        for name in [without] if isinstance(without, str) else without:
            if not ((known := members.named(name)) and known.role == "site" and known.barred_at):
                members.bar(_unused(database, name).name)
        left = sum(not site.barred_at for site in members.with_role("site"))
        if left < limits.MIN_SITES:
            raise InputError(
                f"That would leave {left} sites, and the secure sum needs {limits.MIN_SITES}. "
                "Wait for the site, reissue its invite, or cancel the study."
            )


def cancel(folder: PathLike = ".", *, reason: str = "") -> None:
    """End the study with no model. Each site learns of it when it next calls."""
    with _opened(folder) as database:
        records = _study(database)
        if records.model() is not None:
            raise InputError("The study is done, and has its model. There is nothing to cancel.")
        records.end(reason=f"The coordinator cancelled it. {reason[:MAX_REASON]}".strip())


@contextmanager
def _opened(folder: PathLike) -> Iterator[Database]:
    with closing(open_database(StudyFolder(Path(folder)))) as database, database.transaction():
        yield database


def _prepare(place: StudyFolder) -> None:
    """An analyst may be invited before the first `serve`."""
    from fedss.study.config import parse_config, read_config_text

    address = None
    if place.config.exists():
        address = parse_config(read_config_text(place.config), place.config).address
    place.path.mkdir(parents=True, exist_ok=True)
    with closing(open_database(place, create=True)) as database:
        database.run("UPDATE server SET address = ? WHERE address IS NULL", address)


def _study(database: Database) -> Records:
    records = Records(database)
    if records.frozen_config() is None:
        raise InputError("No study has been served from this folder. Run `fedss serve` first.")
    return records


def _unused(database: Database, name: str) -> Member:
    records, member = _study(database), Members(database).named(name)
    if member is None or member.role != "site":
        raise InputError(f'The study has no site named "{name}". `fedss status` lists them.')
    if member.joined_at:
        raise InputError(
            f'"{name}" has joined, and must answer from the FEDSS_HOME that it joined with. '
            "If that is gone for good, cancel the study and start a new one."
        )
    if records.ending() or Members(database).cohort_is_fixed():
        raise InputError(f'The cohort is fixed without "{name}". It can join a new study.')
    return member


def _analyst(members: Members, name: str) -> str:
    check_name(name)
    member = members.named(name)
    if member and member.role != "analyst":
        raise InputError(f'"{name}" is a site. Give the analyst another name.')
    if member and member.joined_at and not member.barred_at:
        raise InputError(f'"{name}" has joined already. To replace that access, revoke it first.')
    return member.name if member else name
