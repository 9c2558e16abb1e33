"""What `fit` and `show` print, from the model's message alone."""

import math
from typing import Any

from fedss.text import aligned
from fedss.v1.pairwise_pb2 import PairwiseModel, PairwiseSide, PairwiseValidation

GAIN = 0.01  # of the mean squared error: the choice of a penalty alone can win less by chance
TITLES = {
    "kronecker": "Kronecker kernel ridge regression",
    "scores": "Ranking by scores",
    "bilinear": "Bilinear similarity",
}


def summary(model: PairwiseModel) -> dict[str, Any]:
    held, left = model.validation, _side(model.left)
    return {
        "method": model.method,
        "symmetry": model.symmetry or None,
        "outcome": model.outcome,
        "pairs": model.pairs,
        "left": left,
        "right": left | {"column": model.right.column} if model.symmetry else _side(model.right),
        "effects": model.left.HasField("effects"),
        "kernel_fit": model.HasField("coefficients"),
        "penalty": model.penalty or None,
        "penalty_chosen": model.penalty_chosen,
        "effective_dimension": model.effective_dimension,
        "case": held.case or None,
        "validation": held.method or None,
        "held_out_pairs": held.pairs,
        **_scores(held),
        "baseline": _scores(model.baseline) if model.HasField("baseline") else None,
        "notes": _notes(model),
    }


def _scores(held: PairwiseValidation) -> dict[str, float | None]:
    return {
        "c_index": held.c_index if held.method and not math.isnan(held.c_index) else None,
        "mse": held.mse if held.method else None,
    }


def _notes(model: PairwiseModel) -> list[str]:
    held, notes = model.validation, []
    if not held.method:
        return ["Accuracy was not measured: too few labels, or a fold that did not converge."]
    if not model.HasField("baseline"):
        return []
    if not _ids_alone(model) and held.mse > (1 - GAIN) * model.baseline.mse:
        notes.append(
            f"The model does not beat row and column effects alone by {GAIN:.0%} of their error: "
            + _cause(model)
        )
    if held.mse > (1 - GAIN) * held.variance:
        notes.append("The model predicts held-out labels no better than their mean does.")
    return notes


def _cause(model: PairwiseModel) -> str:
    if not model.penalty_chosen:
        return "try leaving out --penalty."
    if not model.left.HasField("effects"):
        return "try --effects."
    return "the features or similarities add little or nothing."


def _ids_alone(model: PairwiseModel) -> bool:
    return model.left.by_id and (model.right.by_id or bool(model.symmetry))


def text(model: PairwiseModel) -> str:
    facts = summary(model)
    rows = [("left", _side_text(facts["left"])), ("right", _side_text(facts["right"]))]
    if model.penalty:
        origin = "least held-out error" if model.penalty_chosen else "given"
        rows.append(("penalty", f"{model.penalty:.6g} ({origin})"))
    rows.append(("effective dimension", f"{model.effective_dimension:,.1f}"))
    if facts["validation"]:
        left, right = model.left.column, model.right.column
        new = {"left": f"a new {left}", "right": f"a new {right}", "both": "two new objects"}
        case = new.get(facts["case"], "a new pair of known objects")
        rows.append(
            ("held out", f"{case}: {facts['validation']} on {facts['held_out_pairs']:,} pairs")
        )
        for name, key in [("concordance index", "c_index"), ("mean squared error", "mse")]:
            score = "none: the labels are equal" if facts[key] is None else f"{facts[key]:.6g}"
            if (other := (facts["baseline"] or {}).get(key)) is not None:
                score += f" (row and column effects alone: {other:.6g})"
            rows.append((name, score))
    title = f"{_title(facts)}: {model.outcome}, from {model.pairs:,} pairs"
    return "\n".join([title, *aligned(rows, "<"), *facts["notes"]])


def _title(facts: dict[str, Any]) -> str:
    title = TITLES[facts["method"]]
    if facts["method"] != "kronecker":
        return title
    if facts["effects"]:
        title = (
            f"{title} with row and column effects"
            if facts["kernel_fit"]
            else "Row and column effects"
        )
    return f"{title} ({facts['symmetry']})" if facts["symmetry"] else title


def _side(side: PairwiseSide) -> dict[str, Any]:
    name = side.kernel.name or ("ids" if side.by_id else "precomputed")
    return {
        "column": side.column,
        "objects": len(side.ids),
        "labelled": len(side.labelled),
        "kernel": "rbf" if name == "gaussian" else name,
        "gamma": side.kernel.gamma or None,
        "features": side.values.columns if side.kernel.name else None,
    }


def _side_text(side: dict[str, Any]) -> str:
    how = "ids alone" if side["kernel"] == "ids" else "similarities"
    if side["gamma"]:
        how = f"{side['features']:,} features, {side['kernel']} kernel, γ = {side['gamma']:.4g}"
    return f"{side['column']}: {side['objects']:,} objects, {side['labelled']:,} labelled; {how}"
