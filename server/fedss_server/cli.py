"""The coordinator's commands."""

import json
from typing import Any

import click

from fedss.progress import printable, say

_folder = click.argument("folder", metavar="[DIR]", default=".")


@click.command()
@_folder
@click.option("--exit-when-done", is_flag=True, help="Exit once every site has the model.")
@click.option(
    "--linger",
    type=float,
    default=3600,
    metavar="SECONDS",
    help="After a cancel, wait this long for sites that have not heard. Default: 3600.",
)
@click.option("--address", metavar="HOST:PORT", help="Advertise this, not study.toml's address.")
@click.option("--bind", metavar="HOST:PORT", help="Listen here, if that is not the address.")
@click.option(
    "--renew-certificate", is_flag=True, help="Replace one made by 0.1.0, and rewrite the invites."
)
@click.option("--modules-only", is_flag=True, help="Serve pools and modules, with no study.")
@click.option("--job-seconds", type=float, default=3600, help="Each job's time. Default: 3600.")
@click.option("--job-megabytes", type=float, default=4000, help="Each job's memory. Default: 4000.")
@click.option("--scheduler", metavar="ADDRESS", help="Run distributions jobs on this Dask cluster.")
def serve(folder: str, **options: Any) -> None:
    """Run the aggregator. Stop it at any time: the same command resumes.

    The first run freezes the study and writes DIR/invites/SITE.invite. After each answer it
    writes DIR/model.fedss, DIR/report.html and DIR/answers/NAME.csv.

    \b
    Example:
      fedss serve study --exit-when-done
    """
    from fedss_server import serving

    try:
        if model := serving.serve(folder, **options):
            click.echo(model)
    except KeyboardInterrupt:
        if options["exit_when_done"]:
            raise
        say("Stopped. The same command resumes.")


@click.command()
@_folder
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def status(folder: str, as_json: bool) -> None:
    """Show who has joined, which round is open, who is awaited and since when.

    \b
    Example:
      fedss status study
    """
    from fedss_server.studies import coordination
    from fedss_server.studies import status as standing

    found = coordination.status(folder)
    click.echo(
        json.dumps(found, indent=2) if as_json else printable(standing.as_text(found, folder))
    )


@click.command()
@_folder
@click.option("--site", metavar="NAME", help="Replace this site's unused invite.")
@click.option("--analyst", metavar="NAME", help="Invite an analyst, who can use pools and modules.")
def invite(folder: str, site: str | None, analyst: str | None) -> None:
    """Write DIR/invites/NAME.invite. Any earlier invite of that name stops working.

    \b
    Example:
      fedss invite study --site north
    """
    from fedss_server.studies import coordination

    click.echo(coordination.invite(folder, site=site, analyst=analyst))


@click.command()
@_folder
@click.option("--analyst", required=True, metavar="NAME", help="Whose access to end.")
def revoke(folder: str, analyst: str) -> None:
    """End an analyst's access at once.

    \b
    Example:
      fedss revoke study --analyst survey-unit
    """
    from fedss_server.studies import coordination

    coordination.revoke(folder, analyst=analyst)
    say(f"{analyst} is revoked.")


@click.command()
@_folder
@click.option(
    "--without",
    required=True,
    multiple=True,
    metavar="SITE",
    help="A site to leave out. May be repeated.",
)
def start(folder: str, without: tuple[str, ...]) -> None:
    """Leave out sites that have not joined.

    \b
    Example:
      fedss start study --without east
    """
    from fedss_server.studies import coordination

    coordination.start(folder, without=_names(without))
    say("The rounds start as soon as all other sites have joined.")


@click.command()
@_folder
@click.option(
    "--site", required=True, multiple=True, metavar="NAME", help="The lost site. May be repeated."
)
@click.option("--anyway", is_flag=True, help="Even if little of the budget is left.")
def drop(folder: str, site: tuple[str, ...], anyway: bool) -> None:
    """Go on without a site that has joined and is lost. This cannot be undone.

    Finished answers stay. The unfinished question starts again on the other sites, with the
    budget that is left.

    \b
    Example:
      fedss drop study --site east
    """
    from fedss_server.studies import dropping

    say(dropping.drop(folder, site=_names(site), anyway=anyway))


@click.command()
@_folder
def close(folder: str) -> None:
    """End a study that has a reserve, once its questions are answered. This cannot be undone.

    \b
    Example:
      fedss close study
    """
    from fedss_server.studies import asking, coordination

    waiting = asking.close(folder)
    say(f"Closed. It ends once these are answered: {', '.join(waiting)}." if waiting else "Closed.")
    if waiting or coordination.status(folder)["awaited"]:
        say("Keep `fedss serve` running until the sites have heard of the end.")


@click.command()
@_folder
@click.option("--reason", default="", metavar="TEXT", help="What to tell the sites.")
def cancel(folder: str, reason: str) -> None:
    """End the study at once. Finished answers stay in DIR. This cannot be undone.

    \b
    Example:
      fedss cancel study --reason "The outcome's range was wrong."
    """
    from fedss_server.studies import coordination

    coordination.cancel(folder, reason=reason)
    say("Cancelled. Keep `fedss serve` running until the sites have learnt of it.")
    sites = coordination.status(folder)["sites"]
    if absent := [site["name"] for site in sites if not site["joined_at"]]:
        say(f"These have not joined, and may never hear of it. Tell them: {', '.join(absent)}.")


def _names(given: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",")]
