"""How much the noise will matter, and how many people it takes to learn a weak model."""

import math

from fedss.analyses.prediction.problem import Problem

FEWEST_SDS, FEWEST_PEOPLE = 12, 10  # with fewer people, no model is tried
WEAK_SIGNAL = 0.1  # an R², or an AUC of about 0.68
USUAL_CLIP = 2.4  # sd of a numeric outcome, allowing for the budget that the fit does not get
USUAL_RATE = 0.2  # of an outcome with two levels, before it is counted
CURE = "More people, fewer columns or a larger ε would help."


def too_few(people: float, noise: float) -> bool:
    """Whether even a single strong effect would be lost in the noise, or in chance."""
    return people < max(FEWEST_SDS * noise, FEWEST_PEOPLE)


def people_needed(problem: Problem, noise: float, rate: float = USUAL_RATE) -> int:
    """The m at which a linear model's error, p/m + (clip × noise × p/m)², falls to WEAK_SIGNAL."""
    clip = 1 / math.sqrt(rate * (1 - rate)) if problem.outcome.levels else USUAL_CLIP
    root = math.sqrt(1 + 4 * WEAK_SIGNAL * (clip * noise) ** 2)
    return int(float(f"{(problem.width + 1) * (1 + root) / (2 * WEAK_SIGNAL):.2g}"))


def noise_forecast(problem: Problem, noise: float, people: int) -> str:
    """For a coordinator who expects this many people in all."""
    start, needed = f"With {people:,} people, the noise", people_needed(problem, noise)
    rare = " A rare outcome needs more." if problem.outcome.levels else ""
    weak = f"Weak effects take about {needed:,} people.{rare} {CURE}"
    if too_few(people, noise) or people < needed / 4:
        return f"{start} will hide all but the strongest effects, and may hide those too. {weak}"
    if people < 2 * needed:
        return f"{start} will cost much accuracy: the model may predict only the mean. {weak}"
    if people < 10 * needed:
        return f"{start} will cost some accuracy, mostly in curves and interactions.{rare}"
    return f"{start} will cost little accuracy.{rare}"
