"""The section of a prediction."""

from collections.abc import Sequence

from fedss.analyses.answers import SMALL_COUNT, Answer, Results
from fedss.analyses.prediction.effects import Effect, effects
from fedss.analyses.prediction.model import SummaryModel
from fedss.phrases import short
from fedss.reports import accuracy
from fedss.reports.blocks import Block, Drawing, Facts, Methods, Paragraph, Result, Table
from fedss.reports.prediction import charts, wording
from fedss.reports.prediction.methods import methods, reference_kind
from fedss.reports.table import part_blocks, part_methods

MOST_PANELS = 24
MOST_RANKED = 20
FEW = f"The outcome's figures would give away a count below {SMALL_COUNT}, so effects are hidden."


def blocks(answer: Answer, results: Results) -> list[Block]:
    model, noisy = SummaryModel.parse(answer.model), results.terms.budget is not None
    table = answer.details.get("table")
    # Without noise, the effect of what a few people have would be about those few.
    hidden = {
        (row["column"], row["level"])
        for row in (table["rows"] if table and not noisy else ())
        if row["estimate"] is None and row["measure"] in ("count", "mean")
    }
    few = any(column == model.outcome.name for column, _ in hidden)
    ranked = [] if few else effects(model, hidden)
    legend = (
        "Measured on the people whom the model was fitted to, and corrected for that. Intervals "
        f"allow for sampling error{' and the noise' * noisy}. Accuracy elsewhere may be lower."
    )
    described = f" {part_methods(table, results)}" if table else ""
    return [
        Result(wording.headline(answer, model, ranked)),
        Facts(wording.facts(answer, model)),
        *accuracy.accuracy_table(answer, legend),
        *accuracy.calibration_blocks(answer, binary=bool(model.outcome.levels)),
        *[Paragraph(FEW)] * few,
        *(_effects(answer, model, ranked) if ranked else ()),
        *(part_blocks(table, results) if table else ()),
        *_spectrum(model),
        Methods(methods(answer, model, has_effects=bool(ranked)) + described.rstrip()),
    ]


def _effects(answer: Answer, model: SummaryModel, ranked: Sequence[Effect]) -> list[Block]:
    sizes = [
        [short(one.column.name), wording.importance_text(model, one, ranked[0].importance)]
        for one in ranked[:MOST_RANKED]
    ]
    moves = (
        "How far each column typically moves a prediction: the standard deviation of one person's "
        f"prediction as that column alone varies, in {wording.importance_unit(model)}."
    )
    shown = ranked[:MOST_PANELS]
    values = {"panels": charts.panels(model, shown), "y": charts.prediction_axis(model, shown)}
    caption = (
        f"The mean prediction of {wording.target(model)} when one column is set to each value and "
        f"the others stay as they are, over {reference_kind(answer, model)} rows. All panels share "
        "one scale. Curves span the middle 95% of those rows, and carry no intervals: a small "
        "effect or a slight bend may be chance."
    )
    return [
        Table(moves, ["Column", "Size"], sizes, wording.ASSOCIATIONS),
        Drawing("effects.html", values, caption),
    ]


def _spectrum(model: SummaryModel) -> list[Block]:
    caption = (
        "The model is a weighted sum of features, each a smooth pattern across the columns. Those "
        "with large eigenvalues are broad, and later ones add detail. Filled dots were kept. A "
        "bar's length is how far its feature typically moves the "
        f"{'log odds' if model.link == 'logistic' else 'prediction'}. Its sign has no meaning."
    )
    chart = charts.spectrum(model)
    return [Drawing("spectrum.html", {"chart": chart}, caption)] if chart else []
