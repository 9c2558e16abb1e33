"""A site's commands."""

import json
from typing import Any

import click

from fedss.progress import printable, say

_data = click.option(
    "--data",
    required=True,
    multiple=True,
    metavar="FILE",
    help="This site's private rows. Repeat to stack.",
)
_invite = click.option(
    "--invite", metavar="FILE", help="[default: FEDSS_INVITE, or the one *.invite in this folder]"
)
_map = click.option("--map", metavar="FILE", help="This site's own names, codes and units.")
_json = click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")


@click.command()
@_data
@_invite
@_map
@click.option(
    "--wait", type=float, metavar="SECONDS", help="Exit 75 after this long with nothing to answer."
)
@click.option("--allow-no-noise", is_flag=True, help="Agree to a study that adds no noise.")
@click.option(
    "--allow-epsilon", type=float, metavar="E", help="Agree to a study whose worst case is up to E."
)
@click.option("--join-only", is_flag=True, help="Join, and print the cohort's fingerprint.")
@click.option("--roster", metavar="FINGERPRINT", help="Answer only the cohort that has this one.")
@click.option("--out", metavar="MODEL", help="Copy the model here.")
def contribute(**options: Any) -> None:
    """Show the study's terms, answer every round with masked, noised sums, and keep the model.

    No row leaves this machine. It stays until the study is done or closed. Stop it at any time:
    the same command resumes.

    \b
    Example:
      fedss contribute --data private.csv --invite north.invite
    """
    from fedss_client.site import contributing

    result = contributing.contribute(**options)
    click.echo(result)
    if isinstance(result, str):
        say("If every other site reads out this same fingerprint, run again with --roster and it.")


@click.command()
@_data
@_invite
@_map
@_json
def check(data: tuple[str, ...], invite: str | None, map: str | None, as_json: bool) -> None:
    """Read a file as `contribute` would, and show each column beside what the study expects.

    It shows the study's terms, the derived columns, and how many rows each criterion removes.
    It works offline, and sends nothing.

    \b
    Example:
      fedss check --data private.csv --invite north.invite
    """
    from fedss_client.home import find_invite
    from fedss_client.site.checking import read_through
    from fedss_client.site.wording import terms_text

    found = find_invite(invite)
    if not as_json:
        say(terms_text(found.study, found.name) + "\n")
    read = read_through(data, found, map)
    click.echo(json.dumps(read.as_json(), indent=2) if as_json else printable(read.as_text()))


@click.command()
@_json
@click.option("--set-ceiling", type=float, metavar="E", help="The most ε over all studies.")
@click.option("--withdraw", metavar="STUDY", help="Leave this study for good; delete its snapshot.")
def ledger(as_json: bool, set_ceiling: float | None, withdraw: str | None) -> None:
    """Show each study with its terms, its charge and every message sent.

    \b
    Example:
      fedss ledger --set-ceiling 4
    """
    from fedss_client.site import statement

    found = statement.ledger(set_ceiling=set_ceiling, withdraw=withdraw)
    if any(one["study"] == withdraw and one["state"] == "withdrawn" for one in found["studies"]):
        say("Withdrawn. Tell the coordinator: the study waits for this site until it is dropped.")
    click.echo(json.dumps(found, indent=2) if as_json else printable(statement.as_text(found)))
