"""Whether a richer model has earned its place beside a simpler one."""

import numpy as np

from fedss.arrays import Vector

# The richer model was tuned on these same labels, so a gain of one standard error is often luck.
STANDARD_ERRORS = 2


def clearly_smaller(errors: Vector, others: Vector) -> bool:
    """A paired comparison of two models' squared errors on the same held-out labels."""
    gains = np.square(others) - np.square(errors)
    return bool(gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
