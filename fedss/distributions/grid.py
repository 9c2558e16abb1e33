"""A search over powers of ten that widens while the best value is on its edge."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar


class Scored(Protocol):
    @property
    def error(self) -> float: ...


Trial = TypeVar("Trial", bound=Scored)


@dataclass(frozen=True)
class LogGrid:
    """The values unit · 10^(decades·k): at first for k in `start`, and never beyond `limits`."""

    unit: float
    start: tuple[int, int] = (0, 0)
    limits: tuple[int, int] = (0, 0)
    decades: float = 0.5

    @classmethod
    def near(cls, value: float, start: tuple[int, int], limits: tuple[int, int]) -> Self:
        """The unit is rounded, so that small changes in the data leave the grid as it is."""
        return cls(10 ** (round(2 * math.log10(value)) / 2), start, limits)

    def values(self, low: int, high: int) -> list[float]:
        return [self.unit * 10 ** (self.decades * step) for step in range(low, high + 1)]

    def best(self, tried: Callable[[list[float]], Iterable[Trial]]) -> Trial:
        """`tried` gives a trial for each of some values. The first of equal trials wins."""
        low, high = self.start
        found = enumerate(tried(self.values(low, high)), low)
        step, best = min(found, key=lambda pair: pair[1].error)
        direction = -1 if step == low else 1 if step == high else 0
        while direction and self.limits[0] <= step + direction <= self.limits[1]:
            step += direction
            (trial,) = tried(self.values(step, step))
            if not trial.error < best.error:
                break
            best = trial
        return best
