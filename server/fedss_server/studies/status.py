"""Where a study stands: for `fedss status`, the live line of `fedss serve`, and a waiting `ask`."""

import shlex
import time
from datetime import UTC, datetime
from typing import Any

from fedss.analyses.runner import Run
from fedss.phrases import counted, percent
from fedss.storage import Database, is_held
from fedss.study.folder import StudyFolder
from fedss.text import aligned
from fedss_server.disk import cannot_write
from fedss_server.members import Member, Members
from fedss_server.studies.records import Records

SHOWN_NAMES = 8
LONG_WAIT = 3600  # seconds: a site that calls every ten minutes has missed six calls

Status = dict[str, Any]


def standing(database: Database, records: Records) -> Status:
    """`phase` is "joining", "running", "open", "done" or "cancelled"; or "none", with no study."""
    members = Members(database)
    analysts = [
        {"name": one.name, "joined_at": _moment(one.joined_at), "revoked": bool(one.barred_at)}
        for one in members.with_role("analyst")
    ]
    if not (sites := members.with_role("site")):
        return {"phase": "none", "sites": [], "joined": [], "awaited": [], "analysts": analysts}
    with database.transaction():
        run, ending, terms = records.run(), records.ending(), records.terms
        phase, since, awaited = _phase(records, run, [one for one in sites if not one.barred_at])
    may_drop = terms.allows_drops and len(run.sites) - len(awaited) >= terms.fewest_sites
    overdue = phase == "running" and since is not None and time.time() - since > LONG_WAIT
    return {
        "title": terms.title,
        "study": terms.id,
        "phase": phase,
        "reason": ending.reason if ending else None,
        "round": run.results.rounds,
        "max_rounds": terms.rounds,
        "questions": _questions(run, asking=not ending),
        "reserve_left": 0 if ending else run.reserve_left,
        "joined": [site.name for site in sites if site.joined_at],
        "awaited": awaited,
        "since": _moment(since),
        "could_drop": awaited if may_drop and overdue else [],
        "sites": [_site(site, done=phase == "done") for site in sites],
        "analysts": analysts,
    }


def _phase(records: Records, run: Run, cohort: list[Member]) -> tuple[str, float | None, list[str]]:
    """With when it began, and who is awaited."""
    if ending := records.ending():
        awaited = [site.name for site in cohort if site.joined_at and not site.left_at]
        return "done" if ending.reason is None else "cancelled", ending.ended_at, awaited
    if absent := [site.name for site in cohort if not site.joined_at]:
        return "joining", min(site.invited_at for site in cohort), absent
    if run.is_asking and (latest := records.latest_round()):
        answered = records.answered(latest.number)
        return "running", latest.asked_at, [one.name for one in cohort if one.name not in answered]
    return "running" if run.state.waiting else "open", None, []


def _questions(run: Run, *, asking: bool) -> list[Status]:
    answered = len(run.results.answers)
    states = ["answered"] * answered + ["running"] * (asking and run.is_asking)
    states += ["waiting" if asking else "unanswered"] * len(run.state.waiting)
    planned = len(run.study.terms.plan)
    return [
        {"name": q.name, "kind": q.kind, "planned": at < planned, "share": q.share, "state": state}
        for at, (q, state) in enumerate(zip(run.questions, states, strict=False))
    ]


def _site(site: Member, *, done: bool) -> Status:
    return {
        "name": site.name,
        "joined_at": _moment(site.joined_at),
        "left_out": bool(site.barred_at and not site.joined_at),
        "dropped": bool(site.barred_at and site.joined_at),
        "must_upgrade": bool(site.outdated),
        "has_model": done and bool(site.left_at) and not site.barred_at,
    }


def troubles(folder: StudyFolder) -> list[str]:
    """What keeps the aggregator itself from going on."""
    return _troubles(process_status(folder))


def process_status(folder: StudyFolder) -> Status:
    return {"serving": is_held(folder.lock), "cannot_write": cannot_write(folder)}


def _troubles(status: Status) -> list[str]:
    holds = {
        "The aggregator is not running: `fedss serve` starts it.": not status["serving"],
        "The aggregator cannot write: its disk may be full. Free some space.": status[
            "cannot_write"
        ],
    }
    return [text for text in holds if holds[text]]


def headline(status: Status, *, brief: bool = False) -> str:
    if status["phase"] == "draft":
        return "The study has not been served yet."
    if status["phase"] == "none":
        return "There is no study here: only the modules are served."
    if status["phase"] == "open":
        return (
            f"Open for questions, with {percent(status['reserve_left'], 10)} of the budget left. "
            "`fedss ask` asks one, and `fedss close` ends the study."
        )
    state, wanted = {
        "joining": (f"{len(status['joined'])} of {len(status['sites'])} sites have joined", "join"),
        "running": (f"Round {status['round']} of at most {status['max_rounds']}", "answer"),
        "done": (f"Done after {counted(status['round'], 'round')}", "fetch the model"),
        "cancelled": ("Cancelled", "learn of it"),
    }[status["phase"]]
    if not (awaited := status["awaited"]):
        return f"{state}."
    more = len(awaited) - SHOWN_NAMES
    names = ", ".join(awaited[:SHOWN_NAMES]) + (f" and {more} more" if more > 0 else "")
    since = "" if brief else f", since {_since(status['since'])}"
    return f"{state}. Waiting for {names} to {wanted}{since}."


def as_text(status: Status, folder: str) -> str:
    lines = [f"{status['title']} (study {status['study']})"] if "study" in status else []
    lines += [headline(status), *filter(None, [status.get("reason")]), *_troubles(status)]
    if lost := status.get("could_drop"):
        options = [word for name in lost for word in ("--site", name)]
        lines.append(f"If lost for good: {shlex.join(['fedss', 'drop', folder, *options])}")
    rows = []
    for site in status["sites"]:
        marks = {
            "awaited": site["name"] in status["awaited"],
            "must upgrade fedss": site["must_upgrade"],
            "left out": site["left_out"],
            "dropped": site["dropped"],
            "has the model": site["has_model"],
        }
        rows.append(_row(site, [mark for mark, holds in marks.items() if holds]))
    rows += [_row(one, ["analyst", *["revoked"] * one["revoked"]]) for one in status["analysts"]]
    questions = [
        (
            one["name"],
            percent(one["share"], 10),
            one["state"] + ", not planned" * (not one["planned"]),
        )
        for one in status.get("questions", ())
    ]
    lines += aligned(rows, "<<") if rows else []
    lines += ["Questions:", *aligned(questions, "<><")] if questions else []
    return "\n".join(lines)


def _row(member: Status, marks: list[str]) -> tuple[str, str]:
    joined = f"joined {member['joined_at']}" if member["joined_at"] else "has not joined"
    return member["name"], ", ".join([joined, *marks])


def _moment(seconds: float | None) -> str | None:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if seconds else None


def _since(moment: str) -> str:
    minutes = max(0, int(time.time() - datetime.fromisoformat(moment).timestamp()) // 60)
    return f"{moment} ({minutes // 60} h {minutes % 60} min)" if minutes else moment
