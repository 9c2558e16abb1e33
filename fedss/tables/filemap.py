"""A site's map: how its own file differs from what the study declares."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from fedss.errors import InputError
from fedss.files import PathLike, read_file
from fedss.tables.cells import spelled
from fedss.tables.spelling import listed, name_key, quoted

FORMAT_VERSION = 1
MAX_MAP_BYTES = 2**20


class Blank(str):
    """What only the user can fill in. It has no quotes, so a map that still has one is refused."""


NAME, LEVEL, NUMBER = Blank("NAME"), Blank("LEVEL"), Blank("NUMBER")


class MapNeeded(InputError):
    """A fault that a map can cure. The message's first line is the cause, and the rest the cure."""

    @property
    def cause(self) -> str:
        return str(self).partition("\n")[0]


class NoHeader(MapNeeded):
    pass


class NotANumber(MapNeeded):
    pass


@dataclass(frozen=True)
class ColumnMap:
    name: str | None = None  # in the site's file
    levels: Mapping[str, str] = field(default_factory=dict)  # the file's spelling -> the study's
    missing: tuple[str, ...] = ()
    factor: float = 1.0
    offset: float = 0.0
    decimal: str | None = None
    unit: str | None = None  # written before or after the numbers
    dates: str | None = None
    confirmed: bool = False  # values far outside the public range are real


_UNMAPPED = ColumnMap()


@dataclass(frozen=True)
class FileMap:
    columns: Mapping[str, ColumnMap] = field(default_factory=dict)  # by the study's name
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    sheet: str | int | None = None
    header: tuple[str, ...] = ()  # the names of a file that has none
    encoding: str | None = None
    dates: str | None = None  # "day-first" or "month-first"
    hidden_rows: str | None = None  # "skip" or "read"
    checkboxes: str | None = None  # "labels": a ticked box holds its label, and another nothing
    totals: bool = True  # whether a row may be one of totals
    person: str | None = None  # the site's own person column, by its name in the file
    one_row_per_person: bool = False

    def column(self, name: str) -> ColumnMap:
        if name in self.columns:
            return self.columns[name]
        alike = (own for to, own in self.columns.items() if name_key(to) == name_key(name))
        return next(alike, _UNMAPPED)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)


def _is_cell(value: Any) -> bool:
    return isinstance(value, str | bool | date) or _is_number(value)


def _are_cells(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_cell, value))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool)


def _is_encoding(value: Any) -> bool:
    try:
        return bool(str.encode("a", value))
    except (LookupError, TypeError, ValueError):
        return False


# setting -> (whether a value will do, an example)
_SHARED = {
    "missing": (_are_cells, '[999, "refused"]'),
    "decimal": (lambda value: value in (".", ","), '","'),
    "dates": (lambda value: value in ("day-first", "month-first"), '"day-first" or "month-first"'),
}
_FILE = _SHARED | {
    "version": (lambda value: value == FORMAT_VERSION, "1, or upgrade fedss"),
    "sheet": (lambda value: type(value) in (str, int), '"Patients"'),
    "header": (_are_cells, '["age", "sex"]'),
    "encoding": (_is_encoding, '"windows-1250"'),
    "hidden_rows": (lambda value: value in ("skip", "read"), '"skip" or "read"'),
    "checkboxes": (lambda value: value == "labels", '"labels"'),
    "totals": (_is_flag, "false"),
    "person": (_is_text, '"patient_id"'),
    "one_row_per_person": (_is_flag, "true"),
    "columns": (lambda value: isinstance(value, dict), '{ age = { name = "Alter" } }'),
}
_COLUMN = _SHARED | {
    "name": (lambda value: isinstance(value, str), '"Alter"'),
    "levels": (
        lambda value: isinstance(value, dict) and _are_cells(list(value.values())),
        '{ "M" = "male", "F" = "female" }',
    ),
    "factor": (lambda value: _is_number(value) and value != 0, "0.001"),
    "offset": (_is_number, "-17.78"),
    "unit": (_is_text, '"%"'),
    "confirmed": (_is_flag, "true"),
}


def load_map(path: PathLike | None) -> FileMap:
    if path is None:
        return FileMap()
    import tomllib

    from fedss.tables.formats.decoding import decoded

    content = decoded(read_file(path, "a map", MAX_MAP_BYTES), str(path))
    try:
        settings = _checked(tomllib.loads(content), _FILE, str(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put names and text in double quotes, and keep a "
            "column's settings together: as lines that start with columns.NAME, or in its section."
        ) from None
    settings.pop("version", None)
    if "person" in settings and settings.get("one_row_per_person"):
        raise InputError(f"{path} has both person and one_row_per_person. Keep the one that holds.")
    settings["columns"] = {
        name: ColumnMap(**_checked(own, _COLUMN, f"{path}, {section(name)}"))
        for name, own in settings.get("columns", {}).items()
    }
    return FileMap(**settings)


def section(name: str) -> str:
    """The heading under which a map speaks of this column."""
    return f"[columns.{_key(name)}]"


def line(setting: str, value: Any, column: str | None = None) -> str:
    """A line of a map, ready to paste at its top."""
    return f"`{f'columns.{_key(column)}.' if column else ''}{setting} = {_toml(value)}`"


def advice(setting: str, value: Any, column: str | None = None) -> str:
    return f"put {line(setting, value, column)} in a map file (--map)"


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _toml(name)


def _toml(value: Any) -> str:
    if isinstance(value, Blank):
        return value
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(key)} = {_toml(to)}' for key, to in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, float):
        return spelled(value)
    # JSON's strings are TOML's. What a terminal would not show as it is gets an escape.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() and c != "`" else f"\\U{ord(c):08x}" for c in text)


def _checked(settings: Any, allowed: Mapping[str, Any], place: str) -> dict[str, Any]:
    if not isinstance(settings, dict):
        raise InputError(f'{place} must be a section, with lines such as name = "Alter" below it.')
    for key, value in settings.items():
        if key not in allowed:
            cure = f"Use {listed(allowed, 20)}"
            cure = "Move its line above the first section" if key in _FILE else cure
            raise InputError(f"{place}: {quoted(key)} is no setting here. {cure}.")
        will_do, example = allowed[key]
        if not will_do(value):
            raise InputError(f"{place}: {key} cannot be {value!r}. Write it as {key} = {example}.")
        if isinstance(value, list):
            settings[key] = tuple(map(spelled, value))
        elif key == "levels":
            settings[key] = {own: spelled(level) for own, level in value.items()}
    return settings
