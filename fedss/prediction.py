"""`predict` and `show`, for a model of any kind."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from fedss.files import PathLike, check_output
from fedss.models import Adapter, Fitted, adapter, load_model
from fedss.results import data_frame
from fedss.v1.model_pb2 import Model

AnyModel = PathLike | Model | Fitted


def predict(
    model: AnyModel,
    data: Any,
    out: PathLike | None = None,
    *,
    map: PathLike | None = None,
    as_frame: bool = False,
) -> Any:
    """Return an array of the model's predictions.

    model: a model's file, a model, or the result of a module's `fit`.
    data: the rows to predict for: a path or a data frame.
    out: where to write the CSV of `fedss predict` as well.
    map: a map file, with the names, codes and units of `data`.
    as_frame: return a pandas DataFrame of all the columns that the command adds, such as a counts
        model's group probabilities.
    """
    from fedss.tables.writing import write_csv

    check_output(out, model, map)
    message = _opened(model)[0]
    by_bag = message.WhichOneof("kind") == "distributions"  # its rows are not the input's
    found: dict[str, list[Any]] = defaultdict(list)

    def noted() -> Iterator[Any]:
        for batch in predicted_rows(message, data, map):
            names = batch.schema.names
            added = names[0 if by_bag else names.index("prediction") :]
            for name in added if as_frame else ["prediction"]:
                found[name].append(batch.column(name).to_numpy(zero_copy_only=False))
            yield batch

    if out is None:
        for _ in noted():
            pass
    else:
        write_csv(noted(), out)
    if not as_frame:
        return np.concatenate([np.empty(0), *found["prediction"]])
    frame = data_frame({name: np.concatenate(parts) for name, parts in found.items()})
    if not by_bag and isinstance(data, type(frame)) and len(data) == len(frame):
        frame.index = data.index
    return frame


def predicted_rows(model: AnyModel, data: Any, map: PathLike | None) -> Iterator[Any]:
    """The rows of `fedss predict`, as Arrow batches."""
    from fedss.tables.filemap import load_map

    message, kind = _opened(model)
    return kind.predict(message, data, load_map(map))


def show(model: AnyModel) -> str:
    """A summary of the model, for people.

    model: a model's file, a model, or the result of a module's `fit`.
    """
    message, kind = _opened(model)
    return kind.describe(message)


def _opened(model: AnyModel) -> tuple[Model, Adapter]:
    model = model.model if isinstance(model, Fitted) else model
    message = model if isinstance(model, Model) else load_model(model)
    return message, adapter(str(message.WhichOneof("kind")))
