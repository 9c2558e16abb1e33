"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fedss.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, *, secret: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block succeeds."""
    target = Path(path)
    check_output(path)
    if target.exists() and not target.is_file():  # a pipe or a device has no place to take
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}.part")
    mode = 0o600 if secret else target.stat().st_mode & 0o777 if target.exists() else 0o666
    try:
        with open(draft, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def check_output(out: PathLike | None, *inputs: object) -> None:
    """Refuse, before any work is done, a place that cannot be written or that holds an input."""
    if out is None:
        return
    target = Path(out)
    if target.is_dir():
        raise InputError(f"Cannot write {out}: it is a folder. Give a file's name.")
    if not target.absolute().parent.is_dir():
        raise InputError(f"Cannot write {out}: its folder does not exist. Create it first.")
    paths = [Path(given) for given in inputs if isinstance(given, str | os.PathLike)]
    if target.exists() and any(path.exists() and path.samefile(target) for path in paths):
        raise InputError(f"{out} is also an input, and would be lost. Give --out another name.")


def write_file(path: PathLike, content: bytes, *, secret: bool = False) -> None:
    with replacing(path, secret=secret) as file:
        file.write(content)


def read_file(path: PathLike, what: str, limit: int) -> bytes:
    """Read a file that should be `what`, such as "a model", of at most `limit` bytes."""
    try:
        if Path(path).stat().st_size > limit:
            raise InputError(f"{path} is too large to be {what}. Check the file's name.")
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give the path of {what}."
        ) from None


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
