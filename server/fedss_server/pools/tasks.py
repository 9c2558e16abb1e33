"""What a worker process does. It runs in the task's folder, where "in" holds the request."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from fedss.errors import FedssError, InputError
from fedss.models import MAX_MODEL_BYTES, adapter, load_model, save_model
from fedss.prediction import predicted_rows
from fedss.progress import Progress
from fedss.tables.cells import as_text, to_floats
from fedss.tables.filemap import load_map
from fedss.tables.source import open_table
from fedss.v1 import analyst_pb2 as wire
from fedss_server.pools import uploads

FRAME = "The data frame"  # what the reader calls a table that is not a file
MAP = "request-map.toml"


def check(_: Progress) -> dict[str, Any]:
    """Read an upload through, as a module will."""
    start = wire.UploadStart.FromString(Path("in").read_bytes())
    path = uploads.as_file(start).absolute()
    with _titled({str(path): start.label or "The upload"}):
        table = open_table(uploads.as_source(path), start.columns)
        rows, digest = uploads.count_and_digest(table)
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    return {"file": path.name, "columns": table.header, "rows": rows, "digest": digest}


def fit(
    progress: Progress, files: str, sources: list[dict[str, str]], scheduler: str | None
) -> dict[str, Any]:
    request = wire.StartFitRequest.FromString(Path("in").read_bytes())
    kind = str(request.WhichOneof("module"))
    tables: dict[str, list[Any]] = {}
    titles, frames = {}, []
    for source in sources:
        path = Path(files, source["file"])
        tables.setdefault(source["role"], []).append(table := uploads.as_source(path))
        titles[str(path)] = source["title"]
        frames += [source["title"]] * isinstance(table, pa.Table)
    titles[FRAME] = " or ".join(frames) or FRAME
    Path(MAP).write_bytes(request.map.encode())
    titles[MAP] = "The map"
    cluster = {"scheduler": scheduler} if scheduler and kind == "distributions" else {}
    if cluster:
        progress("Running on the aggregator's Dask cluster, whose workers must share its disk.")
    with _titled(titles, ", ".join(f'"{pool}"' for pool in request.pools)):
        fitted = adapter(kind).fit(
            getattr(request, kind),
            tables,
            lambda line: progress(_retitled(line, titles)),
            load_map(MAP),
            **cluster,
        )
    if fitted.model.ByteSize() > MAX_MODEL_BYTES:
        raise InputError("The model is too large for a model file. Fit a smaller one.")
    save_model(fitted.model, "out.fedss")
    return {
        "text": _retitled(fitted.text, titles),
        "summary_json": _retitled(
            json.dumps(fitted.summary), {old: json.dumps(new)[1:-1] for old, new in titles.items()}
        ),
    }


def predict(_: Progress, model: str) -> dict[str, Any]:
    request = wire.PredictRequest.FromString(Path("in").read_bytes())
    rows = pa.Table.from_batches([uploads.as_batch(request.columns, request.rows)])
    reply = wire.PredictReply()
    with _titled({FRAME: "The request", model: "The model"}):
        for batch in predicted_rows(load_model(model), rows, None):
            reply.columns[:] = batch.schema.names
            reply.predictions.extend(to_floats(batch.column("prediction")).tolist())
            for cells in zip(
                *(as_text(column).to_pylist() for column in batch.columns), strict=True
            ):
                reply.rows.add(cells=[cell or "" for cell in cells])
    Path("out").write_bytes(reply.SerializeToString())
    return {}


TASKS: dict[str, Callable[..., dict[str, Any]]] = {"check": check, "fit": fit, "predict": predict}


@contextmanager
def _titled(titles: Mapping[str, str], pools: str = "") -> Iterator[None]:
    """Have errors name the analyst's own tables, and not the aggregator's files."""
    try:
        yield
    except FedssError as error:
        cause = _retitled(str(error), titles)
        named = not pools or cause != str(error)
        raise type(error)(cause if named else f"pool {pools}: {cause}") from None


def _retitled(text: str, titles: Mapping[str, str]) -> str:
    for name, title in titles.items():
        if name.endswith(".parquet"):  # its rows are counted with no header
            text = text.replace(f"{name}, row ", f"{title}, data row ")
        text = text.replace(name, title)
    return text
