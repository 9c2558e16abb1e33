"""Checks on a module's options, which may come from a command, a program or a remote analyst."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, TypeVar

from google.protobuf.message import Message

from fedss.errors import InputError

Options = TypeVar("Options", bound=Message)


def one_of(value: Any, name: str, choices: Iterable[str | None]) -> None:
    if value not in (choices := list(choices)):
        raise InputError(f"The {name} is {value!r}. Choose from {', '.join(map(str, choices))}.")


def number(value: Any, name: str, low: float, high: float) -> float:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"The {name} is {value!r}. Give a number from {low:g} to {high:g}.")
    return float(value)


def whole_number(value: Any, name: str, low: int, high: int) -> int:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"The {name} is {value!r}. Give a whole number from {low:,} to {high:,}.")
    return int(value)


def options_message(kind: type[Options], **fields: Any) -> Options:
    """A module's options from a program's keywords. None leaves the default."""
    message, known = kind(), kind.DESCRIPTOR.fields_by_name
    for name, value in fields.items():
        if name not in known:
            raise InputError(f"There is no option `{name}`. Choose from {', '.join(known)}.")
        if known[name].is_repeated and isinstance(value, str):  # or its letters would be taken
            raise InputError(f'`{name}` is the text "{value}". Give a list.')
        try:
            message.MergeFrom(kind(**{name: value}))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"`{name}` is a {type(value).__name__}, and will not do: {error}. "
                f"Give {_expected(known[name])}."
            ) from None
    return message


def _expected(field: Any) -> str:
    if field.message_type:
        return f"a dict of {' and '.join(field.message_type.fields_by_name)}"
    one = {
        field.TYPE_STRING: "text, such as a column's name",
        field.TYPE_BOOL: "True or False",
        field.TYPE_DOUBLE: "a number",
    }.get(field.type, "a whole number from 0 up")
    return f"a list, with each item {one}" if field.is_repeated else one
