"""report.html: a study's result for a clinician, from the model file alone."""

from pathlib import Path

from fedss.errors import InputError
from fedss.files import PathLike, write_file
from fedss.models import load_model
from fedss.summary.adapter import unpacked
from fedss.v1.model_pb2 import Model
from fedss_server.report.page import page


def report(model: PathLike | Model, out: PathLike) -> Path:
    """Write the report of a study's model to `out`, and return that path."""
    message = model if isinstance(model, Model) else load_model(model)
    name = "The model" if isinstance(model, Model) else str(model)
    if (kind := message.WhichOneof("kind")) != "summary":
        raise InputError(
            f"{name} is {f'a {kind} model' if kind else 'empty'}, and only a study's model has a "
            "report. `fedss show` summarises a model of any kind."
        )
    if not isinstance(model, Model) and Path(out).exists() and Path(out).samefile(model):
        raise InputError(f"{out} is the model itself. Name another file, such as report.html.")
    write_file(out, page(unpacked(message)).encode())
    return Path(out)
