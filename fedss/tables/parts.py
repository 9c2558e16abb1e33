"""The tables that a list of sources, a folder, a Parquet data set or a zip archive holds."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from urllib.parse import unquote

from fedss.errors import InputError

MAX_PARTS = 10_000
MAX_UNPACKED_BYTES = 2**30  # of what must be held in memory whole
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
# What systems and people leave beside tables. Any other file is read, and stops the reading if it
# is no table: a part that was passed over would be lost unnoticed.
_BYSTANDER = re.compile(
    r"(\.|~\$).*|_\w+|(readme|licen[cs]e)(\.\w+)?|thumbs\.db|desktop\.ini"
    r"|.*\.(md|pdf|docx?|png|jpe?g|toml|invite|fedss)",
    re.IGNORECASE,
)
_HIDDEN_FOLDER = re.compile(r"\..*|__MACOSX|_temporary")


@dataclass(frozen=True)
class Part:
    """One saved table."""

    path: Path
    member: str | None = None  # its name, if `path` is a zip archive
    partition: tuple[tuple[str, str], ...] = ()  # the columns that its folders name, as `year=2024`

    def __str__(self) -> str:
        return str(self.path / self.member.lstrip("/") if self.member else self.path)

    @contextmanager
    def open(self) -> Iterator[Any]:
        if self.member is None:
            with self.path.open("rb") as file:
                yield file
            return
        with _archive(self.path) as archive:
            if archive.getinfo(self.member).flag_bits & 1:
                raise InputError(f"{self.path} has a password. Unpack it, and give its tables.")
            with archive.open(self.member) as member:
                yield member

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        """A member is unpacked into memory, so that no copy of its rows is left on a disk."""
        with self.open() as file:
            if self.member is not None:
                file = io.BytesIO(file.read(MAX_UNPACKED_BYTES + 1))
                if file.getbuffer().nbytes > MAX_UNPACKED_BYTES:
                    limit = f"{MAX_UNPACKED_BYTES >> 30} GB"
                    raise InputError(f"{self} is larger than {limit}. Unpack the archive first.")
            yield file


def parts(sources: Any) -> list[Any]:
    """One source for each table, in order. A plain path or a data frame stays as it is."""
    given = sources if isinstance(sources, list | tuple) else [sources]
    if not given:
        raise InputError("There is no table to read. Give at least one.")
    return [part for source in given for part in _within(source)]


def file_of(source: Any) -> Path | None:
    """The file on disk that holds a source, unless it is a data frame."""
    if isinstance(source, Part):
        return source.path
    return Path(source) if isinstance(source, str | os.PathLike) else None


def _within(source: Any) -> list[Any]:
    if not isinstance(source, str | os.PathLike):
        return [source]
    path = Path(source)
    if path.is_dir():
        found = _in_folder(path)
    elif (members := _members(path)) is not None:
        found = [Part(path, n, _partition(PurePosixPath(n))) for n in sorted(members)]
    else:
        return [source]
    if not found:
        raise InputError(f"{path} holds no table. Give a table, or a folder or an archive of them.")
    if len(found) > MAX_PARTS:
        raise _too_many(path)
    return found


def _in_folder(folder: Path) -> list[Any]:
    def unreadable(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Give other tables.")

    found: list[Any] = []
    for place, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        folders[:] = sorted(name for name in folders if not _HIDDEN_FOLDER.fullmatch(name))
        for path in (Path(place, n) for n in sorted(names) if not _BYSTANDER.fullmatch(n)):
            partition = _partition(path.relative_to(folder))
            found += [Part(path, None, partition)] if partition else _within(str(path))
        if len(found) > MAX_PARTS:
            raise _too_many(folder)
    return found


def _members(path: Path) -> list[str] | None:
    """The tables of a zip archive. A workbook is a zip file too, and is one table."""
    if not path.is_file() or not zipfile.is_zipfile(path):
        return None
    with path.open("rb") as file:
        if file.read(2) != b"PK":  # another format, whose last bytes only look the part
            return None
    with _archive(path) as archive:
        names = archive.namelist()
    if _WORKBOOK_MEMBERS.intersection(names):
        return None
    if len(set(names)) < len(names):
        raise InputError(f"{path} holds two files of one name. Pack it again.")
    return [
        name
        for name in names
        for *folders, last in [name.split("/")]
        if last
        and not _BYSTANDER.fullmatch(last)
        and not any(_HIDDEN_FOLDER.fullmatch(folder) for folder in folders if folder != ".")
    ]


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(
            f"{path} cannot be read as a zip archive ({error}). Copy it again, or unpack it."
        ) from None


def _partition(path: PurePath) -> tuple[tuple[str, str], ...]:
    pairs = (folder.split("=", 1) for folder in path.parts[:-1] if "=" in folder[1:])
    return tuple(
        (unquote(name), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for name, value in pairs
    )


def _too_many(path: Path) -> InputError:
    return InputError(f"{path} holds over {MAX_PARTS:,} files. Give a folder of the tables alone.")
