"""A study's answers in a model file."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from fedss.analyses.answers import Answer, Results
from fedss.arrays import Matrix, Vector
from fedss.errors import InputError
from fedss.formulas.building import columns_of, evaluate, stack
from fedss.models import is_study, reading_model
from fedss.tables.spelling import listed
from fedss.v1.model_pb2 import Model

# The places of the study's columns that it reads, and a function of rows that hold just those.
# It gives the prediction; or named columns, of which "prediction" is the first.
Predictor = tuple[Sequence[int], Callable[[Matrix], Vector | dict[str, Vector]]]


def results_of(model: Model, name: object = "The model") -> Results:
    if not is_study(model):
        kind = model.WhichOneof("kind")
        raise InputError(
            f"{name} is {f'a {kind} model' if kind else 'empty'}, and only a study's model has "
            "answers and a report. `fedss show` summarises a model of any kind."
        )
    with reading_model():
        if model.HasField("study"):
            return Results.from_message(model.study)
        from fedss.analyses.prediction.upgrade import upgrade_model

        return Results.from_message(upgrade_model(model.summary))


def predicting(results: Results, name: str | None) -> Answer:
    """The answer of that name, or else the only one that predicts."""
    able = {answer.question.name: answer for answer in results.answers if answer.model}
    if name in able or (name is None and len(able) == 1):
        return able[name or next(iter(able))]
    if not able:
        raise InputError("No answer in this study predicts. Ask for a prediction or a regression.")
    cause = f'No answer named "{name}" predicts' if name else "Several answers predict"
    raise InputError(f"{cause}. Give --question with one of {listed(able)}.")


def predictor(answer: Answer, results: Results) -> Predictor:
    """A kind whose answers have a `model` offers `predictor(answer, terms)`."""
    kind = import_module(f"fedss.analyses.{answer.question.kind}")
    with reading_model():
        if not hasattr(kind, "predictor"):
            raise InputError(f"a {answer.question.kind} has no model")
        found: Predictor = kind.predictor(answer, results.terms)
    return found


def predicted_by_answer(
    model: Model, name: str | None, source: Any, file_map: Any
) -> Iterator[Any]:
    """The rows of `fedss predict`. The file needs only the columns that the answer comes from."""
    from fedss.tables.writing import with_predictions

    results = results_of(model)
    places, predict = predictor(predicting(results, name), results)
    variables = results.terms.variables
    held = [value for _, value in variables.undated]
    needed = sorted({at for place in places for at in columns_of(held[place])})
    wanted = stack([held[place] for place in places] or [0])

    def predicted(values: Matrix, _: object) -> dict[str, Vector]:
        inputs = np.full((len(variables.inputs), len(values)), np.nan).T
        inputs[:, needed] = values
        found = predict(evaluate([wanted], inputs)[0][:, : len(places)])
        return found if isinstance(found, dict) else {"prediction": found}

    return with_predictions(source, [variables.inputs[at] for at in needed], predicted, file_map)
