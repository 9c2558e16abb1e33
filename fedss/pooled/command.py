"""`fedss pooled fit`, as a function."""

from collections.abc import Sequence
from typing import Any

from fedss.files import PathLike
from fedss.fitting import fit_here
from fedss.models import Fitted
from fedss.options import options_message
from fedss.v1.pooled_pb2 import PooledOptions


def fit(
    data: Any,
    outcome: str,
    *,
    columns: Sequence[str] | None = None,
    levels: Sequence[str | int] | None = None,
    person: str | None = None,
    method: str = "ridge",
    public: Any = None,
    penalty: float | None = None,
    bandwidth: float | None = None,
    landmarks: int | None = None,
    no_intercept: bool = False,
    map: PathLike | None = None,
    out: PathLike | None = None,
) -> Fitted:
    """Fit a baseline on rows that are not private, with its cross-validated score.

    data: a path or a data frame, or a list of them to stack.
    outcome: the column to predict.
    columns: the predictors. By default, all that every table has, but for identifiers.
    levels: the outcome's two levels. A prediction is the probability of the second.
    person: a column; rows that share its value are held out together.
    method: "ridge", "l1" or "linear".
    public: a table of unlabeled rows, for the covariance of "linear".
    penalty: λ for "ridge", γ for "l1". By default, cross-validated.
    bandwidth: the kernel's, in standard deviations. By default, cross-validated.
    landmarks: exact up to this many distinct rows, and this many Nyström landmarks past that.
    no_intercept: do not take out the means first.
    map: a map file, with the names, codes and units of `data`.
    out: where to write the model.
    """
    options = options_message(
        PooledOptions,
        outcome=outcome,
        columns=columns,
        levels=[str(level) for level in levels] if isinstance(levels, list | tuple) else levels,
        person=person,
        method=method,
        penalty=penalty,
        bandwidth=bandwidth,
        landmarks=landmarks,
        no_intercept=no_intercept,
    )
    return fit_here("pooled", options, {"data": data, "public": public}, map, out)
