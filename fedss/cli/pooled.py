"""`fedss pooled`."""

from typing import Any

import click

from fedss.cli.fitting import fit_options, run_fit


def _names(_: click.Context, __: click.Parameter, text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",")]


@click.group()
def pooled() -> None:
    """See what pooling the rows would give, to compare a study with.

    \b
    Example:
      fedss pooled fit --data north.csv --data south.csv --outcome pressure
    """


@pooled.command()
@fit_options
@click.option("--outcome", required=True, metavar="NAME", help="The column to predict.")
@click.option("--columns", metavar="X,Y", callback=_names, help="Default: all but identifiers.")
@click.option("--levels", metavar="NO,YES", callback=_names, help="The outcome's two levels.")
@click.option("--person", metavar="COLUMN", help="Hold out each person's rows together.")
@click.option("--method", type=click.Choice(["ridge", "l1", "linear"]), help="Default: ridge.")
@click.option("--public", metavar="FILE", help="Unlabeled rows, for linear's covariance.")
@click.option("--penalty", type=float, help="λ for ridge, γ for l1. Default: chosen.")
@click.option("--bandwidth", type=float, help="In standard deviations. Default: chosen.")
@click.option(
    "--landmarks",
    type=click.IntRange(1, 5000),
    metavar="N",
    help="Exact up to N distinct rows, then N landmarks. Default: 2,000, then 1,000.",
)
@click.option("--no-intercept", is_flag=True, help="Do not take out the means first.")
def fit(public: str | None, **shared: Any) -> None:
    """Fit a baseline on rows that are not private, and print its cross-validated score.

    ridge is kernel ridge regression, l1 is sparse in the rows' empirical features, and linear is
    the summary-statistic estimator (least squares, without --public).

    \b
    Example:
      fedss pooled fit --data a.csv --data b.csv --outcome died --levels no,yes --out pooled.fedss
      fedss predict pooled.fedss --data new.csv --out predicted.csv
    """
    from fedss.v1.pooled_pb2 import PooledOptions

    own = {name: shared.pop(name) for name in PooledOptions.DESCRIPTOR.fields_by_name}
    run_fit("pooled", PooledOptions(**own), {"public": [public] if public else []}, **shared)
