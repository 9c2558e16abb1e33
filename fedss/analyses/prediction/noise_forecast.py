"""How much the noise will matter, before any site has answered."""

from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.rounds import too_few
from fedss.queries.encoding import widths


def noise_forecast(problem: Problem, people: int) -> str:
    """One or two sentences for a coordinator who expects this many people in all."""
    level = problem.level
    # The variance that noise adds to a linear model's predictions, over the residuals' variance.
    blur = (1.5 * level * (sum(widths(problem.predictors)) + 1) / max(people, 1)) ** 2
    start = f"With {people:,} people, the noise"
    cure = "More people, fewer columns or a larger ε would help."
    rare = " A rare outcome needs more people." if problem.outcome.levels else ""
    if too_few(people, level) or blur > 2:
        return f"{start} will hide all but the strongest effects, and may hide those too. {cure}"
    if blur > 0.1:
        return f"{start} will cost much accuracy: expect a rough model of the main effects. {cure}"
    if blur > 0.003:
        return f"{start} will cost some accuracy, mostly in curves and interactions.{rare}"
    return f"{start} will cost little accuracy.{rare}"
