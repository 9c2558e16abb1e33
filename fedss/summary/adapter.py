"""`fedss predict` and `fedss show` for a study's model."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

import numpy as np

from fedss import limits
from fedss.errors import InputError
from fedss.models import reading_model
from fedss.summary import wording
from fedss.summary.effects import effects
from fedss.summary.model import SummaryModel
from fedss.summary.phrases import short
from fedss.v1.model_pb2 import Model

WIDTH = 100
LABEL_WIDTH = 14
MOST_RANKED = 10


def predict(model: Model, source: Any, file_map: Any) -> Iterator[Any]:
    from fedss.tables.writing import with_predictions

    fitted = unpacked(model)
    columns = fitted.terms.schema.predictors
    return with_predictions(
        source, columns, lambda values, _: {"prediction": fitted.predict(values)}, file_map
    )


def describe(model: Model) -> str:
    fitted = unpacked(model)
    ranked = effects(fitted)
    rows = [
        *wording.terms_rows(fitted).items(),
        *(("Accuracy", wording.estimate_text(estimate)) for estimate in wording.accuracy(fitted)),
        ("Privacy", _privacy(fitted)),
    ]
    blocks = [
        _wrapped(f"Study {fitted.terms.id}: {fitted.terms.title}"),
        _wrapped(wording.SIMULATED) * fitted.simulated,
        _wrapped(wording.headline(fitted, ranked)),
        "\n".join(_wrapped(text, f"  {label}".ljust(LABEL_WIDTH + 2)) for label, text in rows),
    ]
    if ranked:
        unit = wording.importance_unit(fitted)
        lines = [_wrapped(f"How far each column typically moves a prediction, in {unit}:")]
        for effect in ranked[:MOST_RANKED]:
            size = wording.importance_text(fitted, effect, ranked[0].importance)
            lines.append(f"  {size:>8}  {short(effect.column.name)}")
        if len(ranked) > MOST_RANKED:
            lines.append(f"  {'':8}  and {len(ranked) - MOST_RANKED:,} more")
        blocks.append("\n".join([*lines, wording.ASSOCIATIONS]))
    blocks.append("\n".join(_wrapped(note, "Note: ") for note in wording.notes(fitted)))
    return "\n\n".join(filter(None, blocks))


def unpacked(model: Model) -> SummaryModel:
    with reading_model():
        fitted = SummaryModel.from_message(model.summary)
        _check_findings(fitted)
    return fitted


def _check_findings(model: SummaryModel) -> None:
    """The figures that are computed with. Any other is only printed."""
    found, budget = model.findings, model.terms.budget
    if found and not (
        found.sites >= limits.MIN_SITES
        and (found.rho == 0 or (budget and 1e-9 < found.rho / budget.rho < 1.001))
        and 0 <= found.people.public <= limits.MAX_PUBLIC_ROWS
        and len(found.reference)
        and not np.isinf(found.reference).any()
    ):
        raise InputError("its findings make no sense")


def _privacy(model: SummaryModel) -> str:
    if (terms := wording.privacy(model)) is None:
        return wording.NO_NOISE
    # Without spaces, so that no line breaks inside a figure.
    return (
        f"{'A real study would reveal' if model.simulated else 'Revealed'} about one person, at "
        f"δ={terms.delta}: at most ε={terms.limit[0]} to whoever holds the model, and to an "
        f"aggregator that relays keys honestly; at most ε={terms.limit[1]} to one that swaps keys "
        f"or controls all other sites. Spent: ε={terms.spent[0]} and ε={terms.spent[1]}."
    )


def _wrapped(text: str, label: str = "") -> str:
    """Later lines are indented, so that a name cannot pose as another row."""
    return fill(
        " ".join(text.split()),
        WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_on_hyphens=False,
    )
