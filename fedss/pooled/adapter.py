"""The module as `fedss.models.Adapter`: what the commands and the server call."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector, pack, unpack, unpack_vector
from fedss.errors import InputError
from fedss.kernels import Kernel
from fedss.models import Fitted, Tables, new_model, reading_model
from fedss.pairwise.measures import concordance_index
from fedss.pooled import reading, report
from fedss.pooled.rows import OUTCOME, Pooled
from fedss.pooled.schema import PooledSchema, check_schema
from fedss.pooled.training import Fit, Function, PooledSettings, fit_kernel, fit_linear
from fedss.progress import Progress
from fedss.queries.encoding import Encoding, widths
from fedss.queries.packing import encoding_message
from fedss.results import Row
from fedss.study.spectrum import public_encoding
from fedss.tables.filemap import FileMap
from fedss.tables.public import read_public
from fedss.tables.schema import Column
from fedss.tables.spelling import quoted
from fedss.v1.model_pb2 import Model
from fedss.v1.pooled_pb2 import PooledModel, PooledOptions, PooledReport, PooledScore


def fit(
    options: PooledOptions, tables: Tables, progress: Progress, file_map: FileMap | None = None
) -> Fitted:
    data, public = list(tables.get("data", ())), list(tables.get("public", ()))
    if not data or any(tables[role] for role in tables.keys() - {"data", "public"}):
        raise InputError('Give the table "data", perhaps the table "public", and no other.')
    given = {n: getattr(options, n) for n in report.SETTINGS if options.HasField(n)}
    settings = PooledSettings(
        options.method or "ridge", intercept=not options.no_intercept, **given
    )
    notes: list[str] = []
    mapped = [(source, file_map) for source in data]
    schema = reading.infer_schema(options, mapped, [(s, None) for s in public], notes)
    rows = Pooled.read(lambda: reading.blocks(mapped, schema, notes))
    _check_spread(rows.sample[:, OUTCOME], options)
    encoding = public_encoding(schema.predictors, rows.sample[:, :OUTCOME])
    if settings.method == "linear":
        values = _public_values(public, schema) if public else None
        result = fit_linear(rows, _in_own_units(encoding, settings), settings, values)
    else:
        values, result = None, fit_kernel(rows, encoding, settings, progress)
        notes += ["The public rows only helped to choose the columns."] if public else []
    told = _scored(result, rows, schema.outcome)
    told.MergeFrom(PooledReport(public_rows=None if values is None else len(values)))
    told.notes.extend(dict.fromkeys(notes))  # the rows were read twice
    function = result.function
    message = PooledModel(
        predictors=[column.to_message() for column in schema.predictors],
        outcome=schema.outcome.to_message(),
        encoding=encoding_message(function.encoding),
        kernel=function.kernel.to_message(),
        centres=pack(function.centres),
        weights=pack(function.weights),
        intercept=function.intercept,
        report=told,
    )
    summary = report.summary(function, schema.outcome, told)
    return Fitted(report.text(summary), summary, new_model(pooled=message))


def predict(model: Model, source: Any, file_map: Any) -> Iterator[Any]:
    from fedss.tables.writing import with_predictions

    function, outcome = _unpacked(model.pooled)

    def columns(values: Matrix, _: Any) -> dict[str, Vector]:
        return {"prediction": function(values).clip(0, 1) if outcome.levels else function(values)}

    return with_predictions(source, function.encoding.columns, columns, file_map)


def rows(summary: dict[str, Any]) -> list[Row]:
    found: list[Row] = [
        {"part": "cross_validated", "term": name, "estimate": value}
        for name, value in summary["cross_validated"].items()
    ]
    if summary["coefficients"] is not None:
        terms = [("(intercept)", summary["intercept"]), *summary["coefficients"].items()]
        found += [{"part": "coefficient", "term": name, "estimate": b} for name, b in terms]
    return found


def describe(model: Model) -> str:
    return report.text(report.summary(*_unpacked(model.pooled), model.pooled.report))


def _check_spread(outcome: Vector, options: PooledOptions) -> None:
    """A score is relative to the outcome's variance, which must not be lost in rounding."""
    name = f"The outcome {quoted(options.outcome)}"
    if np.ptp(outcome) < 1 / reading.LARGEST:
        raise InputError(f"{name} hardly varies, or not at all. Give rows that differ.")
    if options.no_intercept and outcome.std() < 1e-6 * abs(outcome.mean()):
        raise InputError(f"{name} is too far from zero for --no-intercept. Leave that out.")


def _public_values(public: Sequence[Any], schema: PooledSchema) -> Matrix:
    values = np.vstack([read_public(source, schema.predictors)[1] for source in public])
    if len(values) <= (size := sum(widths(schema.predictors))):
        raise InputError(f"The public rows are too few for a covariance. Give more than {size:,}.")
    return values


def _in_own_units(encoding: Encoding, settings: PooledSettings) -> Encoding:
    """Nothing is scaled or clipped, and an intercept stands for each column's first level."""
    columns, zero = encoding.columns, np.zeros_like(encoding.fill)
    first = [bool(c.levels) and i == 0 for c in columns for i in range(len(c.levels) or 1)]
    weight, far = 1.0 - np.array(first) * settings.intercept, zero + reading.LARGEST
    return replace(encoding, low=-far, high=far, centre=zero, weight=weight)


def _scored(result: Fit, rows: Pooled, outcome: Column) -> PooledReport:
    if outcome.levels:  # these need each row's own prediction, so they are taken on the sample
        y, held_out = rows.sample[:, OUTCOME], result.held_out(rows.sample).clip(0, 1)
        scores = {"auc": concordance_index(y, held_out), "brier": np.mean((y - held_out) ** 2)}
    else:
        scores = {"r2": 1 - result.error / result.variance, "rmse": math.sqrt(result.error)}
    return PooledReport(
        method=result.settings.method,
        rows=rows.count,
        scores=[PooledScore(name=name, value=float(value)) for name, value in scores.items()],
        scored_rows=len(rows.sample) if outcome.levels else rows.count,
        **{name: getattr(result.settings, name) for name in report.SETTINGS},
    )


def _unpacked(message: PooledModel) -> tuple[Function, Column]:
    with reading_model():
        predictors = tuple(map(Column.from_message, message.predictors))
        outcome = Column.from_message(message.outcome)
        check_schema(PooledSchema(predictors, outcome))
        encoding = Encoding.from_message(message.encoding, predictors)
        centres = unpack(message.centres, "the centres", None, len(encoding.fill))
        weights = unpack_vector(message.weights, "the weights", len(centres))
        if not (len(centres) and math.isfinite(message.intercept)):
            raise InputError("it has no centre, or no intercept")
        kernel = Kernel.from_message(message.kernel)
        return Function(encoding, kernel, centres, weights, message.intercept), outcome
