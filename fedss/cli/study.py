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
@click.option("--public", metavar="FILE", help="Unlabeled rows that anyone may see.")
@click.option("--dictionary", metavar="FILE", help="Or a table of columns with ranges or levels.")
@click.option("--outcome", required=True, metavar="NAME", help="The column to predict.")
@click.option("--range", metavar="LO:HI", callback=_range, help="A numeric outcome's range.")
@click.option("--levels", metavar="NO,YES", help="Or its two levels.")
@click.option("--sites", required=True, metavar="A,B,C", help="Three or more sites' names.")
@click.option("--columns", metavar="X,Y", help="The predictors. [default: all but identifiers]")
@click.option("--person", metavar="COLUMN", help="Rows that share its value are one person.")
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
      fedss init study --public public.csv --outcome died --levels no,yes \\
          --sites north,south,west --address study.example.org:7433
    """
    import shlex

    from fedss.study import creation

    given = {name: value for name, value in options.items() if value is not None}
    click.echo(creation.init(folder, **given))
    say(f"Look it over, then run: fedss serve {shlex.quote(folder)}")


@click.command()
@click.argument("folder", metavar="[DIR]", default=".")
@click.option("--data", required=True, multiple=True, metavar="FILE", help="One for each site.")
@click.option("--map", metavar="FILE", help="The files' own names, codes and units.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Repeat the same noise.")
@click.option("--out", metavar="MODEL", help="Write the model here.")
def simulate(folder: str, **options: Any) -> None:
    """Run the study in DIR in one process, on open data, and print the model's path.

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
    """Run an aggregator and three sites as real processes, on a synthetic hospital table.

    The files stay in DIR, or in a new temporary folder. Your own FEDSS_HOME is not touched.

    \b
    Example:
      fedss demo my-demo
    """
    from fedss import demonstration

    demonstration.demo(folder)
