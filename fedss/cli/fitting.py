"""What the modules' `fit` commands share: where the rows come from, and where results go."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

import fedss
from fedss.progress import printable

if TYPE_CHECKING:
    from fedss.models import Fitted

Command = TypeVar("Command", bound=Callable[..., Any])

_INVITE = "An analyst's invite. Default: FEDSS_INVITE, or the one *.invite in this folder."
_POOL = "Fit on the aggregator, on this pool. Options for other tables then name pools too."

invite_option = click.option("--invite", metavar="FILE", help=_INVITE)


def fit_options(command: Command) -> Command:
    """Add the shared options. The command takes them as `**shared`, and passes them to run_fit."""
    for option in [
        click.option("--out", metavar="MODEL", help="Write the model to this file."),
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
        click.option("--invite", metavar="FILE", help=_INVITE),
        click.option("--pool", "pools", multiple=True, metavar="NAME", help=_POOL),
        click.option("--map", "file_map", metavar="FILE", help="The rows' own names and codes."),
        click.option("--data", multiple=True, metavar="FILE", help="A table. Repeat to stack."),
    ]:
        command = option(command)
    return command


def run_fit(
    kind: str,
    options: Any,
    side_tables: Mapping[str, Sequence[str]] | None = None,
    *,
    data: Sequence[str],
    file_map: str | None,
    pools: Sequence[str],
    invite: str | None,
    as_json: bool,
    out: str | None,
    scheduler: str | None = None,
) -> None:
    _check_place(data, pools, invite, scheduler)
    if pools:
        from fedss.files import check_output

        check_output(out, invite, file_map)
        with fedss.Analyst(invite) as analyst:
            fitted = analyst.fit(
                kind, pools, side_tables=side_tables, options=options, map=file_map, out=out
            )
    else:
        from fedss.fitting import fit_here

        cluster = {} if scheduler is None else {"scheduler": scheduler}  # distributions has one
        tables = {"data": data, **(side_tables or {})}
        fitted = fit_here(kind, options, tables, file_map, out, **cluster)
    print_fitted(fitted, as_json)


def print_fitted(fitted: "Fitted", as_json: bool) -> None:
    click.echo(json.dumps(fitted.summary, indent=2) if as_json else printable(fitted.text))


def _check_place(
    data: Sequence[str],
    pools: Sequence[str],
    invite: str | None,
    scheduler: str | None,
) -> None:
    if bool(data) == bool(pools):
        raise click.UsageError("Give the rows with either --data FILE or --pool NAME.")
    if data and invite:
        raise click.UsageError(
            "--invite goes with --pool. To fit these rows here, leave it out; "
            "to fit them on the aggregator, send them with `fedss pool add` first."
        )
    if pools and scheduler:
        raise click.UsageError("A pool's cluster is the aggregator's own. Leave out --scheduler.")
