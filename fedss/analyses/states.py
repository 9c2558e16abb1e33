"""An analysis's state, which is a dataclass, to bytes and back. Every number keeps every bit."""

import json
from dataclasses import fields, is_dataclass
from functools import cache, partial
from io import BytesIO
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

State = TypeVar("State")


def dump_state(state: Any) -> bytes:
    """Fields may hold numbers, text, bytes, arrays, dataclasses, and tuples, lists, dicts with text
    keys and optionals of those. It is a line of JSON, and then the bytes that this points to."""
    tail = BytesIO()
    line = json.dumps(state, default=partial(_plain, tail))
    return b"\n".join([line.encode(), tail.getbuffer()])


def load_state(kind: type[State], content: bytes) -> State:
    line, _, tail = content.partition(b"\n")
    state: State = _typed(kind, json.loads(line, object_hook=partial(_restored, tail)))
    return state


def _plain(tail: BytesIO, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"$array": [value.dtype.str, value.shape, value.tobytes()]}
    if isinstance(value, bytes):
        return {"$bytes": [tail.tell(), tail.write(value)]}
    if isinstance(value, np.generic):
        return value.item()
    return {field.name: getattr(value, field.name) for field in fields(value) if field.init}


def _restored(tail: bytes, found: dict[str, Any]) -> Any:
    match found:
        case {"$array": [kind, shape, content]}:
            return np.frombuffer(content, kind).reshape(shape).copy()
        case {"$bytes": [start, size]}:
            return tail[start : start + size]
    return found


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
