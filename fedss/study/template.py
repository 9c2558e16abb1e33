"""Writing a commented study.toml."""

from collections.abc import Sequence
from typing import Any

import tomli_w

from fedss.study.config import ColumnConfig, Config

_TEMPLATE = """\
# A fedss study. Edit it freely until the first `fedss serve`, which freezes all but the address.
format = 1
{title}

# Where the sites reach the aggregator. Their invites carry it.
{address}

{sites}

# Unlabeled rows that anyone may see. Only the columns declared below are read and broadcast.
# Without this file, fedss makes synthetic rows from the columns' ranges and levels.
{public}

# Rows that share a value of this column are one person. Without it, each row is a person.
{person}

# The most queries that a site answers. A study may need fewer.
{rounds}

# What to predict: a number in a range, or the probability of the second of two levels.
[outcome]
{outcome}

[privacy]
# With noise = false, sums are masked but exact, and each site must pass --allow-no-noise.
{noise}
# The most that the model, or an honest aggregator, reveals about one person.
{epsilon}
{delta}
# The noise of this many sites (or of all but one, if that is fewer) gives that guarantee.
{honest_sites}

[model]
# "rounds" repeats the summary statistic on residuals, and chooses every setting itself.
# "exact" is the estimator of Wang (2021) as written: one round, no centring, a given gamma.
method = "rounds"
# "gaussian", "laplacian", "polynomial" or "linear".
kernel = "gaussian"
# degree = 3        # of the polynomial kernel
# bandwidth = 4.0   # in standard deviations of the public rows
# gamma = 0.001     # the soft threshold: larger keeps fewer features

# The predictors. One with levels is categorical, and the others are numeric.
{columns}
"""


def config_text(config: Config) -> str:
    privacy = {key: _line(key, value) for key, value in config.privacy.model_dump().items()}
    return _TEMPLATE.format(
        **{
            key: _line(key, getattr(config, key)) for key in ("title", "address", "sites", "rounds")
        },
        **privacy,
        public=_line("public", config.public) if config.public else '# public = "public.csv"',
        person=_line("person", config.person) if config.person else '# person = "patient_id"',
        outcome=_column(config.outcome),
        columns="\n\n".join(f"[[columns]]\n{_column(column)}" for column in config.columns),
    )


def _column(column: ColumnConfig) -> str:
    return "\n".join(_line(*item) for item in column.model_dump(exclude_defaults=True).items())


def _line(key: str, value: Any) -> str:
    return f"{key} = {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")
