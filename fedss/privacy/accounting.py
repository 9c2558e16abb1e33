"""Between ρ, in which costs add up (zCDP), and ε, which people read. OpenDP converts."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

from opendp.combinators import make_zCDP_to_approxDP

from fedss.privacy.budget import DELTA, Budget
from fedss.privacy.noise import gaussian

DEFAULT_CEILING = 8.0  # the ε that a site allows over all of its studies, until it sets its own
USUAL_EPSILON, USUAL_EPSILON_ALONE = 1.0, 3.3  # the two `epsilons` that a site agrees to unasked
LARGE_RHO = 1000  # OpenDP overflows far above this; Bun and Steinke's simpler bound serves there


@lru_cache
def epsilon_of(rho: float, delta: float = DELTA) -> float:
    if rho == 0:
        return 0.0
    if rho > LARGE_RHO:
        return rho + 2 * math.sqrt(rho * math.log(1 / delta))
    return float(profile(rho).epsilon(delta))


def epsilons(budget: Budget, sites: int) -> tuple[float, float]:
    """ε with the cohort's noise; and at worst, with one site's noise alone."""
    return epsilon_of(budget.rho, budget.delta), epsilon_of(budget.rho_alone(sites), budget.delta)


def is_usual(budget: Budget, sites: int) -> bool:
    """Whether a site agrees unasked. It is judged at the ledger's δ: a larger would flatter ε."""
    together, alone = epsilons(replace(budget, delta=DELTA), sites)
    return together <= USUAL_EPSILON and alone <= USUAL_EPSILON_ALONE


def profile(rho: float) -> Any:
    """OpenDP's curve of ε against δ, for a mechanism that costs `rho`."""
    return make_zCDP_to_approxDP(gaussian(1 / math.sqrt(2 * rho))).map(1)
