"""Shares of the budget, and numbers of cells.

A cost is the variance of a figure's noise over that of its sampling, for one person and the whole
budget. Shares follow the costs, so that all intervals are widened alike.
"""

import math
from collections.abc import Sequence

from fedss.analyses.table.joint import Joint
from fedss.analyses.table.variables import Variable

# Shares for the first stages. A pair is the least and the most, which small studies take.
COUNT = 0.008
LADDER = 0.05, 0.2  # for each ladder of people's rows or weights
LENGTHS = 0.025, 0.06
PILOT = 0.008, 0.05  # for a first count of levels
LOCATING = 0.02, 0.14  # for each round that looks for the numbers
MOST_SEARCH = 0.55  # for all of those together

# Costs. benchmarks/table.py chose them, for shares and means 1.5 times as wide as pooled ones
# where medians are twice as wide.
SIZES = 3.0
QUANTILES, USUAL_CELLS = 6.0, 130
# As parts of a tally's cost: plain counts beside weighted ones, and sampling variances.
UNWEIGHTED, SQUARES = 0.07, 0.03
BESIDE_JOINT = 0.05  # what a tally keeps, where the joint vector measures the same levels
SQUARED, HIGHER = 0.4, 0.04  # the cost of the second and higher powers, relative to the first

RANK_NOISE = 1.8  # on a running sum of the ranked cells, relative to that on a count
LONGEST = 6.0  # standard deviations: a longer tail is capped, unless people are plenty
FEWEST_EDGES = 10
NOISY_WORDS = 60_000  # in one round: a site draws about 30,000 noise values a second
EXACT_WORDS = 600_000
MATRIX_NUMBERS = 1_000_000  # in one query's factorisations, which is half of a message


def within(bounds: tuple[float, float], noise: float, aim: float) -> float:
    """The share at which this noise falls to `aim`, within bounds."""
    return min(max((noise / aim) ** 2, bounds[0]), bounds[1])


def cost(variable: Variable) -> float:
    if variable.levels:
        return variable.cost
    # The noise on a running sum grows with the logarithm of the cells.
    cells = USUAL_CELLS if variable.edges is None else min(variable.cells, USUAL_CELLS)
    return QUANTILES * (math.log(4 * cells) / math.log(4 * USUAL_CELLS)) ** 2


def joint_cost(joint: Joint, unequal: bool) -> float:
    """It follows the square of the length that few rows pass, which is guessed here.

    Where weights are `unequal`, the heaviest people are seldom also the most unusual.
    """
    usual, most = joint.squares
    extreme = min(most.max(initial=0), LONGEST**2)
    guess = 1.3 * usual.sum() + extreme / 5 if unequal else 2 * usual.sum() + extreme
    squares = min(guess, joint.longest_numbers**2) * (SQUARED + HIGHER)
    return float(min(guess, most.sum()) + squares)


def plain_cost(variables: Sequence[Variable]) -> float:
    """Of a whole table, roughly, before anything is known of its values."""
    numbers = sum(not one.levels for one in variables)
    means = (LONGEST**2 + 2 * numbers) * (1 + SQUARED) * bool(numbers)
    return SIZES + means + sum(cost(one) / (2 if one.levels else 1) for one in variables)


def most_edges(words: float, tallies: int, groups: int, factorised: bool) -> int:
    """For each of so many tallies."""
    cells = words / (tallies * groups)
    if factorised:
        cells = min(cells, math.sqrt(MATRIX_NUMBERS / tallies))
    return max(int(cells / 2) - 1, FEWEST_EDGES)
