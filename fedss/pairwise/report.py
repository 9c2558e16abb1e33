"""What `fit` and `show` print, from the model's message alone."""

import math
from typing import Any

from fedss.text import aligned
from fedss.v1.pairwise_pb2 import PairwiseModel, PairwiseSide

TITLES = {
    "kronecker": "Kronecker kernel ridge regression",
    "scores": "Ranking by scores",
    "bilinear": "Bilinear similarity",
}


def summary(model: PairwiseModel) -> dict[str, Any]:
    held, measured = model.validation, model.HasField("validation")
    left = _side(model.left)
    return {
        "method": model.method,
        "symmetry": model.symmetry or None,
        "outcome": model.outcome,
        "pairs": model.pairs,
        "left": left,
        "right": left | {"column": model.right.column} if model.symmetry else _side(model.right),
        "penalty": model.penalty,
        "penalty_chosen": model.penalty_chosen,
        "effective_dimension": model.effective_dimension,
        "case": held.case or None,
        "validation": held.method or None,
        "held_out_pairs": held.pairs,
        "c_index": held.c_index if measured and not math.isnan(held.c_index) else None,
        "mse": held.mse if measured else None,
    }


def text(model: PairwiseModel) -> str:
    facts = summary(model)
    symmetry = f" ({model.symmetry})" if model.symmetry and model.method == "kronecker" else ""
    origin = "least held-out error" if model.penalty_chosen else "given"
    rows = [
        ("left", _side_text(facts["left"])),
        ("right", _side_text(facts["right"])),
        ("penalty", f"{model.penalty:.6g} ({origin})"),
        ("effective dimension", f"{model.effective_dimension:,.1f}"),
    ]
    if facts["validation"]:
        left, right = model.left.column, model.right.column
        new = {"left": f"a new {left}", "right": f"a new {right}", "both": "two new objects"}
        case = new.get(facts["case"], "a new pair of known objects")
        index = facts["c_index"]
        rows += [
            ("held out", f"{case}: {facts['validation']} on {facts['held_out_pairs']:,} pairs"),
            (
                "concordance index",
                "none: the labels are equal" if index is None else f"{index:.6f}",
            ),
            ("mean squared error", f"{facts['mse']:.6g}"),
        ]
    title = f"{TITLES[model.method]}{symmetry}: {model.outcome}, from {model.pairs:,} pairs"
    return "\n".join([title, *aligned(rows, "<")])


def _side(side: PairwiseSide) -> dict[str, Any]:
    name = side.kernel.name or "precomputed"
    return {
        "column": side.column,
        "objects": len(side.ids),
        "labelled": len(side.labelled),
        "kernel": "rbf" if name == "gaussian" else name,
        "gamma": side.kernel.gamma or None,
        "features": side.values.columns if side.kernel.name else None,
    }


def _side_text(side: dict[str, Any]) -> str:
    how = "similarities"
    if side["gamma"]:
        how = f"{side['features']:,} features, {side['kernel']} kernel, γ = {side['gamma']:.4g}"
    return f"{side['column']}: {side['objects']:,} objects, {side['labelled']:,} labelled; {how}"
