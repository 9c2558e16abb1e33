"""How much the noise will matter, before any site has answered."""

from fedss.study.frozen import Study
from fedss.summary.asking import noise_level
from fedss.summary.encoding import widths
from fedss.summary.rounds import too_few


def noise_outlook(study: Study, people: int) -> str:
    """One or two sentences for a coordinator who expects this many people in all."""
    terms = study.terms
    if terms.budget is None:
        return "The study adds no noise, so only the number of people limits its accuracy."
    level = noise_level(terms.budget, len(terms.sites))
    # The variance that noise adds to a linear model's predictions, over the residuals' variance.
    blur = (1.5 * level * (sum(widths(terms.schema.predictors)) + 1) / max(people, 1)) ** 2
    start = f"With {people:,} people, the noise"
    cure = "More people, fewer columns or a larger ε would help."
    rare = " A rare outcome needs more people." if terms.schema.outcome.levels else ""
    if too_few(people, level) or blur > 2:
        return f"{start} will hide all but the strongest effects, and may hide those too. {cure}"
    if blur > 0.1:
        return f"{start} will cost much accuracy: expect a rough model of the main effects. {cure}"
    if blur > 0.003:
        return f"{start} will cost some accuracy, mostly in curves and interactions.{rare}"
    return f"{start} will cost little accuracy.{rare}"
