"""The section of a prediction."""

from fedss.analyses.answers import Answer, Results
from fedss.analyses.prediction.effects import effects
from fedss.analyses.prediction.findings import SMALL_COUNT
from fedss.analyses.prediction.model import SummaryModel
from fedss.phrases import short
from fedss.reports.blocks import Block, Drawing, Facts, Methods, Result, Table
from fedss.reports.prediction import charts, cohort, wording
from fedss.reports.prediction.methods import methods, reference_kind

MOST_BARS = 20
MOST_PANELS = 24  # the rest are folded away
MOST_RANKED = 10
MOST_TABLE_ROWS = 120  # a longer Table 1 goes to the end, or it would bury the results


def blocks(answer: Answer, results: Results) -> list[Block]:
    model = SummaryModel.parse(answer.model)
    found, ranked = model.findings, effects(model)
    groups = cohort.table_one(model, found) if found else []
    differences = cohort.differences(model, found) if found else []
    sizes = [
        [short(one.column.name), wording.importance_text(model, one, ranked[0].importance)]
        for one in ranked[:MOST_RANKED]
    ]
    moves = (
        f"How far each column typically moves a prediction, in {wording.importance_unit(model)}."
    )
    values = {
        "model": model,
        "found": found,
        "outcome": model.outcome,
        "privacy": results.terms.budget,
        "public_rows": wording.public_rows(model),
        "groups": groups,
        "long_table": sum(1 + len(group.counts) for group in groups) > MOST_TABLE_ROWS,
        "differences": differences,
        "difference_axis": charts.difference_axis(differences[:MOST_BARS]),
        "calibration": charts.calibration(model),
        "panels": charts.panels(model, ranked),
        "prediction_axis": charts.prediction_axis(model, ranked),
        "reference_kind": reference_kind(model),
        "spectrum": charts.spectrum(model),
        "wording": wording,
        "MOST_BARS": MOST_BARS,
        "NOTABLE": cohort.NOTABLE,
        "MOST_PANELS": MOST_PANELS,
        "SMALL_COUNT": SMALL_COUNT,
    }
    return [
        Result(wording.headline(model, ranked)),
        Facts(wording.facts(model)),
        *[Table(moves, ["Column", "Size"], sizes, wording.ASSOCIATIONS)] * bool(ranked),
        Drawing("prediction.html", values),
        Methods(methods(model, has_effects=bool(ranked))),
    ]
