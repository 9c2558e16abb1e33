"""A site's map: how its own file differs from what the study declares."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fedss.errors import InputError
from fedss.files import PathLike, read_file
from fedss.tables.cells import spelled
from fedss.tables.spelling import listed, name_key, quoted

FORMAT_VERSION = 1
MAX_MAP_BYTES = 2**20


@dataclass(frozen=True)
class ColumnMap:
    name: str | None = None  # in the site's file
    levels: Mapping[str, str] = field(default_factory=dict)  # the file's spelling -> the study's
    missing: tuple[str, ...] = ()
    factor: float = 1.0
    offset: float = 0.0
    decimal: str | None = None
    confirmed: bool = False  # values far outside the public range are real


@dataclass(frozen=True)
class FileMap:
    columns: Mapping[str, ColumnMap] = field(default_factory=dict)  # by the study's name
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    sheet: str | int | None = None
    header: tuple[str, ...] = ()  # the names of a file that has none
    totals: bool = True  # whether the last rows may be totals; no map file sets this

    def column(self, name: str) -> ColumnMap:
        if name in self.columns:
            return self.columns[name]
        key = name_key(name)
        return next((own for to, own in self.columns.items() if name_key(to) == key), ColumnMap())


class MappedPath(str):
    """A file's path that brings its map along, through code that only passes tables on."""

    file_map: FileMap

    @classmethod
    def of(cls, path: str, file_map: FileMap) -> "MappedPath":
        mapped = cls(path)
        mapped.file_map = file_map
        return mapped


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)


def _is_cell(value: Any) -> bool:
    return isinstance(value, str | bool) or _is_number(value)


def _are_cells(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_cell, value))


# setting -> (whether a value will do, an example)
_SHARED = {
    "missing": (_are_cells, '[999, "refused"]'),
    "decimal": (lambda value: value in (".", ","), '","'),
}
_FILE = _SHARED | {
    "version": (lambda value: value == FORMAT_VERSION, "1, or upgrade fedss"),
    "sheet": (lambda value: type(value) in (str, int), '"Patients"'),
    "header": (_are_cells, '["age", "sex"]'),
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
    "confirmed": (lambda value: isinstance(value, bool), "true"),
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
            f"{path} is not valid TOML: {error}. Put names and text in double quotes."
        ) from None
    settings.pop("version", None)
    settings["columns"] = {
        name: ColumnMap(**_checked(own, _COLUMN, f"{path}, {section(name)}"))
        for name, own in settings.get("columns", {}).items()
    }
    return FileMap(**settings)


def section(name: str) -> str:
    """The heading under which a map speaks of this column."""
    return f"[columns.{name if name.isascii() and name.isidentifier() else quoted(name)}]"


def advice(name: str, setting: str) -> str:
    return f"put `{setting}` under {section(name)} in a map file (--map)"


def _checked(settings: Any, allowed: Mapping[str, Any], place: str) -> dict[str, Any]:
    if not isinstance(settings, dict):
        raise InputError(f'{place} must be a section, with lines such as name = "Alter" below it.')
    for key, value in settings.items():
        if key not in allowed:
            raise InputError(f"{place}: {quoted(key)} is no setting here. Use {listed(allowed)}.")
        will_do, example = allowed[key]
        if not will_do(value):
            raise InputError(f"{place}: {key} cannot be {value!r}. Write it as {key} = {example}.")
        if isinstance(value, list):
            settings[key] = tuple(map(spelled, value))
        elif key == "levels":
            settings[key] = {own: spelled(level) for own, level in value.items()}
    return settings
