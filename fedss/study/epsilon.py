"""Choosing an ε. A site works out for itself what the resulting ρ costs."""

import math

from fedss.privacy.accounting import profile
from fedss.privacy.budget import DELTA


def rho_for(epsilon: float, delta: float = DELTA) -> float:
    """The largest ρ whose ε is at most `epsilon`, to ten digits."""
    # ε ≤ ρ + 2√(ρ ln(1/δ)) (Bun and Steinke 2016, proposition 1.3) gives a safe start.
    log = math.log(1 / delta)
    low = (math.sqrt(log + epsilon) - math.sqrt(log)) ** 2
    high = 16 * low
    while high - low > 1e-10 * low:
        middle = (low + high) / 2
        low, high = (middle, high) if profile(middle).delta(epsilon) <= delta else (low, middle)
    return low * (1 - 1e-10)


def rounded_up(epsilon: float) -> float:
    return math.ceil(epsilon * 100) / 100
