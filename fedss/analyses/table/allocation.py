"""Shares of the budget, and numbers of cells.

A cost is the variance of a figure's noise over that of its sampling, for one person and the whole
budget. Shares follow the costs, so that all intervals are widened alike.
"""

import math
from collections.abc import Sequence

from fedss.analyses.table.variables import Variable

COUNT = 0.008  # of the budget, for the first count of people
LADDER = 0.05, 0.2  # the least and the most for each ladder of people's rows or weights
LENGTHS = 0.025, 0.06
PILOT = 0.008, 0.05  # for a first count of levels
LOCATING = 0.02, 0.14  # for each round that looks for the numbers
MOST_SEARCH = 0.55  # for all of the above together
UNWEIGHTED, SQUARES = 0.07, 0.03  # of the rest: for plain counts, and for sampling variances
RANK_NOISE = 1.8  # on a running sum of the ranked cells, relative to that on a count
LONGEST = 6.0  # standard deviations: a longer tail is capped, unless people are plenty
QUANTILES, USUAL_CELLS = 6.0, 130  # the cost of a median, which may have twice the pooled width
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
        # The noise on a running sum grows with the logarithm of the cells.
        cells = USUAL_CELLS if variable.edges is None else min(variable.cells, USUAL_CELLS)
        return QUANTILES * (math.log(4 * cells) / math.log(4 * USUAL_CELLS)) ** 2
    return (1 - 1 / variable.cells) / (variable.rarest * (1 - variable.rarest))


def means_cost(reaches: Sequence[float], unequal: bool) -> float:
    """The square of the length that few vectors of z-scores pass, given each one's longest.

    Where weights are `unequal`, the heaviest people are seldom also the most extreme.
    """
    squares = [min(reach, 3 if unequal else LONGEST) ** 2 for reach in reaches]
    return min(sum(squares), max(squares, default=0) + 3 * len(squares))


def total_cost(variables: Sequence[Variable], means: float) -> float:
    return SIZES + sum(map(cost, variables)) + means * (1 + SQUARED + HIGHER)


def most_edges(words: float, tallies: int, groups: int, factorised: bool) -> int:
    """For each of so many tallies, less the edges of its tails."""
    cells = words / (tallies * groups)
    if factorised:
        cells = min(cells, math.sqrt(MATRIX_NUMBERS / tallies))
    return max(int(cells / 2 * 0.6), 4)
