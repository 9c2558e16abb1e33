"""The invite file: all that a site or an analyst needs to find and trust the aggregator."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from google.protobuf import json_format

from fedss.errors import InputError
from fedss.files import PathLike, read_file
from fedss.study.terms import Terms
from fedss.v1 import study_pb2

FORMAT_VERSION = 1
PROTOCOL_VERSION = 2
SERVER_NAME = "fedss-aggregator"  # in every aggregator's certificate, so that any address works
DEFAULT_ADDRESS = "127.0.0.1:7433"
MAX_INVITE_BYTES = 2**24
_ADDRESS = re.compile(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


@dataclass(frozen=True)
class Invite:
    name: str
    role: str  # "site" or "analyst"
    address: str
    authority: str
    token: str = field(repr=False)
    terms: bytes = field(default=b"", repr=False)

    @cached_property
    def study(self) -> Terms:
        if self.role != "site":
            raise InputError(
                f"This is an analyst's invite ({self.name}), and cannot contribute to a study. "
                "Ask the coordinator for your site's invite."
            )
        terms = Terms.parse(self.terms)
        if self.name not in terms.sites:
            raise InputError("The invite's site is not in its study. Ask for a fresh invite.")
        return terms

    def to_bytes(self) -> bytes:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        message = study_pb2.Invite(format_version=FORMAT_VERSION, **fields)
        return (json_format.MessageToJson(message) + "\n").encode()

    @classmethod
    def read(cls, path: PathLike) -> Self:
        content = read_file(path, "an invite", MAX_INVITE_BYTES)
        message = study_pb2.Invite()
        try:
            json_format.Parse(content.decode("utf-8-sig"), message, ignore_unknown_fields=True)
        except (json_format.ParseError, UnicodeError):
            message.Clear()
        if message.format_version > FORMAT_VERSION:
            raise InputError(f"{path} has invite format {message.format_version}. Upgrade fedss.")
        if not (message.format_version and message.authority and message.token):
            raise InputError(
                f"{path} is not a fedss invite, or was damaged on its way. "
                "Ask the coordinator to send it again, as an attachment."
            )
        return cls(*(getattr(message, name) for name in cls.__dataclass_fields__))


def split_address(address: str, place: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found[2]) < 2**16:
        raise InputError(f'{place} is "{address}". Give HOST:PORT, such as study.example.org:7433.')
    return found[1], int(found[2])
