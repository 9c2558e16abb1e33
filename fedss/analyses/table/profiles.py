"""A table's figures for everyone, column by column, for an analysis that builds on them."""

import math
from dataclasses import dataclass

from fedss.analyses.answers import Answer


@dataclass(frozen=True)
class Profile:
    """NaN where a figure is lost in the noise, or hidden."""

    mean: float  # of the values held within `floor` and `cap`; of the levels' numbers, from 0
    sd: float
    shares: tuple[float, ...]  # of each level, among those with a value
    missing: float  # a share of all rows
    floor: float  # infinite for levels, and where nothing was held back but by a declared range
    cap: float


def profiles(answer: Answer) -> dict[str, Profile]:
    each: dict[str | None, dict[str, list[float]]] = {}
    for row in answer.rows:
        if row["group"] is None:
            figures = each.setdefault(row["column"], {})
            figures.setdefault(row["measure"], []).append(_number(row["estimate"], math.nan))
            if row["measure"] == "mean":
                ends = _number(row["floored_at"], -math.inf), _number(row["capped_at"], math.inf)
                figures["ends"] = list(ends)
    rows = each.get(None, {}).get("count", [0])[0] or math.nan
    return {name: _profile(x, rows) for name, x in each.items() if name and "missing" in x}


def _profile(figures: dict[str, list[float]], rows: float) -> Profile:
    missing, shares = figures["missing"][0] / rows, tuple(figures.get("share", ()))
    if not shares:
        floor, cap = figures["ends"]
        return Profile(figures["mean"][0], figures["sd"][0], (), missing, floor, cap)
    mean = sum(at * share for at, share in enumerate(shares))
    sd = sum((at - mean) ** 2 * share for at, share in enumerate(shares)) ** 0.5
    return Profile(mean, sd, shares, missing, -math.inf, math.inf)


def _number(value: float | None, otherwise: float) -> float:
    return otherwise if value is None else value
