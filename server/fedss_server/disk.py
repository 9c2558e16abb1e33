"""A disk that refuses writes. `serve` cannot write that down, so it holds a lock to show it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from fedss.storage import exclusive, is_held
from fedss.study.folder import StudyFolder

FULL_BYTES = 2**20  # less than a round may need


class Disk:
    def __init__(self, folder: StudyFolder, log: Callable[[str], None]) -> None:
        self._folder, self._log = folder, log
        self._failing: set[str] = set()
        self._alarm = ExitStack()
        folder.disk_alarm.touch()

    def close(self) -> None:
        self._alarm.close()

    @contextmanager
    def writing(self, what: str) -> Iterator[None]:
        """The alarm stands until each `what` that failed has been written."""
        try:
            yield
        except OSError as error:
            if not self._failing:
                self._log(
                    f"Cannot write {error.filename or self._folder.path}: {error.strerror}. Free "
                    "some space, or close the program that holds it. The study then goes on."
                )
                with suppress(OSError):
                    self._alarm.enter_context(exclusive(self._folder.disk_alarm, patience=1))
            self._failing.add(what)
            raise
        self._failing.discard(what)
        if not self._failing:
            self._alarm.close()


def cannot_write(folder: StudyFolder) -> bool:
    return is_held(folder.disk_alarm) or shutil.disk_usage(folder.path).free < FULL_BYTES
