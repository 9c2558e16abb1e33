"""A site's share of the noise, from OpenDP's exact sampler, and what a query costs."""

import math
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
from fedss.summary.query import Part, Query

# Below this, a sum of discrete Gaussians is measurably not a discrete Gaussian. OpenDP itself
# accepts a scale of 0, and then adds nothing.
MIN_SCALE = 16


def share_scale(part: Part, honest: int) -> float:
    """The standard deviation of one site's noise, in integer units: σ / √h."""
    scale = part.noise_multiplier * UNIT / math.sqrt(honest)
    if scale < MIN_SCALE:
        raise Refusal("it asks for too little noise, or for none")
    return scale


def query_cost(query: Query, honest: int) -> float:
    """ρ for a total with the noise of h sites. With this site's noise alone, it is h times that."""
    alone = [
        part.statistic.size[0] * gaussian(share_scale(part, honest)).map(UNIT)
        for part in query.parts
    ]
    return math.fsum(alone) / honest


def add_noise(sums: Integers, query: Query, honest: int) -> Integers:
    parts = zip(query.parts, query.split(sums), strict=True)
    noised = [gaussian(share_scale(part, honest))(exact.tolist()) for part, exact in parts]
    return np.concatenate(noised, dtype=np.int64)


@lru_cache(maxsize=64)
def gaussian(scale: float) -> Any:
    """The discrete Gaussian mechanism. OpenDP's default integer has 32 bits, and saturates."""
    enable_features("contrib")
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale=scale)
