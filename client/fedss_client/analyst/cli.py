"""An analyst's commands: `fedss pool` and `fedss job`."""

import json
from typing import Any

import click

from fedss.cli.fitting import invite_option, print_fitted
from fedss.progress import printable

_json = click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")


@click.group()
def pool() -> None:
    """Keep rows that are not private on the aggregator, for the modules to fit on.

    \b
    Example:
      fedss pool add survey --data wave1.csv --not-private --invite unit.invite
      fedss counts fit --pool survey --invite unit.invite --formula "answer ~ age"
    """


@pool.command()
@click.argument("name")
@click.option(
    "--data", required=True, multiple=True, metavar="FILE", help="A table. May be repeated."
)
@click.option("--not-private", is_flag=True, help="Agree that these rows leave this machine.")
@click.option("--key", default="", metavar="TEXT", help="Tell equal tables apart, as by a date.")
@click.option(
    "--column", metavar="NAME", help="A name in the header, to help find it or its sheet."
)
@click.option("--map", metavar="FILE", help="--data's own names, codes and units.")
@invite_option
def add(name: str, data: tuple[str, ...], invite: str | None, **options: Any) -> None:
    """Send a table's rows to a pool, which is made if need be.

    Each file is one upload, and is added whole or not at all. Nothing is ever added twice.

    \b
    Example:
      fedss pool add survey --data wave1.csv --not-private --invite unit.invite
    """
    from fedss_client.analyst.client import check_not_private

    check_not_private(options["not_private"])
    from fedss_client.analyst.sending import upload_parts

    tables = upload_parts(data, options["key"])
    with _analyst(invite) as analyst:
        for path in tables:
            reply = analyst.add(name, path, **options)
            whole, upload = reply["pool"], reply["upload"]
            outcome = (
                f"Added {upload['rows']:,} rows from {path}, as upload {upload['number']}."
                if reply["added"]
                else f"Added nothing: the rows of {path} are there already, as upload "
                f"{upload['number']} by {upload['analyst']}."
            )
            click.echo(printable(f'{outcome} Pool "{whole["name"]}" has {whole["rows"]:,} rows.'))


@pool.command("list")
@invite_option
@_json
def list_pools(invite: str | None, as_json: bool) -> None:
    """Show each pool with its columns and its uploads.

    \b
    Example:
      fedss pool list --invite unit.invite
    """
    from fedss.tables.spelling import listed

    with _analyst(invite) as analyst:
        pools = analyst.pools()
    lines = []
    for one in pools:
        lines.append(f"{one['name']}: {one['rows']:,} rows of {listed(one['columns'], 12)}")
        lines += [
            "  upload {number}  {added_at}  {rows:,} rows  by {analyst}  {label}  {key}".format(
                **upload
            ).rstrip()
            for upload in one["uploads"]
        ]
    _print(pools, as_json, lines or ["There are no pools. `fedss pool add` makes one."])


@pool.command("remove")
@click.argument("name")
@click.option(
    "--upload",
    type=click.IntRange(0, 2**32 - 1),
    metavar="NUMBER",
    help="Delete this upload alone.",
)
@invite_option
def remove_pool(name: str, upload: int | None, invite: str | None) -> None:
    """Delete a pool whose rows are all yours, or one upload of yours.

    \b
    Example:
      fedss pool remove survey --upload 2 --invite unit.invite
    """
    with _analyst(invite) as analyst:
        click.echo(printable(f'Removed {analyst.remove(name, upload):,} rows of pool "{name}".'))


@click.group()
def job() -> None:
    """List, resume, cancel and delete your fits on the aggregator.

    \b
    Example:
      fedss job list --invite unit.invite
    """


@job.command("list")
@invite_option
@_json
def list_jobs(invite: str | None, as_json: bool) -> None:
    """Show your jobs, newest first.

    \b
    Example:
      fedss job list --invite unit.invite
    """
    with _analyst(invite) as analyst:
        jobs = analyst.jobs()
    lines = [
        f"{one['id']}  {one['created_at']}  {one['state']:9}  {one['module']} on "
        f"{', '.join(one['pools'])}  {' '.join(one['error'].split())}".rstrip()
        for one in jobs
    ]
    _print(jobs, as_json, lines or ["You have no jobs. A module's `fit --pool` starts one."])


@job.command()
@click.argument("id")
@click.option("--out", metavar="MODEL", help="Write the model to this file.")
@invite_option
@_json
def resume(id: str, out: str | None, invite: str | None, as_json: bool) -> None:
    """Wait for a job if need be, and print its result as `fit` does.

    \b
    Example:
      fedss job resume 3f9c2a71b0de --out survey.fedss --invite unit.invite
    """
    with _analyst(invite) as analyst:
        print_fitted(analyst.result(id, out=out), as_json)


@job.command()
@click.argument("id")
@invite_option
def cancel(id: str, invite: str | None) -> None:
    """Stop a job. One that has ended stays as it is.

    \b
    Example:
      fedss job cancel 3f9c2a71b0de --invite unit.invite
    """
    with _analyst(invite) as analyst:
        click.echo(printable(f"Job {id}: {analyst.cancel(id)['state']}."))


@job.command("remove")
@click.argument("id")
@invite_option
def remove_job(id: str, invite: str | None) -> None:
    """Delete a job and its model from the aggregator.

    \b
    Example:
      fedss job remove 3f9c2a71b0de --invite unit.invite
    """
    with _analyst(invite) as analyst:
        analyst.remove_job(id)
    click.echo(printable(f"Removed job {id}."))


def _analyst(invite: str | None) -> Any:
    from fedss_client.analyst.client import Analyst

    return Analyst(invite)


def _print(found: Any, as_json: bool, lines: list[str]) -> None:
    click.echo(json.dumps(found, indent=2) if as_json else printable("\n".join(lines)))
