import math
from decimal import Decimal, localcontext

import numpy as np
import pytest

from fedss.counts.probabilities import NegativeBinomial, Poisson, log_range

MEANS = [1e-8, 0.3, 12.0, 800.0]
RANGES = [
    (0, 1),
    (1, 3),
    (20, 40),
    (0, 45),
    (40, 100),
    (700, 900),
    (40, math.inf),
    (3000, math.inf),
]


def summed(mean, alpha, low, high):
    """Term by term in 50 digits, with no underflow."""
    with localcontext(prec=50, Emin=-(10**9)):
        mean, alpha = Decimal(mean), Decimal(alpha)
        term = (1 + alpha * mean) ** (-1 / alpha) if alpha else (-mean).exp()
        total, k = Decimal(0), 0
        while k < high and (k <= max(low, mean) or term > total / 10**20):
            total += term * (k >= low)
            term *= mean * (1 + alpha * k) / (1 + alpha * mean) / (k + 1)
            k += 1
        return float(total.ln())


@pytest.mark.parametrize("alpha", [0, 0.001, 0.5])
@pytest.mark.parametrize(("low", "high"), RANGES)
def test_log_probabilities_are_right_far_into_both_tails(alpha, low, high):
    counts = NegativeBinomial(np.log(MEANS), alpha) if alpha else Poisson(np.log(MEANS))
    expected = [summed(mean, alpha, low, high) for mean in MEANS]
    assert log_range(counts, low, high) == pytest.approx(expected, rel=1e-11, abs=1e-11)
