"""From tables to a model and its report, and from a model to predictions."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector, pack
from fedss.errors import InputError
from fedss.models import MAX_MODEL_BYTES, Fitted, Tables, new_model
from fedss.pairwise import report
from fedss.pairwise.columns import with_wins
from fedss.pairwise.effects import Effects
from fedss.pairwise.inputs import Inputs, read_inputs
from fedss.pairwise.kronecker import KroneckerFit
from fedss.pairwise.labels import PairList
from fedss.pairwise.options import PairwiseSettings, read_settings
from fedss.pairwise.partners import AS_NEW
from fedss.pairwise.problem import Problem, prepare
from fedss.pairwise.products import DENSE_ABOVE
from fedss.pairwise.ranking import ScoreFit, ScoreFunction
from fedss.pairwise.sides import BY_ID
from fedss.pairwise.stored import NEW, StoredModel, side_message, store_coefficients
from fedss.pairwise.training import Trained, train
from fedss.pairwise.validation import Validation
from fedss.progress import Progress, say
from fedss.results import Row
from fedss.tables.filemap import FileMap
from fedss.tables.writing import with_predictions
from fedss.v1.model_pb2 import Model
from fedss.v1.pairwise_pb2 import PairwiseModel, PairwiseOptions, PairwiseValidation


def fit(
    options: PairwiseOptions, tables: Tables, progress: Progress, file_map: FileMap | None = None
) -> Fitted:
    options = with_wins(options, tables, file_map)
    settings = read_settings(options, {role for role, sources in tables.items() if sources})
    inputs = read_inputs(options, tables, bool(settings.symmetry), progress, file_map)
    _check_size(inputs, settings)
    progress(f"Fitting {len(inputs.y):,} pairs.")
    left, right = inputs.left.values, inputs.right.values
    problem = prepare(
        left, right, inputs.y, inputs.pairs, settings.kernels, settings.gammas, settings.symmetry
    )
    trained = train(problem, settings, progress)
    model = new_model(pairwise=_heading(settings, inputs, trained))
    _store(model.pairwise, trained, problem, inputs)
    summary = report.summary(model.pairwise)
    if isinstance(trained.kernel, KroneckerFit) and settings.method == "bilinear":
        summary["matrix"] = trained.kernel.bilinear_matrix(left).tolist()
    return Fitted(report.text(model.pairwise), summary, model)


def predict(model: Model, source: Any, file_map: Any) -> Iterator[Any]:
    stored = StoredModel(model.pairwise)
    sides = stored.left, stored.right
    unknown: dict[str, dict[str, None]] = {side.column: {} for side in sides}

    def block(_: Matrix, labels: Mapping[str, Any]) -> dict[str, Vector]:
        named, places = np.all([cells.codes >= 0 for cells in labels.values()], axis=0), []
        for side in sides:
            cells = labels[side.column]
            found = side.ids.find(cells.levels)
            unknown[side.column] |= {cells.levels[at]: None for at in np.flatnonzero(found == NEW)}
            places.append(found[cells.codes[named]])
        prediction = np.full(len(named), np.nan)
        prediction[named] = stored.at(*places)
        return {"prediction": prediction}

    yield from with_predictions(source, (), block, file_map, text=list(unknown))
    for side in sides:
        if ids := list(unknown[side.column]):
            say(f'Column "{side.column}": {side.ids.absence(ids)} {AS_NEW}')


def rows(summary: dict[str, Any]) -> list[Row]:
    scores = {"fitted": summary, "row and column effects": summary.get("baseline")}
    return [
        {"model": name, "c_index": own["c_index"], "mse": own["mse"]}
        for name, own in scores.items()
        if own
    ]


def describe(model: Model) -> str:
    StoredModel(model.pairwise)  # refuses a damaged file
    return report.text(model.pairwise)


def _check_size(inputs: Inputs, settings: PairwiseSettings) -> None:
    """Refuse before the work a model that could not be read back."""
    if settings.kernels == (BY_ID, BY_ID):
        return
    left, right = inputs.left.values, inputs.right.values
    cells = math.prod(np.count_nonzero(np.bincount(side)) for side in inputs.pairs.T)
    coefficients = min(cells, 2 * len(inputs.y) / DENSE_ABOVE)
    if 8 * (coefficients + left.size + (0 if settings.symmetry else right.size)) > MAX_MODEL_BYTES:
        raise InputError(
            f"The model would pass the limit of {MAX_MODEL_BYTES >> 30} GiB. Fit on fewer "
            "objects, or give features in place of similarities."
        )


def _heading(settings: PairwiseSettings, inputs: Inputs, trained: Trained) -> PairwiseModel:
    kernel, effects = trained.kernel, trained.effects
    return PairwiseModel(
        method=settings.method,
        symmetry=settings.symmetry or "",
        outcome=inputs.outcome,
        pairs=len(inputs.y),
        one_set=inputs.left is inputs.right,
        penalty=kernel.penalty if kernel else settings.penalty or 0,
        penalty_chosen=settings.penalty is None,
        effective_dimension=kernel.effective_dimension
        if kernel
        else effects.dimension
        if effects
        else 0,
        effects_mean=effects.mean if effects else 0,
        validation=_validation(trained.held_out),
        baseline=_validation(trained.baseline),
    )


def _validation(held: Validation | None) -> PairwiseValidation | None:
    if held is None:
        return None
    return PairwiseValidation(
        case=held.case,
        method=held.method,
        pairs=len(held.y),
        c_index=held.c_index,
        mse=held.mse,
        variance=held.variance,
    )


def _store(message: PairwiseModel, trained: Trained, problem: Problem, inputs: Inputs) -> None:
    message.right.column = inputs.columns[1]
    for place, table in enumerate([inputs.left, inputs.right][: 1 if problem.sign else 2]):
        side, labelled = problem.sides[place], problem.labelled[place]
        packed = side_message(inputs.columns[place], table.ids, table.values, side, labelled)
        if trained.effects:
            effects = _all_effects(trained.effects, place, problem, table.values)
            packed.effects.CopyFrom(pack(effects))
        (message.left, message.right)[place].CopyFrom(packed)
    if isinstance(kernel := trained.kernel, ScoreFit):
        message.intercept = kernel.function.offset
        store_coefficients(message, kernel.function.weights)
    elif isinstance(kernel, KroneckerFit):
        message.intercept = kernel.function.mean
        store_coefficients(message, kernel.function.coefficients)
    message.all_pairs_known = not isinstance(problem.labels, PairList)
    if not message.all_pairs_known:
        cells = np.unique(inputs.pairs @ [len(inputs.right.ids), 1])
        message.known_pairs = cells.astype("<i8").tobytes()


def _all_effects(effects: Effects, place: int, problem: Problem, objects: Matrix) -> Vector:
    """One side's. An object with no label has the effect that its features predict, or 0."""
    found, labelled = np.zeros(len(objects)), problem.labelled[place]
    if (weights := effects.weights[place]) is not None and len(labelled) < len(objects):
        found = ScoreFunction(problem.sides[place], weights, 0)(objects)
    found[labelled] = (effects.left, effects.right)[place]
    return found
