"""Protobuf messages from another party, read whole or not at all."""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from fedss.errors import InputError

Parsed = TypeVar("Parsed", bound=Message)


def parse_strictly(kind: type[Parsed], content: bytes) -> Parsed:
    """A field that this version does not know might be a filter, or a term that it cannot show."""
    try:
        message = kind.FromString(content)
    except DecodeError:
        raise InputError("it is damaged") from None
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise InputError("it has a field that this version of fedss does not know")
    return message
