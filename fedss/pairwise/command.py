"""`fedss pairwise fit` and `fedss pairwise rank`, as functions."""

from typing import Any

from fedss.files import PathLike
from fedss.fitting import fit_here
from fedss.models import AnyModel, Fitted
from fedss.options import options_message
from fedss.pairwise import partners
from fedss.results import Row, Tabular
from fedss.text import aligned
from fedss.v1.pairwise_pb2 import PairwiseOptions


def fit(
    data: Any,
    *,
    left: str | None = None,
    right: str | None = None,
    outcome: str | None = None,
    matrix: bool = False,
    wins: bool = False,
    left_features: Any = None,
    left_similarity: Any = None,
    right_features: Any = None,
    right_similarity: Any = None,
    case: str = "pair",
    penalty: float | None = None,
    method: str | None = None,
    symmetry: str | None = None,
    kernel: str | None = None,
    left_kernel: str | None = None,
    right_kernel: str | None = None,
    gamma: float | None = None,
    left_gamma: float | None = None,
    right_gamma: float | None = None,
    effects: bool | None = None,
    no_center: bool = False,
    tolerance: float | None = None,
    map: PathLike | None = None,
    out: PathLike | None = None,
) -> Fitted:
    """Fit a value for each pair of objects, with its held-out accuracy.

    data: a path or a data frame with a row for each pair, or a list of them to stack.
    left, right, outcome: its columns of ids and of labels. By default, found by name or order.
    matrix: whether `data` instead has left ids down and right ids across.
    wins: whether each row says only that left beat right. So it is in a table of two columns.
    left_features, right_features: a table with an id and features for each object of that side.
    left_similarity, right_similarity: or a table of similarities, with ids down and across.
        A side with neither is its ids.
    case: what will be new in the pairs to predict: "pair", "left", "right" or "both".
    penalty: λ. By default, that of least held-out error for `case`.
    method: "kronecker", "scores" for f(left) − f(right), or "bilinear" for leftᵀ M right.
    symmetry: "symmetric" or "skew": swapping a pair keeps its value, or changes its sign.
    kernel, left_kernel, right_kernel: "rbf", "linear", "laplacian" or "polynomial", on features.
    gamma, left_gamma, right_gamma: the kernel's γ. By default, one over the features' spread.
    effects: whether to fit row and column effects. By default they are, but with a table for each
        side not under `no_center`, and under a `penalty` only if the kernel alone loses to them.
    no_center: do not take the labels' mean off first.
    tolerance: the relative residual to which a list of pairs is solved.
    map: a map file, with the names, codes and units of `data`.
    out: where to write the model.
    """
    options = options_message(
        PairwiseOptions,
        kernel={"name": kernel, "gamma": gamma},
        left_kernel={"name": left_kernel, "gamma": left_gamma},
        right_kernel={"name": right_kernel, "gamma": right_gamma},
        left=left,
        right=right,
        outcome=outcome,
        matrix=matrix,
        wins=wins,
        effects=effects,
        case=case,
        penalty=penalty,
        method=method,
        symmetry=symmetry,
        no_center=no_center,
        tolerance=tolerance,
    )
    tables = {
        "data": data,
        "left_features": left_features,
        "left_similarity": left_similarity,
        "right_features": right_features,
        "right_similarity": right_similarity,
    }
    return fit_here("pairwise", options, tables, map, out)


class Ranking(Tabular):
    def __init__(self, rows: list[Row], names: list[str]) -> None:
        self._rows, self._names = rows, names
        cells = [
            [str(rank), name, f"{value:.6g}"] for rank, name, value in (r.values() for r in rows)
        ]
        self.text = "\n".join(["Top-ranked objects", *aligned([names, *cells], "><>")])

    @property
    def rows(self) -> list[Row]:
        return self._rows

    def to_frame(self) -> Any:
        return super().to_frame().reindex(columns=self._names)  # also where there is no row


def rank(
    model: AnyModel,
    left: Any = None,
    right: Any = None,
    *,
    top: int = 10,
    lowest: bool = False,
    exclude_known: bool = False,
) -> Ranking:
    """An object's top partners. With no object, a model of scores ranks all of its items.

    model: the result of `fit`, its model or its file.
    left, right: the id of one object. Those of the other side are ranked.
    top: how many to give.
    lowest: put the lowest predictions first.
    exclude_known: leave out the pairs that had labels.
    """
    table = partners.rank(model, left, right, top, lowest, exclude_known)
    return Ranking(table.to_pylist(), table.column_names)
