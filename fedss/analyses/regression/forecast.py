"""How much wider than pooled a regression's intervals will be, before any site has joined."""

import math

from fedss.analyses.regression.engine import Engine
from fedss.analyses.regression.search import FREE
from fedss.analyses.seam import Context

# Noise over sampling error is about this × the noise of a count × √(terms / people), on the tables
# of benchmarks/regression.py: for a well-behaved outcome, and for a skewed or rare one.
USUAL_AND_HARD = 6.0, 13.0
FOCUSED = 0.3  # of the other terms, that a focus still pays for
HOPELESS = 6.0


def forecast(
    engine: Engine, context: Context, people: int, costs: tuple[float, float] = USUAL_AND_HARD
) -> str:
    focus = len(engine.focus)
    terms = focus + FOCUSED * (engine.size - focus) if focus else engine.size
    low, high = (
        math.hypot(1, max(x * context.noise * math.sqrt(terms / people), FREE)) for x in costs
    )
    if low > HOPELESS:
        return (
            f"{people:,} people are too few for {engine.size} terms at this budget, and most will "
            "have no estimate. Drop terms, or give the question a larger --share."
        )
    return (
        f"with {people:,} people, {'the focus' if focus else 'a typical term'} will have an "
        f"interval about {low:.1f} times as wide as pooled rows would give, or {high:.1f} times "
        "with a rare or skewed outcome."
    )
