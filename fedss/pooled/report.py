"""A fitted baseline, for --json and for people."""

import textwrap
from typing import Any

from fedss.pooled.rows import FOLDS
from fedss.pooled.training import Function
from fedss.tables.schema import Column
from fedss.tables.spelling import quoted
from fedss.text import aligned
from fedss.v1.pooled_pb2 import PooledReport

SETTINGS: tuple[Any, ...] = ("penalty", "bandwidth", "landmarks")
TITLES = {"ridge": "Kernel ridge regression", "l1": "ℓ1 empirical-feature regression"}
SCORES = {"r2": "R²", "rmse": "RMSE", "auc": "AUC", "brier": "Brier score"}


def summary(function: Function, outcome: Column, told: PooledReport) -> dict[str, Any]:
    columns, coefficients = function.encoding.columns, None
    if function.kernel.name == "linear":
        names = [n for c in columns for n in [f"{c.name}={v}" for v in c.levels] or [c.name]]
        terms = zip(names, function.centres[0].tolist(), function.encoding.weight, strict=True)
        coefficients = {name: value for name, value, is_used in terms if is_used}
    return {
        "method": told.method,
        "outcome": outcome.name,
        "levels": list(outcome.levels),
        "columns": [column.name for column in columns],
        "rows": told.rows,
        "exact": not told.HasField("landmarks"),
        **{n: getattr(told, n) if told.HasField(n) else None for n in SETTINGS},
        "public_rows": told.public_rows or None,
        "intercept": function.intercept,
        "coefficients": coefficients,
        "cross_validated": {score.name: score.value for score in told.scores},
        "scored_rows": told.scored_rows,
        "notes": list(told.notes),
    }


def text(fit: dict[str, Any]) -> str:
    target = quoted(fit["outcome"]) + (f" = {quoted(fit['levels'][1])}" if fit["levels"] else "")
    title = TITLES.get(fit["method"], "Linear regression")
    scores = ", ".join(f"{SCORES.get(n, n)} {v:.4g}" for n, v in fit["cross_validated"].items())
    some = f" on {fit['scored_rows']:,} sampled rows" if fit["scored_rows"] < fit["rows"] else ""
    lines = [
        f"{title} of {target} on {fit['rows']:,} pooled rows.",
        textwrap.fill(f"Predictors: {', '.join(fit['columns'])}.", 100, subsequent_indent="  "),
        *fit["notes"],
        *(_kernel_lines(fit) if fit["coefficients"] is None else _linear_lines(fit)),
        f"\n{FOLDS}-fold cross-validation{some}: {scores}",
    ]
    return "\n".join(lines)


def _kernel_lines(fit: dict[str, Any]) -> list[str]:
    bandwidth, penalty = fit["bandwidth"] or 0, fit["penalty"] or 0
    return [
        f"Gaussian kernel, bandwidth {bandwidth:.4g}, penalty {penalty:.4g}.",
        "Solved exactly."
        if fit["exact"]
        else f"Solved by a Nyström approximation with {fit['landmarks']:,} landmarks.",
    ]


def _linear_lines(fit: dict[str, Any]) -> list[str]:
    terms = [("(intercept)", fit["intercept"]), *fit["coefficients"].items()]
    return [
        f"Summary-statistic estimator, with the covariance of {fit['public_rows']:,} public rows.\n"
        if fit["public_rows"]
        else "Ordinary least squares: no public rows were given.\n",
        *aligned([(name, f"{value:.6g}") for name, value in terms]),
    ]
