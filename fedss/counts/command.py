"""`fedss counts fit`, as a function."""

from collections.abc import Sequence
from typing import Any

from fedss.counts.groups import check_groups
from fedss.errors import InputError
from fedss.files import PathLike
from fedss.fitting import fit_here
from fedss.models import Fitted
from fedss.options import options_message
from fedss.v1.counts_pb2 import CountsOptions


def fit(
    data: Any,
    formula: str,
    *,
    family: str = "poisson",
    zero: str | None = None,
    groups: Sequence[int] | None = None,
    lowest: int | None = None,
    wave: str | None = None,
    weights: str | None = None,
    sampling_weights: str | None = None,
    frequencies: str | None = None,
    cluster: str | None = None,
    exposure: str | None = None,
    map: PathLike | None = None,
    out: PathLike | None = None,
) -> Fitted:
    """Fit a regression to grouped or exact counts, by maximum likelihood.

    data: a path or a data frame, or a list of them to stack.
    formula: the answer's column and its terms, as in "answer ~ age + sex".
    family: "poisson", "zip" or "negbin".
    zero: for "zip", the terms of logit P(structural zero). By default, the formula's.
    groups: each group's lowest count. By default, read from the answers.
    lowest: the least count that the sample could hold: 1 for users only. By default, judged.
    wave: the column that names each row's questionnaire, where their groups differ.
    weights: a column of sampling weights. Standard errors become sandwich errors.
    sampling_weights: the same, for whole numbers that would otherwise pass for frequencies.
    frequencies: a column that says how many people gave each row.
    cluster: the column that names the clusters within which answers may be dependent.
    exposure: a column of time at risk. The mean is proportional to it.
    map: a map file, with the names, codes and units of `data`.
    out: where to write the model.
    """
    if not isinstance(formula, str):
        raise InputError('Give the table first, as in fit(frame, "answer ~ age").')
    options = options_message(
        CountsOptions,
        groups=None if groups is None else check_groups(groups),
        formula=formula,
        family=family,
        zero=zero,
        lowest=lowest,
        wave=wave,
        weights=weights,
        sampling_weights=sampling_weights,
        frequencies=frequencies,
        cluster=cluster,
        exposure=exposure,
    )
    return fit_here("counts", options, {"data": data}, map, out)
