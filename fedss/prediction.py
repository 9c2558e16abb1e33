"""`predict` and `show`, for a model of any kind."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from fedss.errors import InputError
from fedss.files import PathLike, check_output
from fedss.models import AnyModel, adapter, is_study, model_of
from fedss.results import data_frame


def predict(
    model: AnyModel,
    data: Any,
    out: PathLike | None = None,
    *,
    map: PathLike | None = None,
    question: str | None = None,
    as_frame: bool = False,
) -> Any:
    """Return an array of the model's predictions.

    model: a model's file, a model, or the result of a module's `fit`.
    data: the rows to predict for: a path or a data frame.
    out: where to write the CSV of `fedss predict` as well.
    map: a map file, with the names, codes and units of `data`.
    question: the name of the answer to predict by, where several of a study's can.
    as_frame: return a pandas DataFrame of all the columns that the command adds, such as a counts
        model's group probabilities.
    """
    from fedss.tables.writing import write_csv

    check_output(out, model, map)
    message = model_of(model)
    by_bag = message.WhichOneof("kind") == "distributions"  # its rows are not the input's
    found: dict[str, list[Any]] = defaultdict(list)

    def noted() -> Iterator[Any]:
        for batch in predicted_rows(message, data, map, question):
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


def predicted_rows(
    model: AnyModel, data: Any, map: PathLike | None, question: str | None = None
) -> Iterator[Any]:
    """The rows of `fedss predict`, as Arrow batches."""
    from fedss.tables.filemap import load_map

    if is_study(message := model_of(model)):
        from fedss.analyses.stored import predicted_by_answer

        return predicted_by_answer(message, question, data, load_map(map))
    if question is not None:
        raise InputError("Only a study's model has questions. Leave out --question.")
    return adapter(str(message.WhichOneof("kind"))).predict(message, data, load_map(map))


def show(model: AnyModel, *, json: bool = False) -> Any:
    """A study's answers, or a summary of a module's model, as text for people.

    model: a model's file, a model, or the result of a module's `fit`.
    json: return a study's answers as the dict that `fedss show --json` prints.
    """
    if not (is_study(message := model_of(model)) or json):
        return adapter(str(message.WhichOneof("kind"))).describe(message)
    from fedss.analyses.stored import results_of
    from fedss.reports.terminal import study_text

    return results_of(message).as_json() if json else study_text(results_of(message))
