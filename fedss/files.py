"""Files that appear whole or not at all, and are private from their first byte if need be."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedRandom
from pathlib import Path
from typing import IO, BinaryIO

from fedss.errors import InputError

PathLike = str | os.PathLike[str]

PRIVATE = 0o600
WINDOWS = os.name == "nt"
_DESCRIPTORS = Path("/proc/self/fd")  # through which Linux gives a nameless file a name
_OWNER = "*S-1-3-4"  # Windows' name for whoever owns a file


@contextmanager
def replacing(path: PathLike, *, secret: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block succeeds."""
    target = Path(path)
    check_output(path)
    if target.exists() and not target.is_file():  # a pipe or a device has no place to take
        with target.open("wb") as file:
            yield file
        return
    mode = PRIVATE if secret else target.stat().st_mode & 0o777 if target.exists() else 0o666
    with _drafted(target.resolve(), mode, os.replace) as file:
        yield file


def scratch_file(folder: Path) -> BufferedRandom:
    """A private file that ends with the process, unless it is given to `keep_file`."""
    from tempfile import TemporaryFile

    return _nameless(folder, PRIVATE) or TemporaryFile(dir=folder)


def keep_file(scratch: IO[bytes], path: Path) -> None:
    """Put a scratch file at `path` in its own folder, as `replacing` would."""
    scratch.flush()
    with replacing(path, secret=True) as draft:
        if isinstance(draft.name, int):  # both are nameless, so the one can stand for the other
            os.dup2(scratch.fileno(), draft.fileno(), inheritable=False)
        else:
            scratch.seek(0)
            draft.writelines(iter(partial(scratch.read, 2**20), b""))


def create_file(path: PathLike, content: bytes) -> bool:
    """Write a private file, unless it exists or another process is first. Say whether it did."""
    try:
        with _drafted(Path(path), PRIVATE, os.rename if WINDOWS else os.link) as file:
            file.write(content)
    except FileExistsError:
        return False
    return True


def private_folder(folder: Path) -> None:
    """Make the folder, for its owner alone, unless it exists."""
    if not folder.is_dir():
        folder.mkdir(0o700, parents=True, exist_ok=True)
        _restrict(folder, "(OI)(CI)F")  # which its files inherit


def check_output(out: PathLike | None, *inputs: object) -> None:
    """Refuse, before any work is done, a place that cannot be written or that holds an input."""
    if out is None:
        return
    target = Path(out)
    if target.is_dir():
        raise InputError(f"Cannot write {out}: it is a folder. Give a file's name.")
    if not target.absolute().parent.is_dir():
        raise InputError(f"Cannot write {out}: its folder does not exist. Create it first.")
    each = (one for own in inputs for one in (own if isinstance(own, list | tuple) else [own]))
    paths = [Path(given) for given in each if isinstance(given, str | os.PathLike)]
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


@contextmanager
def _drafted(target: Path, mode: int, put: Callable[[Path, Path], None]) -> Iterator[BinaryIO]:
    """Where it can, the draft has no name until it is whole, so that no kill leaves a part."""
    draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}.part")
    try:
        nameless = _nameless(target.parent, mode)
        with nameless or open(draft, "x+b", opener=partial(os.open, mode=mode)) as file:
            if mode == PRIVATE:
                _restrict(draft, "F")
            yield file
            file.flush()
            os.fsync(number := file.fileno())
            if nameless:  # only with a `src_dir_fd` does Python follow this link
                os.link(_DESCRIPTORS / str(number), draft, src_dir_fd=number)
        put(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def _nameless(folder: Path, mode: int) -> BufferedRandom | None:
    if hasattr(os, "O_TMPFILE") and _DESCRIPTORS.is_dir():
        with suppress(OSError):  # not every file system has them
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, mode), "r+b")
    return None


def _restrict(path: Path, rights: str) -> None:
    """Windows ignores a mode, and goes by an access list."""
    if WINDOWS:
        import subprocess

        program = Path(os.environ["SYSTEMROOT"], "System32", "icacls.exe")
        grant = ["/inheritance:r", "/grant:r", f"{_OWNER}:{rights}"]
        if subprocess.run([program, path.absolute(), *grant], capture_output=True).returncode:
            raise InputError(f"Cannot make {path} private. Use a folder on an NTFS drive.")
