"""Where a study stands: for `fedss status`, the live line of `fedss serve`, and the RPC."""

import time
from datetime import UTC, datetime
from typing import Any

from fedss.storage import Database
from fedss_server.members import Members
from fedss_server.studies.records import Records

SHOWN_NAMES = 8


def standing(database: Database, records: Records) -> dict[str, Any]:
    """`phase` is "joining", "running", "done" or "cancelled"; or "none", with no study."""
    members = Members(database)
    analysts = [
        {"name": one.name, "joined_at": _moment(one.joined_at), "revoked": bool(one.barred_at)}
        for one in members.with_role("analyst")
    ]
    if not (sites := members.with_role("site")):
        return {"phase": "none", "sites": [], "joined": [], "awaited": [], "analysts": analysts}
    latest, ending = records.latest_round(), records.ending()
    cohort = [site for site in sites if not site.barred_at]
    if ending:
        phase, since = "done" if ending.reason is None else "cancelled", ending.ended_at
        awaited = [site.name for site in cohort if site.joined_at and not site.left_at]
    elif latest:
        phase, since, answered = "running", latest.asked_at, records.answered(latest.number)
        awaited = [site.name for site in cohort if site.name not in answered]
    else:
        phase, since = "joining", min(site.invited_at for site in sites)
        awaited = [site.name for site in cohort if not site.joined_at]
    return {
        "title": records.terms.title,
        "study": records.terms.id,
        "phase": phase,
        "reason": ending.reason if ending else None,
        "round": latest.number if latest else 0,
        "max_rounds": records.terms.rounds,
        "joined": [site.name for site in sites if site.joined_at],
        "awaited": awaited,
        "since": _moment(since),
        "sites": [
            {
                "name": site.name,
                "joined_at": _moment(site.joined_at),
                "left_out": bool(site.barred_at),
                "has_model": phase == "done" and bool(site.left_at),
            }
            for site in sites
        ],
        "analysts": analysts,
    }


def headline(status: dict[str, Any]) -> str:
    if status["phase"] == "draft":
        return "The study has not been served yet."
    if status["phase"] == "none":
        return "There is no study here: only the modules are served."
    state, wanted = {
        "joining": (f"{len(status['joined'])} of {len(status['sites'])} sites have joined", "join"),
        "running": (f"Round {status['round']} of at most {status['max_rounds']}", "answer"),
        "done": (f"Done after round {status['round']}", "confirm the model by `contribute`"),
        "cancelled": ("Cancelled", "learn of it"),
    }[status["phase"]]
    if not (awaited := status["awaited"]):
        return f"{state}."
    more = len(awaited) - SHOWN_NAMES
    names = ", ".join(awaited[:SHOWN_NAMES]) + (f" and {more} more" if more > 0 else "")
    return f"{state}. Waiting for {names} to {wanted}, since {_since(status['since'])}."


def as_text(status: dict[str, Any]) -> str:
    lines = [f"{status['title']} (study {status['study']})"] if "study" in status else []
    lines += [headline(status), *filter(None, [status.get("reason")])]
    lines += (
        [] if status["serving"] else ["The aggregator is not running: `fedss serve` starts it."]
    )
    width = max((len(one["name"]) for one in status["sites"] + status["analysts"]), default=0)
    for site in status["sites"]:
        marks = {
            "awaited": site["name"] in status["awaited"],
            "left out": site["left_out"],
            "has the model": site["has_model"],
        }
        lines.append(_line(site, width, [mark for mark, holds in marks.items() if holds]))
    for analyst in status["analysts"]:
        lines.append(_line(analyst, width, ["analyst", *["revoked"] * analyst["revoked"]]))
    return "\n".join(lines)


def _line(member: dict[str, Any], width: int, marks: list[str]) -> str:
    joined = f"joined {member['joined_at']}" if member["joined_at"] else "has not joined"
    return f"  {member['name']:{width}}  {', '.join([joined, *marks])}"


def _moment(seconds: float | None) -> str | None:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if seconds else None


def _since(moment: str) -> str:
    minutes = max(0, int(time.time() - datetime.fromisoformat(moment).timestamp()) // 60)
    return f"{moment} ({minutes // 60} h {minutes % 60} min)" if minutes else moment
