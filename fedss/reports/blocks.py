"""What a section is made of. The page and the terminal each know how to show these.

`fedss.reports.KIND.blocks(answer, results)` makes them, from the model file alone. Their text is
plain, and is escaped where it is shown.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    """The answer in a sentence or two."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Facts:
    items: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """A row's first cell names it, and is indented if it starts with a space. It may stop short."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    legend: str = ""


@dataclass(frozen=True)
class Drawing:
    """A template and its values, for the page alone. With a caption, it is a numbered figure."""

    template: str
    values: Mapping[str, Any]
    caption: str = ""


@dataclass(frozen=True)
class Methods:
    """For a paper, on the page alone. The sentences on the study and its privacy are added."""

    text: str


Block = Result | Paragraph | Facts | Table | Drawing | Methods
