"""From tables to a model and its report, and from a model to predictions."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.models import MAX_MODEL_BYTES, Fitted, Tables, new_model
from fedss.pairwise import report
from fedss.pairwise.bilinear import bilinear_matrix
from fedss.pairwise.checks import ConvergenceError
from fedss.pairwise.estimator import KroneckerRidge
from fedss.pairwise.inputs import Inputs, read_inputs
from fedss.pairwise.options import PairwiseSettings, read_settings
from fedss.pairwise.partners import UNKNOWN_CURE
from fedss.pairwise.products import DENSE_ABOVE
from fedss.pairwise.ranking import ScoreRanker
from fedss.pairwise.stored import StoredModel, side_message, store_coefficients
from fedss.pairwise.validation import TooFewLabels
from fedss.progress import Progress
from fedss.results import Row
from fedss.tables.filemap import FileMap
from fedss.tables.writing import with_predictions
from fedss.v1.model_pb2 import Model
from fedss.v1.pairwise_pb2 import PairwiseModel, PairwiseOptions, PairwiseValidation


def fit(
    options: PairwiseOptions, tables: Tables, progress: Progress, file_map: FileMap | None = None
) -> Fitted:
    settings = read_settings(options, {role for role, sources in tables.items() if sources})
    inputs = read_inputs(options, tables, settings.symmetry == "skew", progress, file_map)
    _check_size(inputs, settings)
    progress(f"Fitting {len(inputs.y):,} pairs.")
    if not options.HasField("penalty"):
        progress("Choosing the penalty, which takes minutes on long lists. --penalty skips that.")
    estimator = _fitted(settings, inputs)
    model = new_model(
        pairwise=PairwiseModel(method=settings.method, symmetry=settings.symmetry or "")
    )
    message = model.pairwise
    message.penalty, message.penalty_chosen = estimator.penalty_, settings.penalty is None
    message.pairs, message.outcome = len(inputs.y), inputs.outcome
    message.effective_dimension = estimator.effective_dimension_
    _validate(message, estimator, progress)
    _store(message, estimator, inputs)
    summary = report.summary(message)
    if isinstance(estimator, KroneckerRidge) and settings.method == "bilinear":
        summary["matrix"] = bilinear_matrix(estimator, inputs.left.values).tolist()
    return Fitted(report.text(message), summary, model)


def predict(model: Model, source: Any, file_map: Any) -> Iterator[Any]:
    stored = StoredModel(model.pairwise)
    sides = stored.left, stored.right

    def block(_: Matrix, labels: Mapping[str, Any]) -> dict[str, Vector]:
        places = []
        for side in sides:
            cells, where = labels[side.column], f'Column "{side.column}"'
            known = side.ids.places(cells.levels, where, UNKNOWN_CURE)
            places.append(np.append(known, -1)[cells.codes])  # a missing id has the code -1
        named = (places[0] >= 0) & (places[1] >= 0)
        prediction = np.full(len(named), np.nan)
        prediction[named] = stored.at(places[0][named], places[1][named])
        return {"prediction": prediction}

    return with_predictions(source, (), block, file_map, text=[side.column for side in sides])


def rows(summary: dict[str, Any]) -> list[Row]:
    return [{"model": summary["method"], "c_index": summary["c_index"], "mse": summary["mse"]}]


def describe(model: Model) -> str:
    StoredModel(model.pairwise)  # refuses a damaged file
    return report.text(model.pairwise)


def _check_size(inputs: Inputs, settings: PairwiseSettings) -> None:
    """Refuse before the work a model that could not be read back."""
    left, right = inputs.left.values, inputs.right.values
    cells = math.prod(np.count_nonzero(np.bincount(side)) for side in inputs.pairs.T)
    coefficients = min(cells, 2 * len(inputs.y) / DENSE_ABOVE)
    if 8 * (coefficients + left.size + (0 if settings.symmetry else right.size)) > MAX_MODEL_BYTES:
        raise InputError(
            f"The model would pass the limit of {MAX_MODEL_BYTES >> 30} GiB. Fit on fewer "
            "objects, or give features in place of similarities."
        )


def _fitted(settings: PairwiseSettings, inputs: Inputs) -> KroneckerRidge | ScoreRanker:
    left, right, labels = inputs.left.values, inputs.right.values, (inputs.y, inputs.pairs)
    if settings.method == "scores":
        ranker = ScoreRanker(settings.penalty, settings.kernels[0], settings.gammas[0])
        return ranker.fit(left, *labels, case=settings.case)
    ridge = KroneckerRidge(
        settings.penalty, settings.kernels, settings.gammas, settings.symmetry, settings.center
    )
    return ridge.fit(left, right, *labels, case=settings.case, tolerance=settings.tolerance)


def _validate(
    message: PairwiseModel, estimator: KroneckerRidge | ScoreRanker, progress: Progress
) -> None:
    try:
        held = estimator.validate()
    except TooFewLabels:
        progress("There are too few labels to hold any out, so accuracy is not measured.")
    except ConvergenceError:
        progress("A fold did not converge, so accuracy is not measured. Try a larger penalty.")
    else:
        message.validation.CopyFrom(
            PairwiseValidation(
                case=held.case,
                method=held.method,
                pairs=len(held.y),
                c_index=held.c_index,
                mse=held.mse,
            )
        )


def _store(message: PairwiseModel, estimator: KroneckerRidge | ScoreRanker, inputs: Inputs) -> None:
    if isinstance(estimator, ScoreRanker):
        scores = estimator.function_
        sides, coefficients, message.intercept = [scores.side], scores.weights, scores.offset
    else:
        pairs = estimator.function_
        sides = [pairs.left] if message.symmetry else [pairs.left, pairs.right]
        coefficients, message.intercept = pairs.coefficients, pairs.mean
    tables = [inputs.left, inputs.right][: len(sides)]
    message.one_set = inputs.left is inputs.right
    message.right.column = inputs.columns[1]
    for place, (table, side) in enumerate(zip(tables, sides, strict=True)):
        labelled, column = estimator.labelled_[place], inputs.columns[place]
        packed = side_message(column, table.ids, table.values, side, labelled)
        (message.left, message.right)[place].CopyFrom(packed)
    store_coefficients(message, coefficients)
