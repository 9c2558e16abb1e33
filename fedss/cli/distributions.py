"""`fedss distributions`."""

from typing import Any

import click

from fedss.cli.fitting import fit_options, run_fit

COUNT = click.IntRange(1, 10**6)


def _two_numbers(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        r, beta = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f'"{text}" is not two numbers. Give them as 0.5,1.') from None
    return {"r": r, "beta": beta}


@click.group()
def distributions() -> None:
    """Predict one number from a bag of points, such as a clinic's outcome from its patients.

    \b
    Example:
      fedss distributions fit --data patients.csv --bag clinic --outcome score --out model.fedss
      fedss predict model.fedss --data new.csv --out predicted.csv
    """


@distributions.command()
@fit_options
@click.option("--bag", required=True, metavar="COLUMN", help="The column that names the bags.")
@click.option("--outcome", required=True, metavar="COLUMN", help="One number for each bag.")
@click.option("--columns", metavar="X,Y", help="The points' columns. Default: all others.")
@click.option("--parts", type=COUNT, metavar="N", help="Average N fits. Default: 1 per 2,000 bags.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which reads --data."
)
@click.option(
    "--outer",
    type=click.Choice(["gaussian", "linear"]),
    help="The kernel between bags. Default: gaussian.",
)
@click.option("--inner-gamma", type=float, help="γ of the kernel between points. Default: chosen.")
@click.option("--outer-gamma", type=float, help="γ of the kernel between bags. Default: chosen.")
@click.option("--lambda1", type=float, help="The weight of ‖f‖². Default: chosen.")
@click.option("--lambda2", type=float, help="The weight of ‖Vf‖². Default: chosen.")
@click.option("--laplacian", is_flag=True, help="V makes near bags get near predictions.")
@click.option("--operator", metavar="FILE", help="Your own V, in columns row, bag and weight.")
@click.option("--unlabeled", multiple=True, metavar="FILE", help="More bags, for V alone.")
@click.option(
    "--schedule",
    metavar="R,BETA",
    callback=_two_numbers,
    help="Take the penalties and the parts from the theory.",
)
@click.option(
    "--embedding",
    type=click.Choice(["auto", "exact", "nystrom", "means"]),
    help="How a bag is represented. Default: auto.",
)
@click.option("--landmarks", type=COUNT, metavar="N", help="For Nyström embeddings. Default: 512.")
@click.option(
    "--standardize/--no-standardize", default=True, help="Default: scale columns to SD 1."
)
def fit(
    columns: str | None, operator: str | None, unlabeled: tuple[str, ...], **shared: Any
) -> None:
    """Fit on a table with a row per point.

    Bandwidths and penalties are chosen by leaving out one bag at a time. That error is printed
    beside that of kernel ridge regression on the bags' means, which is the model unless the
    whole distributions clearly beat it.

    \b
    Example:
      fedss distributions fit --data patients.csv --bag clinic --outcome score \\
          --columns age,weight --out model.fedss
    """
    from fedss.v1.distributions_pb2 import DistributionsOptions

    fields = DistributionsOptions.DESCRIPTOR.fields_by_name
    options = DistributionsOptions(
        columns=[name.strip() for name in (columns or "").split(",") if name.strip()],
        **{name: shared.pop(name) for name in list(shared) if name in fields},
    )
    side_tables = {"unlabeled": unlabeled, "operator": [operator] if operator else []}
    run_fit("distributions", options, side_tables, **shared)
