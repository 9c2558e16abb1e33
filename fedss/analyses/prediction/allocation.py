"""How far to follow a variable out, and a total as a mean."""

import math

from fedss.analyses.seam import Reading


def per_person(reading: Reading, people: float) -> tuple[float, float]:
    """A single sum and its noise, for each person."""
    return reading.sums.item() / people, reading.noise / people


def tail_reach(people: float, noise: float, tails: float = math.inf) -> float:
    """How many standard deviations to follow a variable out, in a sum of squares with this noise.

    At the farthest, the noise is a quarter of the variance. Normal tails (`tails` of 1) end at 3,
    and are followed further only where that costs next to nothing.
    """
    if not noise:
        return 1000.0
    farthest = math.sqrt(people / (4 * noise))
    return min(max(min(farthest, max(3 * tails, farthest / 4)), 2.0), 30.0)
