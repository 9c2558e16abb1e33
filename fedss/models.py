"""The model file, and the table of the kinds of model that it can hold."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

from google.protobuf.message import DecodeError

from fedss.errors import InputError
from fedss.files import PathLike, read_file, write_file
from fedss.progress import Progress
from fedss.results import Row, Tabular
from fedss.v1.model_pb2 import Model

FORMAT_VERSION = 2
MAX_MODEL_BYTES = 2**30

Tables = Mapping[str, Sequence[Any]]  # paths or data frames, by role; the main one is "data"


@dataclass(frozen=True, repr=False)
class Fitted(Tabular):
    """What a module's fit gives, on this machine or on a pool."""

    text: str  # for people
    summary: dict[str, Any]  # for --json
    model: Model  # for `fedss.predict`

    @property
    def rows(self) -> list[Row]:
        """A counts model's coefficients; for the other modules, the held-out scores."""
        return adapter(str(self.model.WhichOneof("kind"))).rows(self.summary)

    @property
    def notes(self) -> list[str]:
        return list(self.summary.get("notes", ()))


AnyModel = PathLike | Model | Fitted


class Adapter(Protocol):
    """What `fedss.KIND.adapter` offers for each module."""

    def fit(self, options: Any, tables: Tables, progress: Progress, file_map: Any = None) -> Fitted:
        """`options` is the kind's own message. `file_map` is that of the table "data"."""

    def predict(self, model: Model, source: Any, file_map: Any) -> Iterator[Any]:
        """Yield the rows of `fedss predict` as Arrow batches, with a `prediction` column."""

    def rows(self, summary: dict[str, Any]) -> list[Row]:
        """A fit's JSON as tidy rows."""

    def describe(self, model: Model) -> str:
        """The text of `fedss show`."""


def adapter(kind: str) -> Adapter:
    """`kind` is the name of a field in Model's `kind`, and so never the file's own text."""
    module: Any = import_module(f"fedss.{kind}.adapter")
    found: Adapter = module
    return found


def is_study(model: Model) -> bool:
    return model.WhichOneof("kind") in ("study", "summary")


def new_model(**kind: Any) -> Model:
    return Model(format_version=FORMAT_VERSION, **kind)


def save_model(model: Model, path: PathLike) -> None:
    write_file(path, model.SerializeToString(), secret=True)  # it may hold rows


def model_of(model: AnyModel) -> Model:
    model = model.model if isinstance(model, Fitted) else model
    return model if isinstance(model, Model) else load_model(model)


def load_model(path: PathLike) -> Model:
    return parse_model(read_file(path, "a model", MAX_MODEL_BYTES), str(path))


def parse_model(content: bytes, name: str) -> Model:
    try:
        model = Model.FromString(content)
    except DecodeError:
        model = Model()
    if model.format_version > FORMAT_VERSION:
        raise InputError(
            f"{name} has model format {model.format_version}, and this fedss reads up to "
            f"{FORMAT_VERSION}. Upgrade fedss."
        )
    if not model.format_version or model.WhichOneof("kind") is None:
        raise InputError(f"{name} is not a fedss model, or is cut short. Give a whole .fedss file.")
    return model


@contextmanager
def reading_model() -> Iterator[None]:
    """Around code that unpacks a model's fields: say what a fault in them means."""
    try:
        yield
    except InputError as error:
        cause = str(error).rstrip(".")
        raise InputError(f"The model file is damaged: {cause}. Get a fresh copy.") from None
