"""A fit as JSON, and as a table after Tables 4.1 and 4.2 of Wang (2021)."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from scipy import special

from fedss.counts.families import FAMILIES
from fedss.counts.groups import labels
from fedss.counts.model import Coefficient, Result
from fedss.counts.regression import criteria
from fedss.text import aligned

FEW_CLUSTERS = 30  # the usual rule of thumb for the clustered sandwich
STARS = [(0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "·")]


def summary(result: Result) -> dict[str, Any]:
    equation, family = result.equation, result.equation.family
    parameters = len(equation.count) + len(equation.second)
    df = result.clusters - 1 if result.clusters else math.inf
    shares = zip(
        labels(result.groups), result.groups, result.observed, result.expected, strict=True
    )
    found = {
        "family": family,
        "formula": result.options.formula,
        "rows": result.rows,
        "parameters": parameters,
        "log_likelihood": result.log_likelihood,
        "null_log_likelihood": result.null_log_likelihood,
        **criteria(result.log_likelihood, result.null_log_likelihood, parameters, result.rows),
        "standard_errors": result.standard_errors,
        "clusters": result.clusters or None,
        "lowest": result.groups[0],
        "count": _part(equation.count, "rate_ratio", df),
        "zero": _part(equation.second, "odds_ratio", df) if family == "zip" else {},
        "groups": list(result.groups),
        "shares": {label: {"observed": a, "expected": b} for label, _, a, b in shares},
        "notes": [*result.notes, *_misfit(result), *_few_clusters(result)],
    }
    if family == "zip":
        found["zero_models"] = "logit P(structural zero)"
    if family == "negbin":
        _, log, se = equation.second[0]
        low, high = map(_exp, _wald(log, se, df))
        alpha = math.exp(log)
        found["alpha"] = {"estimate": alpha, "se": alpha * se, "low": low, "high": high}
    return found


def _misfit(result: Result) -> list[str]:
    if not result.fits_poorly:
        return []
    note = "The observed shares are far from the expected ones, so this family fits poorly"
    note += "." if result.standard_errors == "sandwich" else " and the intervals may be too narrow."
    return [note + " Try --family negbin." * (result.equation.family != "negbin")]


def _few_clusters(result: Result) -> list[str]:
    few = 0 < result.clusters < FEW_CLUSTERS
    return [f"With only {result.clusters} clusters, the intervals may be too narrow."] * few


def _wald(estimate: float, se: float, df: float) -> tuple[float, float]:
    """The 95% interval, from Student's t. With infinite `df`, that is the normal distribution."""
    half = float(special.stdtrit(df, 0.975)) * se
    return estimate - half, estimate + half


def _part(coefficients: Sequence[Coefficient], ratio: str, df: float) -> dict[str, Any]:
    part = {}
    for term, estimate, se in coefficients:
        low, high = _wald(estimate, se, df)
        part[term.name] = {
            "estimate": estimate,
            "se": se,
            "low": low,
            "high": high,
            "p": 2 * float(special.stdtr(df, -abs(estimate / se))),
            ratio: _exp(estimate),
            f"{ratio}_low": _exp(low),
            f"{ratio}_high": _exp(high),
        }
    return part


def _exp(value: float) -> float | None:
    """JSON has no infinity, and an intercept at year 0 can be that far out."""
    return math.exp(value) if value < 700 else None


def text(result: Result) -> str:
    found, options = summary(result), result.options
    family = found["family"]
    kind = "" if result.finer_answers else f" in {len(result.groups)} groups"
    truncated = f", truncated below {result.groups[0]}" if result.groups[0] else ""
    lines = [
        f"{FAMILIES[family]} regression{truncated}: {options.formula}",
        f"{result.rows:,} {'people' if options.frequencies else 'rows'}{kind}"
        + (f', counted by "{options.frequencies}"' if options.frequencies else "")
        + (f', weighted by "{options.weights}"' if options.weights else "")
        + (f', per unit of "{options.exposure}"' if options.exposure else "")
        + (f', in {result.clusters:,} clusters by "{options.cluster}"' if result.clusters else ""),
        "",
        "Count part: log of the mean"
        + " of those who are not structural zeros" * (family == "zip"),
        *_coefficients(found["count"], "rate_ratio"),
    ]
    if family == "zip":
        lines += [
            "",
            "Zero part: logit of P(structural zero), so a positive estimate means more zeros",
        ]
        lines += _coefficients(found["zero"], "odds_ratio")
    if family == "negbin":
        alpha = found["alpha"]
        lines += ["", "Dispersion: variance = mean + alpha * mean^2"]
        lines += [f"  alpha {_number(alpha['estimate'])}, 95% interval {_interval(alpha, '')}"]
    shares = [
        [label, f"{share['observed']:.1%}", f"{share['expected']:.1%}"]
        for label, share in found["shares"].items()
    ]
    errors = f"use the {result.standard_errors}"
    if result.standard_errors == "sandwich":
        errors = "are sandwich errors" + ", clustered" * bool(result.clusters)
    lines += [
        "",
        f"McFadden's adjusted R²: {found['mcfadden_adj_r2']:.3f}",
        f"AIC: {found['aic']:.1f}",
        f"BIC: {found['bic']:.1f}",
        f"Log-likelihood: {found['log_likelihood']:.1f}",
        "",
        *aligned([["Answer", "Observed", "Expected"], *shares]),
        "",
        "*** p < 0.001, ** p < 0.01, * p < 0.05, · p < 0.1",
        f"Standard errors {errors}.",
        *(textwrap.fill(note, 100, break_on_hyphens=False) for note in found["notes"]),
    ]
    return "\n".join(lines)


def _coefficients(part: dict[str, Any], ratio: str) -> list[str]:
    heading = ratio.replace("_", " ").capitalize()
    rows = [["", "Estimate   ", "Std. error", "95% interval", heading, "95% interval"]]
    for name, term in part.items():
        stars = next((mark for level, mark in STARS if term["p"] < level), "")
        numbers = [_number(term["estimate"], term["se"]) + stars.ljust(3), _number(term["se"])]
        ratios = [_number(term[ratio], term["se"]), _interval(term, f"{ratio}_")]
        rows.append([name, *numbers, _interval(term, ""), *ratios * (name != "Intercept")])
    return aligned(rows)


def _interval(term: dict[str, Any], prefix: str) -> str:
    low, high = (_number(term[prefix + end], term["se"]) for end in ("low", "high"))
    return f"({low}, {high})"


def _number(value: float | None, se: float | None = None) -> str:
    """Three decimals, or as many more as show two digits of the standard error."""
    if value is None:
        return "inf"
    decimals = max(3, 1 - math.floor(math.log10(se or abs(value) or 1)))
    if abs(value) >= 1e7 or (decimals > 6 and abs(value) < 0.1):
        return f"{value:.3e}"
    return f"{value:.{min(decimals, 12)}f}"
