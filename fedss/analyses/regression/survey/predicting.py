"""The model of an ordinal or a counts answer. Its coefficients are the answer's own rows."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fedss.analyses.answers import Answer
from fedss.analyses.stored import Predictor
from fedss.arrays import Matrix, Vector
from fedss.counts.groups import check_groups, labels
from fedss.errors import InputError
from fedss.formulas.building import columns_of, constant, evaluate, stack
from fedss.formulas.design import Formula

FORMAT_VERSION = 1

Columns = Callable[[Matrix, Vector], dict[str, Vector]]  # from design rows and offsets


def model_bytes(**content: Any) -> bytes:
    return json.dumps({"format": FORMAT_VERSION, **content}).encode()


def linear_predictor(answer: Answer, part: str, design: Matrix) -> Vector:
    """It is missing for a row that needs a term with no estimate."""
    beta = np.array([row["estimate"] for row in answer.rows if row["part"] == part], float)
    lost = np.isnan(beta)
    return np.where(design[:, lost].any(axis=1), np.nan, design @ np.nan_to_num(beta))


def count_predictors(answer: Answer, design: Matrix, offset: Vector) -> tuple[str, Vector, Any]:
    """The family, η and the second predictor, as fedss.counts takes them."""
    family, eta = answer.details["family"], linear_predictor(answer, "mean", design) + offset
    if family == "zip":
        logit = linear_predictor(answer, "zero", design)
        return family, eta + 0 * logit, logit
    if family == "negbin" and (alpha := answer.rows[-1]["estimate"] or 0) > 0:
        return family, eta, math.log(alpha)
    return "poisson", eta, None


def predictor(answer: Answer, formula: Formula, width: int) -> Predictor:
    """The mean answer, and each answer's probability. The study has `width` columns."""
    try:
        content = json.loads(answer.model)
        if content["format"] != FORMAT_VERSION:
            raise InputError("its regression is from a newer fedss")
        knots = {name: np.array(x, float) for name, x in answer.details["knots"].items()}
        parts = [formula.design(knots), formula.offset or constant(0)]
        columns = (_ordinal if answer.details["family"] == "ordinal" else _counts)(answer, content)
        places = sorted(columns_of(stack(parts)))

        def predict(values: Matrix) -> dict[str, Vector]:
            rows = np.full((len(values), width), np.nan)
            rows[:, places] = values
            design, offset = evaluate(parts, rows)
            with np.errstate(all="ignore"):
                return columns(design, offset[:, 0])

        predict(np.ones((1, len(places))))  # whatever does not fit together fails here
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError):
        raise InputError("its regression cannot be read") from None
    return places, predict


def _ordinal(answer: Answer, content: dict[str, Any]) -> Columns:
    thresholds, scores = (np.array(content[key], float) for key in ("thresholds", "scores"))

    def columns(design: Matrix, offset: Vector) -> dict[str, Vector]:
        eta = linear_predictor(answer, "mean", design[:, 1:]) + offset
        below = 1 / (1 + np.exp(eta - thresholds[:, None]))
        table = np.diff(below, axis=0, prepend=0, append=1)
        return _named(scores @ table, answer.details["levels"], table)

    return columns


def _counts(answer: Answer, content: dict[str, Any]) -> Columns:
    from fedss.counts import families

    groups = check_groups(content["shown"], "its groups")

    def columns(design: Matrix, offset: Vector) -> dict[str, Vector]:
        fitted = count_predictors(answer, design, offset)
        mean = families.mean_count(*fitted, groups[0])
        return _named(mean, labels(groups), families.probabilities(*fitted, groups) + 0 * mean)

    return columns


def _named(mean: Vector, names: Sequence[str], table: Matrix) -> dict[str, Vector]:
    return {"prediction": mean, **{f"p_{x}": row for x, row in zip(names, table, strict=True)}}
