"""What the modules' `fit` commands share: where the rows come from, and where results go."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click

from fedss.progress import printable, say

Command = TypeVar("Command", bound=Callable[..., Any])


def fit_options(command: Command) -> Command:
    """Add the shared options. The command takes them as `**shared`, and passes them to run_fit."""
    for option in [
        click.option("--out", metavar="MODEL", help="Write the model to this file."),
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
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
    as_json: bool,
    out: str | None,
    scheduler: str | None = None,
) -> None:
    from fedss.models import adapter, save_model

    if not data:
        raise click.UsageError("Give the rows with --data FILE.")
    cluster = {} if scheduler is None else {"scheduler": scheduler}  # only distributions has one
    fitted = adapter(kind).fit(options, {"data": data, **(side_tables or {})}, say, **cluster)
    if out:
        save_model(fitted.model, out)
    click.echo(json.dumps(fitted.summary, indent=2) if as_json else printable(fitted.text))
