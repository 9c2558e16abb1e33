"""Where a phase of fitting starts: its features, its first coefficients and its clipping."""

import math

import numpy as np

from fedss.analyses.accuracy.census import Census
from fedss.analyses.accuracy.histogram import Distribution
from fedss.analyses.prediction.basis import USUAL_FEATURES, Precision, column_relevance, new_basis
from fedss.analyses.prediction.fitting import FitState, Step, slopes
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.residuals import Huber
from fedss.arrays import Matrix, Vector

MOST_FEATURES = 1000
LARGE_STUDY = 250_000  # people. Beyond this, the sites' time limits the features, not the noise.
SCOUT_CURVES, CURVES = (64, 24), (160, 140)  # features beyond one a column: usually, and if large
# For each feature, so that the last are still eigenfunctions. Large studies gain nothing by that.
CENTRES = 1.25, 1
LEAST_SIGNAL = 0.1  # of the residuals' variance, however little the scout found
NOISE_WEIGHT = 0.7  # in choosing features: one too few costs more than one too many
PROJECTION_RIDGE = 1e-3  # in carrying the scout's model over to the new features
# How far a row's features reach before it is weighted down, in their usual length.
LOGISTIC_REACH = 0.45  # nearly every row is weighted to the bound, so none of it is wasted
LINEAR_REACHES = 0.8, 8  # it grows with the people, to keep the noise
NOISE_TO_SAMPLING = 1 / 3  # at about this share of the sampling error
EXACT_REACH = 100
DAMPING, DICTIONARY_DAMPING = 0.01, 0.04  # of the first step, with public rows and without


def constant_score(problem: Problem, census: Census, outcome: Distribution) -> float:
    """The score that predicts the outcome's mean."""
    if problem.link == "identity":
        return outcome.mean
    # The census counts the people with any event, who may be most where few rows have one.
    events = census.people * outcome.mean if problem.terms.schema.person else census.events
    least = max(census.noise / 2, 0.5)
    return math.log(max(events, least) / max(census.people - events, least))


def start(
    problem: Problem,
    census: Census,
    outcome: Distribution,
    reference: Matrix,
    noise: float,
    scouted: Step | None,
    *,
    rough: bool,
) -> FitState:
    """`noise` is that of a count which took all of this phase's budget."""
    linear, people = problem.link == "identity", census.effective
    large = bool(people >= LARGE_STUDY)
    scores = np.full(len(reference), constant_score(problem, census, outcome))
    huber = _first_huber(problem, outcome, people, noise)
    signal, damping = (
        max(outcome.sd**2, huber.loss),
        DAMPING if len(problem.public) else DICTIONARY_DAMPING,
    )
    relevance: Vector | float = 1
    if scouted:
        rough_fit, features = scouted.state, scouted.state.basis.features(problem)
        scores, huber = rough_fit.basis.rows(problem, reference) @ rough_fit.point, rough_fit.huber
        signal = max(scouted.posterior.signal, LEAST_SIGNAL * huber.loss)
        relevance = column_relevance(
            features, rough_fit.point, reference, slopes(problem.link, scores)
        )
        # In a large study an overshoot stands out from the noise, so the scout's easing can stay.
        damping = max(damping * (not large), rough_fit.damping)
    importance = slopes(problem.link, scores)
    information = float(importance.mean()) * huber.within * people
    privacy = NOISE_WEIGHT * (noise * huber.clip / information) ** 2
    # A person's rows may all be alike. But without noise a feature too many costs nothing, so then
    # they are chosen as for independent rows. The fit still measures the errors by person.
    each = 1 if noise or problem.terms.schema.weights else census.mass * census.unit / people
    precision = Precision(signal, huber.loss / huber.within / information / each, privacy)
    most = min(problem.width + (SCOUT_CURVES if rough else CURVES)[large], MOST_FEATURES)
    centres = int(CENTRES[large] * most)
    basis = new_basis(problem, reference, importance, precision, most, centres, relevance)
    rows = basis.rows(problem, reference)
    length = math.sqrt(np.square(rows).sum(axis=1).mean())
    reach = LOGISTIC_REACH if noise else EXACT_REACH
    if linear and noise:
        reach = float(
            np.clip(NOISE_TO_SAMPLING * math.sqrt(people) / (length * noise), *LINEAR_REACHES)
        )
    return FitState(
        basis, _projected(scores, rows, importance), huber, reach * length, damping=damping
    )


def _first_huber(problem: Problem, outcome: Distribution, people: float, noise: float) -> Huber:
    if problem.link == "logistic":
        return Huber(1, 1, 1)
    width = problem.range[1] - problem.range[0]
    if not noise:
        return Huber.exact(outcome, width)
    features = min(USUAL_FEATURES, math.sqrt(people / noise))
    return Huber.of(outcome, width, features / people, (noise * features / people) ** 2)


def _projected(scores: Vector, rows: Matrix, importance: Vector) -> Vector:
    gram, middle = (rows.T * importance) @ rows, scores.mean()
    ridge = PROJECTION_RIDGE * gram.diagonal() * (np.arange(len(gram)) > 0)
    point: Vector = np.linalg.solve(
        gram + np.diag(ridge), rows.T @ (importance * (scores - middle))
    ).astype(float)
    point[0] += middle
    return point
