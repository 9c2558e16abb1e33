"""Frozen dataclasses to and from the protobuf messages that have the same fields."""

from dataclasses import is_dataclass
from typing import Annotated, Any, TypeVar, get_args, get_origin

import numpy as np

from fedss.arrays import Matrix, Vector, pack, unpack

Record = TypeVar("Record")
Table = Annotated[Matrix, "two dimensions"]  # a field that is typed Vector has one


def to_fields(value: Any) -> Any:
    """A record as the keywords that its message's constructor takes."""
    if is_dataclass(value):
        return {name: to_fields(getattr(value, name)) for name in value.__dataclass_fields__}
    if isinstance(value, tuple):
        return [to_fields(item) for item in value]
    return pack(value) if isinstance(value, np.ndarray) else value


def from_fields(kind: type[Record], message: Any) -> Record:
    fields = kind.__annotations__.items()
    return kind(**{name: _read(held, message, name) for name, held in fields})


def _read(kind: Any, message: Any, name: str) -> Any:
    value, inner = getattr(message, name), get_args(kind)
    if kind in (Table, Vector):
        matrix = unpack(value, f"the {name}", finite=False)
        return matrix if kind == Table else matrix.ravel()
    if get_origin(kind) is tuple:
        return tuple(item if inner[0] is str else from_fields(inner[0], item) for item in value)
    if type(None) in inner:
        return from_fields(inner[0], value) if message.HasField(name) else None
    return from_fields(kind, value) if isinstance(kind, type) and is_dataclass(kind) else value
