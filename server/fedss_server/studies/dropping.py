"""Going on without a site that has joined and is lost."""

from collections.abc import Sequence
from pathlib import Path

from fedss.analyses.runner import Run
from fedss.errors import InputError
from fedss.files import PathLike
from fedss.phrases import percent
from fedss.storage import Database
from fedss.study.folder import StudyFolder
from fedss_server.database import changing
from fedss_server.members import Members
from fedss_server.studies.coordination import running_study, site_named
from fedss_server.studies.records import Records

TOO_LITTLE = 0.25  # of a question's budget: below this its noise more than doubles


def drop(folder: PathLike = ".", *, site: str | Sequence[str], anyway: bool = False) -> str:
    """Go on without a site that has joined and is lost. Return a sentence on what follows.

    folder: the study's folder.
    site: its name, or several.
    anyway: even if the unfinished question has little of its budget left.
    """
    with changing(StudyFolder(Path(folder))) as database:
        return lose_sites(database, [site] if isinstance(site, str) else site, anyway=anyway)


def lose_sites(database: Database, names: Sequence[str], *, anyway: bool) -> str:
    with database.transaction():
        members, run = Members(database), running_study(database).run()
        sites = {site.name: site for site in (site_named(members, name) for name in names)}
        if absent := [name for name, site in sites.items() if not site.joined_at]:
            raise InputError(
                f'"{absent[0]}" has not joined. Leave it out with `fedss start --without`.'
            )
        if not (lost := [name for name, site in sites.items() if not site.barred_at]):
            return f"Dropped already: {', '.join(sites)}."
        _check_allowed(run, len(lost))
        restart = _restart(run, anyway)
        for name in lost:
            members.bar(name)
            run.lose(name)
        Records(database).save(run)
    return f"Dropped {', '.join(lost)}. The other {len(run.sites)} sites go on.{restart}"


def _check_allowed(run: Run, count: int) -> None:
    terms, cure = run.study.terms, "Wait for it, or end the study with `fedss cancel`."
    if run.results.rounds and not terms.allows_drops:
        cause = (
            "The sites agreed to this study under fedss 0.1.0, whose terms allow no drop"
            if terms.budget
            else "Without noise, the totals before and after would give away the lost site's sums"
        )
        raise InputError(f"{cause}, so the site cannot be dropped. {cure}")
    if (left := len(run.sites) - count) < terms.fewest_sites:
        raise InputError(
            f"That would leave {left} of the sites, and the study needs {terms.fewest_sites}. "
            f"{cure}"
        )


def _restart(run: Run, anyway: bool) -> str:
    """What becomes of the unfinished question, if there is one."""
    if not run.is_asking:
        return ""
    current = run.state.waiting[0]
    kept, rounds = run.share_for(current) / current.allowed_share, run.rounds_for_next()
    left = f'"{current.question.name}" starts again with {percent(kept)} of its budget'
    if rounds < current.allowed_rounds:
        left += f", and {rounds} of its {current.allowed_rounds} rounds"
    if min(kept, rounds / current.allowed_rounds) < TOO_LITTLE and not anyway:
        raise InputError(
            f"Nothing was dropped, since little is left: after a drop, {left}. Its answer may be "
            "of no use. Wait for the site, or give --anyway."
        )
    return f" {left}."
