"""Find objects by their ids."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fedss.arrays import Integers
from fedss.errors import InputError
from fedss.tables.spelling import folded, label, nearest, quoted


class Ids:
    """An id matches as written, or else whatever its case and spacing if that leaves only one."""

    def __init__(self, names: Sequence[str], home: str) -> None:
        self.names, self.home = tuple(names), home
        self._exact = {name: place for place, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.names)

    def find(self, wanted: Sequence[str]) -> Integers:
        """Each id's place, or -1."""
        found = [
            self._exact[name] if name in self._exact else self._loose.get(_loosely(name), -1)
            for name in wanted
        ]
        return np.array(found, np.int64)

    def places(self, wanted: Sequence[str], where: str, cure: str, home: str = "") -> Integers:
        found = self.find(wanted)
        if unknown := [wanted[at] for at in np.flatnonzero(found < 0).tolist()]:
            raise InputError(f"{where}: {self.absence(unknown, home)} {cure}")
        return found

    def absence(self, unknown: Sequence[str], home: str = "") -> str:
        others = f", nor are {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        close = nearest(unknown[0], self.names[:20_000])
        guess = f" The nearest is {quoted(close)}." if close else ""
        return f"the id {quoted(unknown[0])} is not in {home or self.home}{others}.{guess}"

    @cached_property
    def _loose(self) -> dict[str, int]:
        loose: dict[str, int] = {}
        for place, name in enumerate(map(_loosely, self.names)):
            loose[name] = -1 if name in loose else place
        return loose


def _loosely(name: str) -> str:
    return folded(label(name))
