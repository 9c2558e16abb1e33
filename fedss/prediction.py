"""`predict` and `show`, for a model of any kind."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fedss.arrays import Vector
from fedss.files import PathLike, check_output
from fedss.models import Adapter, Fitted, adapter, load_model
from fedss.v1.model_pb2 import Model

AnyModel = PathLike | Model | Fitted


def predict(
    model: AnyModel, data: Any, out: PathLike | None = None, *, map: PathLike | None = None
) -> Vector:
    """Return the model's predictions for a file or a data frame; with `out`, also write the CSV."""
    from fedss.tables.writing import write_csv

    check_output(out, model, map)
    found = [np.empty(0)]

    def noted() -> Iterator[Any]:
        for batch in predicted_rows(model, data, map):
            found.append(batch.column("prediction").to_numpy(zero_copy_only=False))
            yield batch

    if out is None:
        for _ in noted():
            pass
    else:
        write_csv(noted(), out)
    return np.concatenate(found)


def predicted_rows(model: AnyModel, data: Any, map: PathLike | None) -> Iterator[Any]:
    """The rows of `fedss predict`, as Arrow batches."""
    from fedss.tables.filemap import load_map

    message, kind = _opened(model)
    return kind.predict(message, data, load_map(map))


def show(model: AnyModel) -> str:
    """A summary of the model, for people."""
    message, kind = _opened(model)
    return kind.describe(message)


def _opened(model: AnyModel) -> tuple[Model, Adapter]:
    model = model.model if isinstance(model, Fitted) else model
    message = model if isinstance(model, Model) else load_model(model)
    return message, adapter(str(message.WhichOneof("kind")))
