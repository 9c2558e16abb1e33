"""`ledger`: what this site has sent and spent."""

from base64 import b64encode
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from fedss.errors import InputError
from fedss.files import PathLike
from fedss.privacy.accounting import epsilon_of, epsilons
from fedss.privacy.budget import DELTA
from fedss.privacy.masks import public_key_of
from fedss.study.terms import Terms
from fedss_client.home import home_folder
from fedss_client.site.account import Account
from fedss_client.site.ledger import Ledger
from fedss_client.site.ledger_format import Entry
from fedss_client.site.site_rows import delete_unused_snapshots
from fedss_client.site.wording import terms_text


def ledger(
    *, set_ceiling: float | None = None, withdraw: str | None = None, home: PathLike | None = None
) -> dict[str, Any]:
    """What `fedss ledger --json` prints, after any change that is asked for.

    set_ceiling: the most ε over all studies.
    withdraw: the id of a study to leave for good.
    home: in place of FEDSS_HOME.
    """
    with closing(Ledger(home_folder(home))) as book:
        if set_ceiling is not None:
            book.set_ceiling(set_ceiling)
        if withdraw is not None:
            _withdraw(book, withdraw)
        delete_unused_snapshots(book)
        with book.transaction():
            entries = [e for e in book.entries() if e.joined_at]
            return {
                "ledger": str(book.path),
                "ceiling": book.ceiling,
                "epsilon_spent": epsilon_of(book.charged),
                "delta": DELTA,
                "studies": [_study(book, entry) for entry in entries],
            }


def as_text(found: dict[str, Any]) -> str:
    lines = [
        f"Ledger: {found['ledger']}",
        f"Spent: ε = {found['epsilon_spent']:.2f} of a ceiling of {found['ceiling']:g}, "
        f"at δ = {found['delta']:g}. Studies: {len(found['studies'])}.",
    ]
    for study in found["studies"]:
        charge = f"ε = {study['epsilon_charged']:.2f}" if study["noise"] else "outside the ceiling"
        lines += ["", study["terms"], f"  State       {study['state']}", f"  Charge      {charge}"]
        lines.append(f"  {study['joined_at']}  asked to join, with a public key and a credential")
        lines += [
            f"  {sent['sent_at']}  round {sent['round']}: {sent['numbers']:,} masked numbers "
            f"({sent['statistics']}), cost ρ = {sent['rho']:.3g}"
            for sent in study["messages"]
        ]
    return "\n".join(lines)


def _study(book: Ledger, entry: Entry) -> dict[str, Any]:
    terms = Terms.parse(entry.terms)
    together, alone = epsilons(terms.budget, len(terms.sites)) if terms.budget else (None, None)
    return {
        "study": terms.id,
        "title": terms.title,
        "site": entry.site,
        "state": entry.ended or "joined",
        "terms": terms_text(terms, entry.site),
        "noise": terms.budget is not None,
        "epsilon": together,
        "epsilon_alone": alone,
        "roster": bool(entry.roster),
        "dropped": sorted(entry.dropped.splitlines()),
        "epsilon_charged": epsilon_of(entry.charge),
        "rho_charged": entry.charge,
        "joined_at": _moment(entry.joined_at or 0),
        "public_key": public_key_of(entry.private_key).hex(),
        "messages": [
            {
                "round": answer.round,
                "sent_at": _moment(answer.sent_at),
                "statistics": answer.asked,
                "query_hash": answer.query_hash.hex(),
                "rho": answer.cost,
                "honest_sites": answer.honest or None,
                "numbers": len(answer.words) // 8,
                "words": b64encode(answer.words).decode(),
            }
            for answer in Account(book, terms, entry.site).answers()
        ],
    }


def _withdraw(book: Ledger, study_id: str) -> None:
    found = [(Terms.parse(entry.terms), entry) for entry in book.entries()]
    found = [(terms, entry) for terms, entry in found if terms.id == study_id.lower()]
    if not found:
        raise InputError(f'The ledger has no study "{study_id}". `fedss ledger` shows their ids.')
    for terms, entry in found:
        Account(book, terms, entry.site).end("withdrawn")


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
