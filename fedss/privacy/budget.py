"""A study's privacy budget, and how many sites' noise it counts on."""

from dataclasses import dataclass

from fedss.errors import InputError

DELTA = 1e-6
MIN_DELTA, MAX_DELTA = 1e-15, 1e-5
MIN_RHO, MAX_RHO = 1e-9, 1000


@dataclass(frozen=True)
class Budget:
    rho: float
    delta: float = DELTA
    honest_sites: int = 9

    def __post_init__(self) -> None:
        in_range = MIN_RHO <= self.rho <= MAX_RHO and MIN_DELTA <= self.delta <= MAX_DELTA
        if not in_range or self.honest_sites < 1:
            raise InputError(f"The privacy budget is out of range: {self}.")

    def honest(self, sites: int, dropped: int = 0) -> int:
        """h: how many sites' noise adds up to the guarantee, in a first cohort of `sites`.

        Each dropped site may have been an honest one.
        """
        return max(min(self.honest_sites, sites - 1) - dropped, 1)

    def rho_alone(self, sites: int) -> float:
        """The study's cost with one site's noise alone."""
        return self.rho * self.honest(sites)
