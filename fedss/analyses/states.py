"""An analysis's state, which is a dataclass, to bytes and back. Every number keeps every bit."""

import json
from base64 import b64decode, b64encode
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

State = TypeVar("State")


def dump_state(state: Any) -> bytes:
    """Fields may hold numbers, text, bytes, arrays, dataclasses, and tuples, lists, dicts with text
    keys and optionals of those."""
    return json.dumps(state, default=_plain).encode()


def load_state(kind: type[State], content: bytes) -> State:
    state: State = _typed(kind, json.loads(content, object_hook=_restored))
    return state


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"$array": [value.dtype.str, value.shape, value.tobytes()]}
    if isinstance(value, bytes):
        return {"$bytes": b64encode(value).decode()}
    if isinstance(value, np.generic):
        return value.item()
    return {field.name: getattr(value, field.name) for field in fields(value) if field.init}


def _restored(found: dict[str, Any]) -> Any:
    if "$array" in found:
        kind, shape, content = found["$array"]
        return np.frombuffer(content, kind).reshape(shape).copy()
    return b64decode(found["$bytes"]) if "$bytes" in found else found


def _typed(kind: Any, value: Any) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if not isinstance(value, list | dict) or kind is Any:
        return value
    if origin in (Union, UnionType):
        return _typed(next(one for one in inner if one is not type(None)), value)
    if isinstance(value, dict):
        if isinstance(kind, type) and is_dataclass(kind):
            return kind(**{name: _typed(_hints(kind)[name], one) for name, one in value.items()})
        return {key: _typed(inner[1], one) for key, one in value.items()}
    if origin is None:  # a named tuple
        return kind(*map(_typed, _hints(kind).values(), value))
    if origin is tuple and Ellipsis not in inner:
        return tuple(map(_typed, inner, value))
    return (list if origin is list else tuple)(_typed(inner[0], one) for one in value)


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
