"""A question: one named analysis, with the options that `fedss ask` was given."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import count
from typing import Self

from fedss.errors import InputError
from fedss.study.names import check_name
from fedss.v1 import study_pb2

# kind -> the options that it takes besides name, share and where; and how many of them it needs
KINDS = {
    "table": (("columns", "by"), 0),
    "regression": (("formula", "family", "focus"), 1),
    "survival": (("time", "event", "by", "times"), 2),
    "prediction": (("outcome", "columns"), 1),
    "validation": (("outcome", "model", "score", "by"), 1),
}
MAX_MODEL_BYTES = 2**23  # of a model to validate: it travels in the invites
_COMMON = ("kind", "name", "share", "where")


@dataclass(frozen=True)
class Question:
    kind: str
    name: str
    share: float = 0.0  # of the study's whole budget; 0 until it is settled
    where: str = ""
    columns: tuple[str, ...] = ()
    by: str = ""
    formula: str = ""
    family: str = ""
    focus: str = ""
    time: str = ""
    event: str = ""
    times: tuple[float, ...] = ()
    outcome: str = ""
    score: str = ""
    model: bytes = field(default=b"", repr=False)

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f'"{self.kind[:40]}" is no kind of question. Use {", ".join(KINDS)}.')
        check_name(self.name, "a question")
        own, needed = KINDS[self.kind]
        for option, value in vars(self).items():
            if value and option not in (*_COMMON, *own):
                raise InputError(f"A {self.kind} takes no --{option}. Leave it out.")
            if not value and option in own[:needed]:
                raise InputError(f"A {self.kind} needs --{option}. Give it.")
        if not 0 <= self.share <= 1:
            raise InputError(f"--share is {self.share:g}. Give a number above 0, and at most 1.")

    @property
    def options(self) -> dict[str, str]:
        """Those that were given, as text for people."""
        given = {name: getattr(self, name) for name in (*KINDS[self.kind][0], "where")}
        return {name: _text(value) for name, value in given.items() if value}

    def __str__(self) -> str:
        return "; ".join([self.kind, *(f"{name} {text}" for name, text in self.options.items())])

    def to_message(self) -> study_pb2.Question:
        return study_pb2.Question(**vars(self))

    @classmethod
    def from_message(cls, message: study_pb2.Question) -> Self:
        given = {name: getattr(message, name) for name in cls.__dataclass_fields__}
        given.update(columns=tuple(message.columns), times=tuple(message.times))
        return cls(**given)


def default_name(kind: str, taken: Iterable[str]) -> str:
    """The kind, then "regression-2" and so on."""
    used = {name.casefold() for name in taken}
    names = (f"{kind}-{number}" if number > 1 else kind for number in count(1))
    return next(name for name in names if name not in used)


def _text(value: str | bytes | tuple[str | float, ...]) -> str:
    if isinstance(value, bytes):
        return f"with SHA-256 {sha256(value).hexdigest()[:16]}"
    if isinstance(value, str):
        return " ".join(value.split())
    return ", ".join(item if isinstance(item, str) else f"{item:g}" for item in value)
