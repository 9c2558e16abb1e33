"""Writing a commented study.toml."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomli_w

_TEMPLATE = """\
# A fedss study. Edit it freely until the first `fedss serve`, which freezes its terms.
format = 2
{title}

# Where the sites reach the aggregator. Their invites carry it. It may change at any time.
{address}

{sites}

# Rows that anyone may see. Only the columns declared below are read and broadcast.
# Without this file, fedss starts from the columns' ranges and levels.
{public}

# Rows that share a value of this column are one person. Without it, each row is a person.
{person}

# A column of sampling weights. It needs a range.
{weights}

# The cohort: each site keeps the rows that meet this condition.
{where}

# Add the column "site". Each site's own aggregates can then be learnt, and the terms say so.
{by_site}

# The share of the budget that is kept for questions asked after the plan is answered.
{reserve}

# The most queries that a site answers. By default it follows from the plan and the reserve.
{rounds}

# The people at all sites together. With it, `fedss ask` forecasts what the noise will cost.
{expected_rows}

# Drop a site that has kept a round waiting this long. Otherwise only `fedss drop` drops one.
{drop_after_hours}

[privacy]
# With noise = false, sums are masked but exact, and each site must pass --allow-no-noise.
{noise}
# The most that all answers together, or an honest aggregator, reveal about one person.
{epsilon}
{delta}
# The noise of this many sites (or of all but one, if that is fewer) gives that guarantee.
{honest_sites}

# How predictions are fitted.
[model]
# "rounds" repeats the summary statistic on residuals, and chooses every setting itself.
# "exact" is the estimator of Wang (2021) as written: one round, no centring, a given gamma.
method = "rounds"
# "gaussian", "laplacian", "polynomial" or "linear".
kernel = "gaussian"
# degree = 3        # of the polynomial kernel
# bandwidth = 4.0   # in standard deviations of the public rows
# gamma = 0.001     # the soft threshold: larger keeps fewer features

# The columns of the sites' files. One with levels is categorical, and its first is the reference.
# Then any derived columns, and the plan: `fedss ask` adds its questions at the end.
"""
# For a setting that is not given, and so stands as a comment.
_EXAMPLES = {
    "public": "public.csv",
    "person": "patient_id",
    "weights": "design_weight",
    "where": "age >= 18",
    "by_site": True,
    "reserve": 0.2,
    "rounds": 24,
    "expected_rows": 10000,
    "drop_after_hours": 72,
}


def config_text(settings: Mapping[str, Any], **lists: Sequence[Mapping[str, Any]]) -> str:
    lines = {key: f"# {_line(key, example)}" for key, example in _EXAMPLES.items()}
    lines |= {key: _line(key, value) for key, value in settings.items() if value is not None}
    entries = (entry_text(name, entry) for name, given in lists.items() for entry in given)
    return _TEMPLATE.format(**lines) + "".join(entries).removeprefix("\n")


def entry_text(name: str, entry: Mapping[str, Any]) -> str:
    """One more item of an array of tables."""
    return "\n".join(["", f"[[{name}]]", *(_line(*item) for item in entry.items()), ""])


def _line(key: str, value: Any) -> str:
    return f"{key} = {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")
