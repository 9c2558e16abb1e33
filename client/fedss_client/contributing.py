"""`contribute`: agree to the terms, check the file, reserve the cost, and take part."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from fedss.errors import Cancelled, InputError, Refusal
from fedss.files import PathLike, check_output, write_file
from fedss.privacy.accounting import epsilon_of
from fedss.progress import say
from fedss_client.connection import Connection
from fedss_client.home import find_invite, home_folder
from fedss_client.keeping import SiteFiles
from fedss_client.ledger import Account, Entry, Ledger
from fedss_client.session import Session
from fedss_client.wording import terms_text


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
    check_output(out, data, invite, map)
    found = find_invite(invite)
    files = SiteFiles(home_folder(home), found.study, found.name)
    say(terms_text(found.study, found.name))
    with ExitStack() as stack:
        ledger = stack.enter_context(closing(Ledger(files.home)))
        account = Account(ledger, found.study, found.name)
        stack.callback(_tidy, account, files)
        entry = account.find()
        finished = entry is not None and entry.ended is not None
        if entry is None or not finished:
            _agree(account, entry, allow_no_noise, join_only, roster)
            _snapshot(files, entry, data, map)
            entry = account.open(roster=join_only)
            _say_charge(ledger, entry)
        connection = stack.enter_context(closing(Connection(found, entry.credential)))
        session = Session(found, account, files, connection)
        if not finished:
            snapshot = None if join_only else stack.enter_context(closing(files.open_snapshot()))
            try:
                session.run(snapshot, roster, wait)
            except Refusal:
                account.release()
                raise
        if session.fingerprint:
            return session.fingerprint
        ended = account.entry.ended
        if ended != "withdrawn":
            session.leave(tries=1 if finished else 3)
        if ended != "done":
            raise Cancelled(f"This site's part in the study is over ({ended}), with no model.")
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
        raise InputError("--roster needs the eight groups of four signs that --join-only printed.")
    return "-".join(re.findall("....", letters))


def _agree(
    account: Account, entry: Entry | None, allow_no_noise: bool, join_only: bool, roster: str | None
) -> None:
    if account.terms.budget is None and not allow_no_noise:
        raise Refusal(
            "This study adds no noise, so a lying aggregator could reconstruct single rows. "
            "Nothing was sent. If your privacy officer agrees, run again with --allow-no-noise."
        )
    begun = entry is not None and bool(entry.joined_at or entry.charge)
    if roster and not begun:
        raise Refusal("This site has not joined yet. Run with --join-only first, then --roster.")
    if entry and begun and entry.roster and not (roster or join_only):
        raise Refusal(
            "This site joined with --join-only, so it answers only a cohort that it has verified. "
            "Compare the fingerprint with the other sites, and give it with --roster."
        )


def _snapshot(files: SiteFiles, entry: Entry | None, data: Any, file_map: PathLike | None) -> None:
    if entry and entry.joined_at and files.snapshot.exists():
        say("Going on from the rows that were read when this site joined.")
    else:
        files.take_snapshot(data, file_map)


def _say_charge(ledger: Ledger, entry: Entry) -> None:
    if entry.charge:
        say(
            f"Charged to this site: ε = {epsilon_of(entry.charge):.2f}. All its studies together: "
            f"ε = {epsilon_of(ledger.charged):.2f}, of a ceiling of {ledger.ceiling:g}."
        )


def _tidy(account: Account, files: SiteFiles) -> None:
    """A site that is not in the study keeps neither a charge nor a copy of its rows."""
    entry = account.find()
    if entry and not entry.joined_at:
        account.release()
    if entry is None or entry.ended or not entry.joined_at:
        files.delete_snapshot()
