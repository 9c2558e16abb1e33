"""A study of format 1 as a plan of one prediction: its model, and its state in mid-run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fedss.analyses.accuracy.target import HIDDEN, calibration_row, figure
from fedss.analyses.answers import Z95, Answer, Row
from fedss.analyses.people import with_margins
from fedss.analyses.prediction.exact import NOTE
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.runner import Run
from fedss.errors import InputError
from fedss.study.frozen import Study
from fedss.tables.schema import Column
from fedss.v1.format1_pb2 import Format1Part, Format1Query
from fedss.v1.results_pb2 import Results
from fedss.v1.summary_pb2 import AnalysisState, ColumnSummary, Figure
from fedss.v1.summary_pb2 import SummaryModel as SummaryMessage

_MEASURES = {"R²": "r2", "AUC": "auc", "Brier score": "brier"}
_LEANING = (
    "This model is from fedss 0.1.0, whose accuracy and calibration leant on the model itself. "
    "`fedss ask validation` measures them afresh."
)


def upgrade_model(message: SummaryMessage) -> Results:
    model = SummaryModel.from_message(message)
    terms, found = model.terms, message.findings if model.findings else None
    if terms.format_version != 1:
        return Results()
    sites, rounds = (found.sites, found.rounds) if found else (len(terms.sites), 1)
    spent = 0 if not terms.budget else found.rho / terms.budget.rho if found else 1
    answer = replace(_answer(message, model), question=terms.plan[0], sites=terms.sites)
    return Results(
        terms=terms.content,
        answers=[replace(answer, rounds=rounds, spent=spent).to_message()],
        simulated=message.simulated,
        sites=terms.sites,
        rounds=rounds,
        spent=spent,
        spent_alone=spent * terms.budget.honest(sites) if terms.budget else 0,
    )


def table_content(
    people: Figure, summaries: Sequence[ColumnSummary], columns: Sequence[Column]
) -> dict[str, Any]:
    """Table 1 in today's form. Its intervals allow for the noise alone."""
    if [len(one.levels) for one in summaries] != [len(column.levels) for column in columns]:
        raise InputError("its findings do not fit its columns")
    rows = [_table_row(None, None, "count", people)]
    for column, summary in zip(columns, summaries, strict=True):
        rows += _column_rows(column, summary, people.value)
    kinds = [
        {"name": column.name, "kind": "levels" if column.levels else "number", "skewed": False}
        for column in columns
    ]
    known = rows * (not math.isnan(people.value))
    return {
        "people": with_margins({"analysed": people.value}, analysed=people.margin / Z95),
        "rows": known,
        "notes": [],
        "details": {"columns": kinds},
    }


def _column_rows(column: Column, summary: ColumnSummary, people: float) -> Iterator[Row]:
    present = max(people - (summary.missing.value if summary.missing.value > 0 else 0), 1)
    for level, count in zip(column.levels, summary.levels, strict=True):
        yield _table_row(column.name, level, "count", count)
        yield _table_row(column.name, level, "share", count, present)
    if not column.levels:
        yield _table_row(column.name, None, "mean", summary.mean)
        yield _table_row(column.name, None, "sd", summary.sd)
    unknown = math.isnan(summary.missing.value) and not summary.missing.hidden  # the outcome's
    yield _table_row(column.name, None, "missing", Figure() if unknown else summary.missing)


def _table_row(
    name: str | None, level: str | None, measure: str, found: Figure, whole: float = 1
) -> Row:
    values = (found.value + found.margin * np.array([0, -1, 1])) / whole
    values = values.clip(-np.inf if measure == "mean" else 0, 1 if measure == "share" else np.inf)
    return figure(None, measure, values.tolist(), HIDDEN) | {
        "column": name,
        "level": level,
        "floored_at": None,
    }


def _answer(message: SummaryMessage, model: SummaryModel) -> Answer:
    found, content = message.findings, message.SerializeToString()
    if model.findings is None:
        return Answer(notes=[NOTE], model=content)
    shown = not found.outcome.mean.hidden
    rows = [
        figure(None, _MEASURES[one.name], (one.value, one.low, one.high))
        for one in found.accuracy
        if shown and one.name in _MEASURES
    ]
    everyone = math.fsum(one.people for one in found.calibration) or 1
    calibration = [
        calibration_row(
            None,
            one.people / everyone,
            one.predicted,
            (one.observed + one.margin * np.array([0, -1, 1])).clip(model.low, model.high),
        )
        for one in found.calibration
        if rows
    ]
    table = table_content(
        found.people, [found.outcome, *found.columns], [model.outcome, *model.predictors]
    )
    public = round(np.nan_to_num(found.people.public))
    details = {"calibration": calibration, "public_rows": public, "table": table}
    notes = [*found.notes, *[_LEANING] * bool(rows)]
    return Answer(table["people"], rows, notes=notes, details=details, model=content)


def upgrade_run(study: Study, sites: Sequence[str], state: bytes, queries: Sequence[bytes]) -> Run:
    """The last of `queries` is still open. Read its total through `format1.upgrade_query`."""
    run, budget = Run.start(study, sites), study.terms.budget
    asked = [Format1Query.FromString(query).parts for query in queries]
    honest, spent = budget.honest(len(sites)) if budget else 0, 0.0
    if budget:
        costs = (_copies(part) / 2 / part.noise_multiplier**2 for parts in asked for part in parts)
        spent = math.fsum(costs) / budget.rho
    current = run.state.waiting[0]
    current.allowed_share, current.allowed_rounds, current.state = 1, study.terms.rounds, state
    current.spent = current.attempt_share = run.results.spent = spent
    current.rounds = current.attempt_rounds = run.results.rounds = len(queries)
    run.results.spent_alone = spent * honest
    names = [one.name for one in AnalysisState.FromString(state).progress.asked] or ["m", "d"]
    for name, part in zip(names, asked[-1], strict=True):
        noise = part.noise_multiplier * part.bound * math.sqrt(len(sites) / (honest or 1))
        current.names.extend([name] * _copies(part))
        current.noises.extend([noise] * _copies(part))
    return run


def _copies(part: Format1Part) -> int:
    return part.residuals.models.coefficients.rows or 1
