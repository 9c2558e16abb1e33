"""The coordinator's verbs. They write to the database, so they work whether or not it is served."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from fedss.errors import InputError
from fedss.files import PathLike
from fedss.progress import say
from fedss.storage import Database, is_held
from fedss.study.folder import StudyFolder
from fedss.study.invites import DEFAULT_ADDRESS
from fedss.study.names import check_name
from fedss_server.database import changing, open_database, refuse_lost_study
from fedss_server.members import Member, Members
from fedss_server.studies.records import Records
from fedss_server.studies.status import process_status, standing

MAX_REASON = 1000
SERVE_SECONDS = 5.0  # for a `serve` that was started in the background to take its folder
POLL_SECONDS = 0.05


def status(folder: PathLike = ".") -> dict[str, Any]:
    """Say where the study stands, as `fedss status --json` does.

    folder: the study's folder.
    """
    place = StudyFolder(Path(folder))
    if place.config.exists() and not place.store.exists():
        refuse_lost_study(place)
        nobody: dict[str, Any] = {key: [] for key in ("sites", "joined", "awaited", "analysts")}
        return {"phase": "draft", "round": 0} | nobody | process_status(place)
    with changing(place) as database:
        return standing(database, Records(database)) | process_status(place)


def invite(folder: PathLike = ".", *, site: str | None = None, analyst: str | None = None) -> Path:
    """Replace a site's unused invite, or invite an analyst. Return the invite's path.

    folder: the study's folder.
    site: the site's name.
    analyst: or the analyst's.
    """
    if (site is None) == (analyst is None):
        raise InputError("Give either --site NAME or --analyst NAME.")
    place = StudyFolder(Path(folder))
    if analyst is not None:
        check_name(analyst)
        _await_address(place)
    with changing(place) as database:
        members = Members(database)
        name = (
            _unused(database, site).name if site is not None else _analyst(members, analyst or "")
        )
        members.invite(name, "analyst" if site is None else "site")
        if site is not None and name not in (run := Records(database).run()).sites:
            run.results.sites.append(name)  # it had been left out, and the rounds have not begun
            Records(database).save(run)
    with changing(place) as database:
        Members(database).write_invites(place)
    return place.invite(name)


def revoke(folder: PathLike = ".", *, analyst: str) -> None:
    """End an analyst's access at once.

    folder: the study's folder.
    analyst: the analyst's name.
    """
    with changing(StudyFolder(Path(folder))) as database:
        member = Members(database).named(analyst)
        if member is None or member.role != "analyst":
            raise InputError(f'No analyst is named "{analyst}". `fedss status` lists them.')
        Members(database).bar(member.name)


def start(folder: PathLike = ".", *, without: Sequence[str]) -> None:
    """Leave out sites that have not joined. The rounds start once all the others have.

    folder: the study's folder.
    without: the sites' names.
    """
    with changing(StudyFolder(Path(folder))) as database:
        members, records = Members(database), frozen_study(database)
        run = records.run()
        for name in [without] if isinstance(without, str) else without:
            if not (site := site_named(members, name)).barred_at:
                members.bar(_unused(database, name).name)
                run.lose(site.name)
        if len(run.sites) < (fewest := records.terms.fewest_sites):
            raise InputError(
                f"That would leave {len(run.sites)} of the sites, and the study needs {fewest}. "
                "Wait for the site, reissue its invite, or cancel the study."
            )
        records.save(run)


def cancel(folder: PathLike = ".", *, reason: str = "") -> None:
    """End the study at once. Each site learns of it when it next calls, and gets no model.

    folder: the study's folder.
    reason: what to tell the sites.
    """
    with changing(StudyFolder(Path(folder))) as database:
        records = frozen_study(database)
        if records.model() is not None:
            raise InputError("The study is done, and has its model. There is nothing to cancel.")
        records.cancel(f"The coordinator cancelled it. {reason[:MAX_REASON]}".strip())


def frozen_study(database: Database) -> Records:
    records = Records(database)
    if records.frozen_config() is None:
        raise InputError("No study has been served from this folder. Run `fedss serve` first.")
    return records


def running_study(database: Database) -> Records:
    records = frozen_study(database)
    if ending := records.ending():
        how = "done" if ending.reason is None else "cancelled"
        raise InputError(f"The study is {how}, and its sites answer no more. Start a new study.")
    return records


def site_named(members: Members, name: str) -> Member:
    member = members.named(name)
    if member is None or member.role != "site":
        raise InputError(f'The study has no site named "{name}". `fedss status` lists them.')
    return member


def _await_address(place: StudyFolder) -> None:
    """An invite needs the address that the first `serve` records, perhaps just now."""
    deadline = time.monotonic() + SERVE_SECONDS
    while not _recorded_address(place):
        if time.monotonic() > deadline and not is_held(place.lock):
            _record_planned_address(place)
        time.sleep(POLL_SECONDS)


def _recorded_address(place: StudyFolder) -> str | None:
    if not place.store.exists():
        refuse_lost_study(place)
        return None
    with closing(open_database(place)) as database:
        address: str | None = database.one("SELECT address FROM server")
    return address


def _record_planned_address(place: StudyFolder) -> None:
    """The one that a `serve` with no --address would take."""
    from fedss.study.config import parse_config, read_config_text

    address = DEFAULT_ADDRESS
    if place.config.exists():
        address = parse_config(read_config_text(place.config), place.config).address
    place.path.mkdir(parents=True, exist_ok=True)
    with closing(open_database(place, create=True)) as database:
        database.run("UPDATE server SET address = ? WHERE address IS NULL", address)
    say(
        f"Nothing has been served yet, so the invite has the address {address}. "
        "A `serve` at another one rewrites it: send it only then."
    )


def _unused(database: Database, name: str) -> Member:
    records, member = frozen_study(database), site_named(Members(database), name)
    if member.joined_at:
        raise InputError(
            f'"{name}" has joined, and must answer from the FEDSS_HOME that it joined with. '
            "If that is gone for good, go on without it: `fedss drop`."
        )
    if records.ending() or Members(database).cohort_is_fixed():
        raise InputError(f'The cohort is fixed without "{name}". It can join a new study.')
    return member


def _analyst(members: Members, name: str) -> str:
    member = members.named(name)
    if member and member.role != "analyst":
        raise InputError(f'"{name}" is a site. Give the analyst another name.')
    if member and member.joined_at and not member.barred_at:
        raise InputError(f'"{name}" has joined already. To replace that access, revoke it first.')
    return member.name if member else name
