"""A result in a Python session: as text, as a table in a notebook, and as a data frame."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from fedss.errors import InputError

Row = Mapping[str, Any]


class Tabular:
    """For a class with `text`, its report for people, and `rows`. Leave its `repr` to this."""

    text: str

    @property
    def rows(self) -> Sequence[Row]:
        raise NotImplementedError

    @property
    def notes(self) -> Sequence[str]:
        """What a reader of the table must also know."""
        return ()

    def to_frame(self) -> Any:
        """The rows as a pandas DataFrame."""
        return data_frame(list(self.rows))

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        names = list(dict.fromkeys(name for row in self.rows for name in row))
        head = "".join(f"<th>{escape(name)}</th>" for name in names)
        cells = ("".join(f"<td>{_cell(row.get(name))}</td>" for name in names) for row in self.rows)
        body = "".join(f"<tr>{row}</tr>" for row in cells)
        return (
            f"<table><caption>{escape(self.text.partition(chr(10))[0])}</caption>"
            f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
            + "".join(f"<p>{escape(note)}</p>" for note in self.notes)
            + f"<details><summary>The whole text</summary><pre>{escape(self.text)}</pre></details>"
        )


def data_frame(content: Any, index: Any = None) -> Any:
    """fedss itself needs no pandas, so it may be absent."""
    try:
        import pandas as pd
    except ImportError:
        raise InputError("A data frame needs pandas. Run: pip install pandas") from None
    return pd.DataFrame(content, index=index)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else escape(str(value))
