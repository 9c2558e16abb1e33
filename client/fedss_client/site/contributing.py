"""`contribute`: agree to the terms, check the file, and take part."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from fedss.errors import Cancelled, InputError, Refusal
from fedss.files import PathLike, check_output, write_file
from fedss.progress import say
from fedss_client.connection import Connection
from fedss_client.home import find_invite, home_folder, invite_path
from fedss_client.site.ledger import Account, Ledger
from fedss_client.site.session import Session
from fedss_client.site.site_files import SiteFiles
from fedss_client.site.wording import terms_text


def contribute(
    data: Any,
    invite: PathLike | None = None,
    *,
    map: PathLike | None = None,
    wait: float | None = None,
    allow_no_noise: bool = False,
    join_only: bool = False,
    roster: str | None = None,
    out: PathLike | None = None,
    home: PathLike | None = None,
) -> Path | str:
    """Take part with a file or a data frame. Return the model's path, or the cohort's fingerprint.

    With `wait`, raise StillWaiting after that many seconds with nothing to answer.
    """
    roster = _checked_options(wait, join_only, roster)
    found, folder = find_invite(invite), home_folder(home)
    say(terms_text(found.study, found.name))
    with ExitStack() as stack:
        ledger = stack.enter_context(closing(Ledger(folder)))
        check_output(out, data, invite_path(invite), map, ledger.path)
        account = Account(ledger, found.study, found.name)
        files = stack.enter_context(closing(SiteFiles(folder, found.study, found.name)))
        stack.callback(_tidy, account, files)
        connection = stack.enter_context(closing(Connection(found, account.entry.credential)))
        session = Session(found, account, files, connection, join_only=join_only, roster=roster)
        if not (over := account.entry.ended):
            _agree(account, allow_no_noise, join_only, roster)
            _read(account, files, data, map)
            session.run(wait)
        if session.fingerprint:
            return session.fingerprint
        ended = account.entry.ended
        if account.entry.joined_at:
            session.leave(insist=not over)
    if ended != "done":
        raise Cancelled(f"This site's part in the study is over ({ended}), with no model.")
    if not files.model.exists():
        raise InputError(f"The study is done, but {files.model} is gone. Ask for a copy of it.")
    if out:
        write_file(out, files.model.read_bytes())
    say("The study is done, and this site has the model.")
    return Path(out or files.model)


def _checked_options(wait: float | None, join_only: bool, roster: str | None) -> str | None:
    """Return the fingerprint as fedss spells it."""
    if wait is not None and not wait >= 0:
        raise InputError(f"--wait is {wait}. Give a number of seconds from 0 up.")
    if roster is None:
        return None
    if join_only:
        raise InputError("Give --join-only first, and --roster in a second run.")
    letters = re.sub(r"[\s-]", "", roster).upper()
    if not re.fullmatch("[A-Z2-7]{32}", letters):
        raise InputError(
            "--roster is not a fingerprint. Give the eight groups of four that --join-only printed."
        )
    return "-".join(re.findall("....", letters))


def _agree(account: Account, allow_no_noise: bool, join_only: bool, roster: str | None) -> None:
    entry = account.entry
    if account.terms.budget is None and not allow_no_noise:
        raise Refusal(
            "This study adds no noise, so a lying aggregator could reconstruct single rows. "
            "Nothing was sent. If your privacy officer agrees, run again with --allow-no-noise."
        )
    if not entry.joined_at:
        if roster:
            raise Refusal("This site has not joined. Run with --join-only first, then --roster.")
        account.affordable_price(roster=join_only)
    elif entry.roster and not (roster or join_only):
        raise Refusal(
            "This site joined with --join-only, so it answers only a cohort that it has verified. "
            "Compare the fingerprint with the other sites, and give it with --roster."
        )
    elif join_only and not entry.roster:
        say("This site first joined without --join-only, so its higher charge stands.")


def _read(account: Account, files: SiteFiles, data: Any, file_map: PathLike | None) -> None:
    if account.entry.joined_at:
        if files.reopen():
            return say("Going on from the rows that were read when this site joined.")
        say("The snapshot from when this site joined is gone, so the file is read again.")
    return files.read(data, file_map)


def _tidy(account: Account, files: SiteFiles) -> None:
    if account.entry.ended:
        files.delete_snapshot()
