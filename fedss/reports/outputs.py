"""The files that hold a study's answers: the model, the report, and a CSV for each answer."""

import json
from pathlib import Path
from typing import Any

from fedss.analyses.answers import Answer, Results
from fedss.analyses.stored import results_of
from fedss.files import PathLike, check_output, write_file
from fedss.models import load_model
from fedss.reports.page import study_page
from fedss.v1.model_pb2 import Model


def report(model: PathLike | Model, out: PathLike) -> Path:
    """Write a study's report, and return its path.

    model: the study's model file.
    out: the HTML file to write.
    """
    check_output(out, model)
    message, name = (model, "The model") if isinstance(model, Model) else (load_model(model), model)
    write_file(out, study_page(results_of(message, name)).encode(), secret=True)
    return Path(out)


def write_tables(results: Results, folder: Path) -> None:
    """FOLDER/NAME.csv for each answer."""
    from fedss.tables.writing import write_csv

    folder.mkdir(exist_ok=True)
    for answer in results.answers:
        write_csv([row_batch(answer)], folder / f"{answer.question.name}.csv")


def row_batch(answer: Answer) -> Any:
    """An answer's rows as an Arrow batch: what each is of, then its figures, then its note."""
    import pyarrow as pa

    from fedss.tables.cells import from_objects

    def cell(value: Any) -> Any:
        if isinstance(value, list | dict):
            return json.dumps(value)
        return float(value) if type(value) is int else value

    keys = dict.fromkeys(key for row in answer.rows for key in row)
    names = sorted(keys or ("estimate", "low", "high"), key=lambda key: key == "note")
    cells = [from_objects([cell(row.get(name)) for row in answer.rows]) for name in names]
    return pa.RecordBatch.from_arrays(cells, names=names)
