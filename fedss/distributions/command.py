"""`fedss distributions fit`, as a function."""

from collections.abc import Sequence
from typing import Any

from fedss.distributions.settings import check_schedule
from fedss.files import PathLike
from fedss.fitting import fit_here
from fedss.models import Fitted
from fedss.options import options_message
from fedss.v1.distributions_pb2 import DistributionsOptions


def fit(
    data: Any,
    bag: str,
    outcome: str,
    *,
    columns: Sequence[str] | None = None,
    parts: int | None = None,
    scheduler: Any = None,
    outer: str | None = None,
    inner_gamma: float | None = None,
    outer_gamma: float | None = None,
    lambda1: float | None = None,
    lambda2: float | None = None,
    laplacian: bool = False,
    operator: Any = None,
    unlabeled: Any = None,
    schedule: tuple[float, float] | None = None,
    embedding: str | None = None,
    landmarks: int | None = None,
    standardize: bool = True,
    map: PathLike | None = None,
    out: PathLike | None = None,
) -> Fitted:
    """Predict one number from a bag of points. What is left as None is chosen.

    data: a path or a data frame with a row for each point, or a list of them to stack.
    bag: the column that names the bags.
    outcome: the column with each bag's label.
    columns: the points' columns. By default, all others but identifiers.
    parts: how many fits to average. By default, one for each 2,000 bags.
    scheduler: a Dask scheduler's address or a client, whose workers then read `data`.
    outer: "gaussian" or "linear", the kernel between embeddings.
    inner_gamma, outer_gamma: γ in exp(−γ·distance²), between points and between embeddings.
    lambda1, lambda2: the weights of ‖f‖² and of ‖Vf‖².
    laplacian: whether V is that of the graph of nearest bags.
    operator: your own V, as a table with the columns row, bag and weight.
    unlabeled: tables of more bags, for V alone.
    schedule: (r, beta), to take the penalties and the parts from the theory.
    embedding: "auto", "exact", "nystrom", or "means" for the bags' means alone.
    landmarks: how many points span Nyström's embeddings. By default, 512.
    standardize: whether columns are first scaled to a standard deviation of 1.
    map: a map file, with the names, codes and units of `data`.
    out: where to write the model.
    """
    check_schedule(schedule)
    options = options_message(
        DistributionsOptions,
        schedule=schedule and dict(zip(["r", "beta"], schedule, strict=True)),
        bag=bag,
        outcome=outcome,
        columns=columns,
        parts=parts,
        outer=outer,
        inner_gamma=inner_gamma,
        outer_gamma=outer_gamma,
        lambda1=lambda1,
        lambda2=lambda2,
        laplacian=laplacian,
        embedding=embedding,
        landmarks=landmarks,
        standardize=standardize,
    )
    tables = {"data": data, "unlabeled": unlabeled, "operator": operator}
    return fit_here("distributions", options, tables, map, out, scheduler=scheduler)
