"""A site's share of the noise, from OpenDP's exact sampler, and what a query costs."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from fedss.arrays import Integers
from fedss.errors import Refusal
from fedss.privacy.clipping import UNIT

# Below this, a sum of discrete Gaussians is measurably not a discrete Gaussian. OpenDP itself
# accepts a scale of 0, and then adds nothing.
MIN_SCALE = 16


def share_scale(multiplier: float, honest: int) -> float:
    """The standard deviation of one site's noise, in integer units: σ / √h."""
    scale = multiplier * UNIT / math.sqrt(honest)
    if scale < MIN_SCALE:
        raise Refusal("it asks for too little noise, or for none")
    return scale


def query_cost(multipliers: Sequence[float], honest: int) -> float:
    """ρ for a total with the noise of h sites. With this site's noise alone, it is h times that."""
    return math.fsum(gaussian(share_scale(m, honest)).map(UNIT) for m in multipliers) / honest


def add_noise(sums: Sequence[Integers], multipliers: Sequence[float], honest: int) -> Integers:
    """Each part's sums with its noise, one after another."""
    parts = zip(sums, multipliers, strict=True)
    noised = [gaussian(share_scale(m, honest))(exact) for exact, m in parts]
    return np.concatenate(noised, dtype=np.int64)


@lru_cache(maxsize=64)
def gaussian(scale: float) -> Any:
    """The discrete Gaussian mechanism. OpenDP's default integer has 32 bits, and saturates."""
    enable_features("contrib")
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale=scale)
