"""From shares of the budget to a query's noise, and from its total to named readings."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fedss.arrays import Matrix
from fedss.study.terms import Budget
from fedss.summary.query import MAX_NOISE_MULTIPLIER, Part
from fedss.summary.statistics import Statistic

SLACK = 1e-9  # of the budget, left unspent against rounding


class Request(NamedTuple):
    name: str
    statistic: Statistic
    bound: float
    share: float  # of the study's whole budget

    def part(self, budget: Budget | None) -> Part:
        if budget is None:
            return Part(self.statistic, self.bound)
        cost = budget.rho * self.share * (1 - SLACK) / self.statistic.size[0]
        return Part(self.statistic, self.bound, min(1 / math.sqrt(2 * cost), MAX_NOISE_MULTIPLIER))


@dataclass(frozen=True)
class Asked:
    """A part of the query that is under way."""

    name: str
    noise: float  # the standard deviation of each number in its total


class Reading(NamedTuple):
    sums: Matrix
    noise: float

    def mean(self, people: float) -> tuple[float, float]:
        """A single sum and its noise, for each person."""
        return self.sums.item() / people, self.noise / people


def total_noise(part: Part, budget: Budget | None, sites: int) -> float:
    """Every site adds noise, although the guarantee counts only on the honest ones."""
    extra = math.sqrt(sites / budget.honest(sites)) if budget else 0
    return part.noise_multiplier * part.bound * extra


def noise_level(budget: Budget | None, sites: int) -> float:
    """The noise on a count of people that took the whole budget. Every rule scales with it."""
    return math.sqrt(sites / budget.honest(sites) / (2 * budget.rho)) if budget else 0.0


def tail_reach(people: float, noise: float, tails: float = math.inf) -> float:
    """How many standard deviations to follow a variable out, in a sum of squares with this noise.

    At the farthest, the noise is a quarter of the variance. Normal tails (`tails` of 1) end at 3,
    and are followed further only where that costs next to nothing.
    """
    if not noise:
        return 1000.0
    farthest = math.sqrt(people / (4 * noise))
    return min(max(min(farthest, max(3 * tails, farthest / 4)), 2.0), 30.0)
