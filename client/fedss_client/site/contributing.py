"""`contribute`: check the options, show the terms, take part, and tidy up."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from fedss.errors import Cancelled, InputError
from fedss.files import PathLike, check_output, write_file
from fedss.progress import say
from fedss_client.home import find_invite, home_folder, invite_path
from fedss_client.site import messages, waiting, wording
from fedss_client.site.account import Account
from fedss_client.site.consent import Consent
from fedss_client.site.ledger import Ledger
from fedss_client.site.model_file import model_path
from fedss_client.site.session import Session
from fedss_client.site.site_rows import SiteRows, delete_unused_snapshots


def contribute(
    data: Any,
    invite: PathLike | None = None,
    *,
    map: PathLike | None = None,
    wait: float | None = None,
    allow_no_noise: bool = False,
    allow_epsilon: float | None = None,
    join_only: bool = False,
    roster: str | None = None,
    out: PathLike | None = None,
    home: PathLike | None = None,
) -> Path | str:
    """Take part with a file or a data frame. Return the model's path, or the cohort's fingerprint.

    data: this site's rows, as a file or a data frame.
    invite: the invite's path. By default FEDSS_INVITE, or the one *.invite in this folder.
    map: a file with this site's own names, codes and units.
    wait: raise StillWaiting after this many seconds with nothing to answer.
    allow_no_noise: agree to a study that adds no noise.
    allow_epsilon: agree to a study whose worst case is at most this.
    join_only: join, and return the cohort's fingerprint.
    roster: answer only the cohort that has this fingerprint.
    out: copy the model here.
    home: in place of FEDSS_HOME.
    """
    if allow_epsilon is not None and not allow_epsilon > 0:
        raise InputError(f"--allow-epsilon is {allow_epsilon}. Give a positive number.")
    if roster is not None and join_only:
        raise InputError("Give --join-only first, and --roster in a second run.")
    patience, roster = waiting.patience_of(wait), None if roster is None else _spelt_roster(roster)
    consent = Consent(allow_no_noise, allow_epsilon, join_only, roster)
    found = find_invite(invite)
    say(wording.terms_text(found.study, found.name))
    with ExitStack() as stack:
        ledger = stack.enter_context(closing(Ledger(home_folder(home))))
        delete_unused_snapshots(ledger)
        stack.callback(delete_unused_snapshots, ledger)
        check_output(out, data, invite_path(invite), map, ledger.path)
        account = Account(ledger, found.study, found.name)
        rows = stack.enter_context(closing(SiteRows(account)))
        session = stack.enter_context(closing(Session(found, account, rows, consent)))
        if not (over := account.entry.ended) and account.entry.joined_at:
            say(messages.GIVE_UP.format(account.terms.id))  # its aggregator may be gone for good
        try:
            if not over:
                session.take_part(data, map, patience)
        except InputError as error:
            if account.entry.joined_at:
                raise
            raise InputError(f"{error}\n{messages.NOT_JOINED}") from None
        finally:
            if (ended := account.entry.ended) and account.entry.joined_at:
                waiting.farewell(session.leave, insist=not over)
        if session.fingerprint:
            return session.fingerprint
        model, charge = model_path(account), wording.charge_text(account)
    if ended != "done":
        raise Cancelled(messages.OVER.format(ended))
    if not model.exists():
        raise InputError(f"The study is done, but {model} is gone. Ask for a copy of it.")
    if out:
        write_file(out, model.read_bytes(), secret=True)
    say(f"The study is done, and this site has the model. {charge}".strip())
    return Path(out or model)


def _spelt_roster(typed: str) -> str:
    """A fingerprint as fedss spells it."""
    letters = re.sub(r"[\s-]", "", typed).upper()
    if not re.fullmatch("[A-Z2-7]{32}", letters):
        raise InputError(
            "--roster is not a fingerprint. Give the eight groups of four that --join-only printed."
        )
    return "-".join(re.findall("....", letters))
