"""Shares of the budget, and numbers of cells.

A cost is the variance of a figure's noise over that of its sampling, for one person and the whole
budget. Shares follow the costs, so that all intervals are widened alike.
"""

import math
from collections.abc import Sequence

from fedss.analyses.table.variables import Variable

COUNT = 0.01  # of the budget, for the first count of people
LADDER = 0.06, 0.2  # the least and the most for each ladder of people's rows or weights
LENGTHS = 0.025, 0.06
PILOT = 0.015, 0.05  # for a first count of levels
LOCATING = 0.025, 0.14  # for each round that looks for the numbers
MOST_SEARCH = 0.55  # for all of the above together
UNWEIGHTED, SQUARES = 0.1, 0.05  # of the rest: for plain counts, and for sampling variances
RANK_NOISE = 1.8  # on a running sum of the ranked cells, relative to that on a count
LONGEST = 6.0  # standard deviations: a longer tail is capped, unless people are plenty
QUANTILES = 7.0  # the cost of a median, which may have twice the pooled width
SIZES, SQUARED, HIGHER = (
    2.0,
    0.35,
    0.04,
)  # the groups' cost; and the powers', relative to the means'
NOISY_WORDS = 60_000  # in one round: a site draws about 30,000 noise values a second
EXACT_WORDS = 600_000
MATRIX_NUMBERS = 1_000_000  # in one query's factorisations, which is half of a message


def within(bounds: tuple[float, float], noise: float, aim: float) -> float:
    """The share at which this noise falls to `aim`, within bounds."""
    return min(max((noise / aim) ** 2, bounds[0]), bounds[1])


def cost(variable: Variable) -> float:
    if not variable.levels:
        return QUANTILES
    return (1 - 1 / variable.cells) / (variable.rarest * (1 - variable.rarest) + 0.01)


def means_cost(numbers: int) -> float:
    """The square of the length that few vectors of z-scores pass."""
    return LONGEST**2 + 2.5 * numbers if numbers else 0


def total_cost(variables: Sequence[Variable]) -> float:
    means = means_cost(sum(not variable.levels for variable in variables))
    return SIZES + sum(map(cost, variables)) + means * (1 + SQUARED + HIGHER)


def most_edges(words: float, tallies: int, groups: int, factorised: bool) -> int:
    """For each of so many tallies, less the edges of its tails."""
    cells = words / (tallies * groups)
    if factorised:
        cells = min(cells, math.sqrt(MATRIX_NUMBERS / tallies))
    return max(int(cells / 2 * 0.6), 4)
