"""`fedss ask`, with a command for each kind of question."""

import json
from collections.abc import Callable
from typing import Any

import click

import fedss
from fedss.progress import printable

Command = Callable[..., None]

_by = click.option("--by", metavar="COLUMN", help="Also for each of its levels.")


@click.group()
def ask() -> None:
    """Add a question to the plan; or, once the study is served, ask one of its reserve.

    Before `serve`, this writes the question into DIR/study.toml and prints the plan. After, it
    waits for the sites and prints the answer.

    \b
    Example:
      fedss ask table study --by treatment
    """


def _kind(described: Command) -> click.Command:
    """A subcommand with the function's name, help and options, and those that all kinds take."""

    def run(folder: str, as_json: bool, **options: Any) -> None:
        found = fedss.ask(described.__name__, folder, **options)
        click.echo(json.dumps(found.as_json(), indent=2) if as_json else printable(found.text))

    command = ask.command()(described)
    command.callback = run
    command.params += [
        click.Argument(["folder"], metavar="[DIR]", default="."),
        click.Option(["--name"], metavar="NAME", help="The answer's name. [default: the kind]"),
        click.Option(["--where"], metavar="CONDITION", help="Only the rows that meet it."),
        click.Option(["--share"], type=float, metavar="SHARE", help="Of the whole budget: 0 to 1."),
        click.Option(
            ["--wait"], type=float, metavar="SECONDS", help="For a later answer, at most."
        ),
        click.Option(["--json", "as_json"], is_flag=True, help="Print it as JSON."),
    ]
    return command


@_kind
@click.option("--columns", metavar="X,Y", help="The columns to describe. [default: all]")
@_by
def table() -> None:
    """Table 1: counts, shares, means and quartiles.

    \b
    Example:
      fedss ask table study --columns age,sex,stage --by treatment
    """


@_kind
@click.option("--formula", required=True, metavar="FORMULA", help="Surv(time, event) means Cox.")
@click.option(
    "--family",
    metavar="FAMILY",
    help="linear, logistic, poisson, zip, negbin or ordinal. [default: from the outcome]",
)
@click.option("--focus", metavar="COLUMN", help="Spend the budget on this column's terms.")
def regression() -> None:
    """Coefficients, and odds, rate or hazard ratios.

    \b
    Example:
      fedss ask regression study --formula "died ~ treatment + age" --focus treatment
    """


@_kind
@click.option("--time", required=True, metavar="COLUMN", help="The follow-up time.")
@click.option(
    "--event",
    required=True,
    metavar="COLUMN",
    help='The event is 1, "yes" or "true", or else the second level.',
)
@_by
@click.option("--times", metavar="T1,T2", help="Give the curves' values at these times.")
def survival() -> None:
    """Kaplan-Meier curves, or cumulative incidence.

    \b
    Example:
      fedss ask survival study --time days --event died --by treatment --times 365,730
    """


@_kind
@click.option("--outcome", required=True, metavar="COLUMN", help="A number, or two levels.")
@click.option("--columns", metavar="X,Y", help="The predictors. [default: all others]")
def prediction() -> None:
    """A sparse kernel model that predicts an outcome.

    \b
    Example:
      fedss ask prediction study --outcome died
    """


@_kind
@click.option("--outcome", required=True, metavar="COLUMN", help="What was predicted.")
@click.option("--model", metavar="FILE", help="A model. It reaches every site: it must be public.")
@click.option("--score", metavar="COLUMN", help="Or a column of predictions, often a derived one.")
@_by
def validation() -> None:
    """The accuracy and calibration of a given model or score.

    \b
    Example:
      fedss ask validation study --outcome died --model earlier.fedss --by site
    """
