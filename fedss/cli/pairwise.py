"""`fedss pairwise`."""

from typing import Any

import click

from fedss.cli.fitting import fit_options, run_fit

KERNEL = click.Choice(["rbf", "linear", "laplacian", "polynomial"])
ROLES = ("left_features", "left_similarity", "right_features", "right_similarity")


@click.group()
def pairwise() -> None:
    """Predict a value for a pair, such as a drug and a target, or rank from comparisons.

    \b
    Example:
      fedss pairwise fit --data pairs.csv --left-features drugs.csv \\
          --right-similarity targets.csv --out affinity.fedss
      fedss predict affinity.fedss --data new-pairs.csv
      fedss pairwise rank affinity.fedss --left imatinib
    """


@pairwise.command()
@fit_options
@click.option("--matrix", is_flag=True, help="The table has left ids down, right ids across.")
@click.option("--left", metavar="COLUMN", help="The left ids. [default: by name, or first]")
@click.option("--right", metavar="COLUMN", help="The right ids. [default: by name, or second]")
@click.option("--outcome", metavar="COLUMN", help="The labels. [default: the other column]")
@click.option("--wins", is_flag=True, help="No labels: in each row, left beat right.")
@click.option("--left-features", metavar="FILE", help="An id, then numbers or levels.")
@click.option("--left-similarity", metavar="FILE", help="Or a matrix, with ids down and across.")
@click.option("--right-features", metavar="FILE", help="The same for the right side.")
@click.option("--right-similarity", metavar="FILE", help="A side with no table is its ids.")
@click.option(
    "--case",
    type=click.Choice(["pair", "left", "right", "both"]),
    help="What will be new in the pairs that you predict. [default: pair]",
)
@click.option("--penalty", type=float, help="λ. [default: least held-out error for --case]")
@click.option(
    "--method",
    type=click.Choice(["kronecker", "scores", "bilinear"]),
    help="Any function of the pair, f(left) − f(right), or leftᵀ M right. [default: kronecker]",
)
@click.option(
    "--symmetry",
    type=click.Choice(["symmetric", "skew"]),
    help="Swapping a pair keeps its value, or changes its sign.",
)
@click.option("--kernel", type=KERNEL, help="For feature tables. [default: rbf]")
@click.option("--left-kernel", type=KERNEL, help="For the left side alone.")
@click.option("--right-kernel", type=KERNEL, help="For the right side alone.")
@click.option("--gamma", type=float, help="The kernel's γ. [default: 1 / the features' spread]")
@click.option("--left-gamma", type=float, help="For the left side alone.")
@click.option("--right-gamma", type=float, help="For the right side alone.")
@click.option(
    "--effects/--no-effects",
    default=None,
    help="Row and column effects. [default: on; for two tables with --penalty, if they are needed]",
)
@click.option("--no-center", is_flag=True, help="Do not take the labels' mean off first.")
@click.option("--tolerance", type=float, help="A pair list's relative residual. [default: 1e-10]")
def fit(**given: Any) -> None:
    """Fit row and column effects and Kronecker kernel ridge regression, with held-out accuracy.

    --data holds a row for each pair (left id, right id, label), or a --matrix. A side's table,
    if any, is joined to it by id, and should also list the objects that you will predict for.

    \b
    Examples:
      fedss pairwise fit --data ratings.csv --out ratings.fedss
      fedss pairwise fit --data pairs.csv --left-features drugs.csv \\
          --right-similarity targets.csv --out affinity.fedss
      fedss pairwise fit --data affinities.csv --matrix --case left \\
          --left-similarity drugs.csv --right-similarity targets.csv
      fedss pairwise fit --data winner-loser.csv --method scores \\
          --left-features teams.csv --out teams.fedss
    """
    from fedss.v1.pairwise_pb2 import PairwiseKernel, PairwiseOptions

    tables = {role: [path] for role in ROLES if (path := given.pop(role))}
    for side in ("", "left_", "right_"):
        name, gamma = given.pop(f"{side}kernel"), given.pop(f"{side}gamma")
        given[f"{side}kernel"] = PairwiseKernel(name=name, gamma=gamma)
    fields = PairwiseOptions.DESCRIPTOR.fields_by_name
    options = PairwiseOptions(**{name: given.pop(name) for name in fields})
    run_fit("pairwise", options, tables, **given)


@pairwise.command()
@click.argument("model")
@click.option("--left", metavar="ID", help="Rank the right objects as partners of this one.")
@click.option("--right", metavar="ID", help="Rank the left objects as partners of this one.")
@click.option("--top", type=click.IntRange(1), default=10, metavar="N", help="[default: 10]")
@click.option("--lowest", is_flag=True, help="Put the lowest predictions first.")
@click.option("--exclude-known", is_flag=True, help="Leave out the pairs that had labels.")
@click.option("--out", metavar="FILE", help="Write the CSV here, not to standard output.")
def rank(model: str, out: str | None, **asked: Any) -> None:
    """Write a CSV of an object's top partners, highest prediction first.

    A model fitted with --method scores needs no object: it then ranks all items by score.

    \b
    Example:
      fedss pairwise rank affinity.fedss --left imatinib --top 5
    """
    import pyarrow as pa

    from fedss.files import check_output
    from fedss.pairwise.partners import rank
    from fedss.tables.writing import write_csv

    check_output(out, model)
    ranked = rank(model, **asked)
    write_csv(ranked.to_batches() or [pa.RecordBatch.from_pylist([], ranked.schema)], out)
