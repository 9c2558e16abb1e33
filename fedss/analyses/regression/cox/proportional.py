"""Whether hazards are proportional: Grambsch and Therneau's score test of x × g(t), in one round.

g has a mean of 0 and an sd of 1 among the events, so this score varies as the coefficients' does.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.analyses.answers import Row
from fedss.analyses.distributions import wald_test
from fedss.analyses.regression.cox.likelihood import Cox
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.matrices import power
from fedss.analyses.seam import Context, Reading, Request
from fedss.arrays import Matrix
from fedss.formulas.building import ONE
from fedss.queries.statistics import Products

TEST = "proportional hazards"
ALL_TERMS = "GLOBAL"  # as R names it
TIGHT = 2.0  # times a typical event's length. A tighter bound biases the test.
FREE = 0.3  # noise of this share of the sampling error may be spent on a wider bound
WITH_TABLE = 1.2  # the life table's noise reaches the test too, by about this factor
WIDE = 100  # without noise, times the length of everyone together
WEAK = (
    "Noise makes the check of proportional hazards {:.1f} times as coarse: a large p says little."
)


@dataclass(frozen=True, eq=False)
class Check:
    cox: Cox
    frame: Frame
    fit: Fit
    tested: list[int]  # coefficients

    def request(self, context: Context, share: float) -> Request:
        """∫ g (x − x̄(t)) dM for each person, whitened."""
        baseline, x, count = self.cox.baseline, self.frame.x, len(self.tested)
        means = baseline.basis @ self._projection[self.tested].T @ power(self._variance, -0.5)
        functions = np.pad(means, [(0, 0), (0, 0), (1, 0)], constant_values=1)
        residuals = self.cox.residuals(self.fit.theta, x, functions * baseline.progress[:, None])
        white = x @ (np.eye(x.width)[:, self.tested] @ power(self._variance, -0.5))
        scores = white * residuals.take([0]) - residuals.take(range(1, count + 1))
        bound = WIDE * math.sqrt(count)
        if context.noise:
            typical = math.sqrt(count / max(self.fit.census.events, 1))
            bound = max(TIGHT * typical, FREE / context.sd(1, share))
        return Request("trend", Products(ONE, self.frame.subject.weight * scores), bound, share)

    def tests(self, reading: Reading) -> list[Row]:
        formula, tested = self.cox.formula, self.tested
        scores = power(self._variance, 0.5) @ reading.sums[0]
        widening = math.hypot(1, WITH_TABLE * reading.noise)
        terms = {
            formula.term_name(term): places
            for term, own in formula.terms.items()
            if (places := [tested.index(at) for at in own if at in tested])
        }
        if len(tested) == self.cox.size and len(terms) > 1:
            terms[ALL_TERMS] = list(range(len(tested)))
        return [
            {"term": name, "test": TEST}
            | wald_test(scores[own] / widening, self._variance[np.ix_(own, own)])
            | {"note": WEAK.format(widening) if widening > 2 else None}
            for name, own in terms.items()
        ]

    @cached_property
    def _projection(self) -> Matrix:
        """Times the basis, it is the mean of x among those at risk."""
        curvature, size = self.fit.curvature, self.cox.size
        return curvature[:size, size:] @ power(curvature[size:, size:], -1)

    @cached_property
    def _variance(self) -> Matrix:
        """Of the tested coefficients' score, with the baseline eliminated."""
        rows = (
            np.hstack([np.eye(self.cox.size), -self._projection])[self.tested] @ self.fit.curvature
        )
        return np.asarray(rows @ self.fit.sampling @ rows.T)
