"""`fedss predict` and `fedss show` for a study's model."""

from collections.abc import Iterator
from typing import Any

from fedss.models import reading_model
from fedss.summary.model import SummaryModel
from fedss.v1.model_pb2 import Model


def predict(model: Model, source: Any, file_map: Any) -> Iterator[Any]:
    from fedss.tables.writing import with_predictions

    fitted = unpacked(model)
    columns = fitted.terms.schema.predictors
    return with_predictions(
        source, columns, lambda values, _: {"prediction": fitted.predict(values)}, file_map
    )


def describe(model: Model) -> str:
    fitted = unpacked(model)
    return f"{fitted.terms.title}: {len(fitted.coefficients)} features kept."


def unpacked(model: Model) -> SummaryModel:
    with reading_model():
        return SummaryModel.from_message(model.summary)
