"""The module as `fedss.models.Adapter`: what the commands and the server call."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.counts import families, report
from fedss.counts.cells import Cells
from fedss.counts.fitting import fit_tables
from fedss.counts.groups import labels
from fedss.counts.model import from_message
from fedss.errors import InputError
from fedss.models import Fitted, Tables
from fedss.progress import Progress
from fedss.results import Row
from fedss.tables.filemap import FileMap
from fedss.v1.counts_pb2 import CountsOptions
from fedss.v1.model_pb2 import Model


def fit(
    options: CountsOptions, tables: Tables, progress: Progress, file_map: FileMap | None = None
) -> Fitted:
    if any(role != "data" and sources for role, sources in tables.items()):
        raise InputError('A counts model is fitted on the table "data" alone. Give no other.')
    return fit_tables(options, tables.get("data", ()), file_map)


def predict(model: Model, source: Any, file_map: Any) -> Iterator[Any]:
    from fedss.tables.writing import with_predictions

    result = from_message(model.counts)
    equation, names = result.equation, [f"p_{label}" for label in labels(result.groups)]

    def columns(values: Matrix, _: Any) -> dict[str, Vector]:
        with np.errstate(all="ignore"):  # a missing cell is NaN, and so are its row's results
            eta, second = equation.predictors(Cells(equation.columns, list(values.T), len(values)))
            mean = families.mean_count(equation.family, eta, second, result.groups[0])
            table = families.probabilities(equation.family, eta, second, result.groups)
        table[:, np.isnan(mean)] = np.nan
        return {"prediction": mean, **dict(zip(names, table, strict=True))}

    return with_predictions(source, equation.columns, columns, file_map, strict=True)


def rows(summary: dict[str, Any]) -> list[Row]:
    found: list[Row] = []
    for part, key, ratio in [("mean", "count", "rate_ratio"), ("zero", "zero", "odds_ratio")]:
        for term, numbers in summary[key].items():
            renamed = {name.replace(ratio, "ratio"): value for name, value in numbers.items()}
            found.append({"part": part, "term": term, **renamed})
    if "alpha" in summary:
        found.append({"part": "alpha", "term": "alpha", **summary["alpha"]})
    return found


def describe(model: Model) -> str:
    return report.text(from_message(model.counts))
