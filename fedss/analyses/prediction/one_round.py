"""A fit in the same round as the census, which cannot centre the outcome first.

d is linear in a constant prediction. So the sites send it at both ends of the outcome's range, and
those two totals give it at the outcome's mean.
"""

from dataclasses import replace

import numpy as np

from fedss.analyses.accuracy.census import Census
from fedss.analyses.accuracy.histogram import Distribution
from fedss.analyses.prediction.fitting import FitState, Fitting, Step, slopes
from fedss.analyses.prediction.model import LINKS
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.reference import reference_rows
from fedss.analyses.prediction.residuals import Huber
from fedss.analyses.prediction.starting import constant_score, start
from fedss.analyses.seam import Reading, Readings, Request
from fedss.arrays import Matrix
from fedss.formulas import building
from fedss.queries.statistics import Products

USUAL_PEOPLE = 5000  # to choose the features by
USUAL_SD = 0.125  # of the outcome's range


def requests(problem: Problem, noise: float, share: float) -> tuple[FitState, list[Request]]:
    """`noise` is that of a count which took this share."""
    (low, high), people = problem.range, USUAL_PEOPLE
    census = Census(people, 0, people / 2, 0, noise, 1, people, people, uniform=True)
    values = (low + high) / 2 + USUAL_SD * (high - low) * np.array([-1, 1])
    noise /= USUAL_SD if problem.link == "identity" else 1  # it clips at the range, not near an sd
    reference = reference_rows(problem, ())
    state = start(
        problem, census, Distribution(values, np.full(2, 0.5)), reference, noise, None, rough=True
    )
    phi, above = building.features(len(state.point)), (problem.y - low) / (high - low)
    kept = (
        problem.weight(problem.subject.heaviest)
        * state.reach
        / building.apply("max", phi.length(), state.reach)
    )
    ends = Products(kept * building.stack([above, above - 1]), phi)
    curvature = Request("curvature", Products(kept * phi, phi), state.reach**2, 0)
    return state, [Request("ends", ends, state.reach, share), *[curvature] * (not noise)]


def stepped(
    problem: Problem,
    census: Census,
    outcome: Distribution,
    reference: Matrix,
    state: FitState,
    readings: Readings,
) -> Step:
    (low, high), score = problem.range, np.array([constant_score(problem, census, outcome)])
    above = (LINKS[problem.link](score).item() - low) / (high - low)
    (sums, noise), scale = readings["ends"], problem.subject.heaviest / census.unit
    weights = scale * np.array([[1 - above, above]])
    own = {"d": Reading(weights @ sums, noise * float(np.linalg.norm(weights)))}
    if not noise:
        own["curvature"] = Reading(
            scale * slopes(problem.link, score) * readings["curvature"].sums, 0
        )
    state = replace(state, point=np.append(score, np.zeros(len(state.point) - 1)))
    if problem.link == "identity":
        state = replace(state, huber=Huber(high - low, outcome.sd**2 or (high - low) ** 2, 1))
    else:  # the weights were those of a row that may have either outcome
        state = replace(state, reach=state.reach * max(above, 1 - above))
    return Fitting(problem, census, reference, state).stepped(own)
