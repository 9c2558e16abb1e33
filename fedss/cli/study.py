"""`fedss init`, `fedss simulate` and `fedss demo`."""

from typing import Any

import click

from fedss.progress import say


def _range(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise click.BadParameter(f'"{text}" is not LO:HI, such as 0:100.') from None
    return low, high


@click.command()
@click.argument("folder", metavar="[DIR]", default=".")
@click.option("--dictionary", metavar="FILE", help="A table of the columns' ranges and levels.")
@click.option(
    "--public",
    multiple=True,
    metavar="FILE",
    help="Rows that anyone may see. Give either, or both.",
)
@click.option("--map", metavar="FILE", help="The public file's own names, codes and units.")
@click.option("--sites", required=True, metavar="A,B,C", help="The sites' names.")
@click.option("--columns", metavar="X,Y", help="Keep these alone. [default: all but identifiers]")
@click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help="The cohort's rows meet it. May be repeated.",
)
@click.option(
    "--derive", multiple=True, metavar='"NAME = EXPRESSION"', help="A new column. May be repeated."
)
@click.option("--person", metavar="COLUMN", help="Rows that share its value are one person.")
@click.option("--weights", metavar="COLUMN", help="Sampling weights, with a declared range.")
@click.option("--by-site", is_flag=True, help="Add the column site: its aggregates can be learnt.")
@click.option("--reserve", type=float, metavar="SHARE", help="Keep this much for later questions.")
@click.option("--outcome", metavar="NAME", help="Plan one prediction of this column.")
@click.option("--range", metavar="LO:HI", callback=_range, help="That outcome's range.")
@click.option("--levels", metavar="NO,YES", help="Or its two levels.")
@click.option("--address", metavar="HOST:PORT", help="Where sites reach you. [default: loopback]")
@click.option("--epsilon", type=float, metavar="E", help="The privacy budget. [default: 1]")
@click.option("--no-noise", is_flag=True, help="Masks alone, for sites that trust you fully.")
@click.option("--rounds", type=int, metavar="N", help="The most rounds that the study may take.")
@click.option(
    "--expected-rows",
    type=click.IntRange(min=1),
    metavar="N",
    help="People at all sites together: say how much the noise will matter.",
)
@click.option("--title", metavar="TEXT", help="The study's name, for the sites and the report.")
def init(folder: str, **options: Any) -> None:
    """Write a commented DIR/study.toml.

    \b
    Example:
      fedss init study --dictionary columns.csv --sites north,south,west \\
          --where "age >= 18" --derive "stay = days(admitted, left)"
    """
    import shlex

    from fedss import creation

    options["public"] = options["public"] or None
    given = {name: value for name, value in options.items() if value is not None}
    click.echo(creation.init(folder, **given))
    place = shlex.quote(folder)
    first = "" if options["outcome"] else f", add questions such as `fedss ask table {place}`"
    say(f"Look it over{first}, then run: fedss serve {place}")


@click.command()
@click.argument("folder", metavar="[DIR]", default=".")
@click.option("--data", required=True, multiple=True, metavar="FILE", help="One for each site.")
@click.option("--map", metavar="FILE", help="The files' own names, codes and units.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Repeat the same noise.")
@click.option("--out", metavar="MODEL", help="Write the model here.")
def simulate(folder: str, **options: Any) -> None:
    """Run the plan in DIR in one process, on open data, and print the model's path.

    That is DIR/model.fedss, or DIR/simulated.fedss once the real study has begun.

    \b
    Example:
      fedss simulate study --data north.csv --data south.csv --data west.csv
    """
    from fedss import prediction, simulation

    path = simulation.simulate(folder, **options)
    say(prediction.show(path))
    click.echo(path)


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
def demo(folder: str | None) -> None:
    """Run an aggregator and three sites as real processes, on a synthetic trial.

    The files stay in DIR, or in a new temporary folder. Your own FEDSS_HOME is not touched.

    \b
    Example:
      fedss demo my-demo
    """
    from fedss import demonstration

    demonstration.demo(folder)
