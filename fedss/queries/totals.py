"""The aggregator's side: from the sites' masked words to a query's totals."""

from collections.abc import Iterable

import numpy as np

from fedss.arrays import Integers, Matrix, Words
from fedss.privacy.clipping import UNIT
from fedss.privacy.masks import WORD
from fedss.queries.query import Query

Total = list[Matrix]  # for each part, the sum over all people


def unmasked_total(contributions: Iterable[bytes]) -> Integers | None:
    """None if the masks did not cancel: the sites saw different studies, cohorts or queries."""
    total: Words = np.zeros(1, WORD)
    for contribution in contributions:
        total = total + np.frombuffer(contribution, WORD)
    return total[:-1].astype(np.int64) if total[-1] == 0 else None


def read_total(query: Query, integers: Integers) -> Total:
    return [
        (sums.astype(float) * (part.bound / UNIT)).reshape(part.statistic.shape)
        for part, sums in zip(query.parts, query.split(integers), strict=True)
    ]
