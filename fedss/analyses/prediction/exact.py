"""The estimator of Wang (2021), section 3.2, as written: one round, no centring, a given γ."""

import math
from dataclasses import replace

import numpy as np

from fedss.analyses.answers import Answer
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.seam import Ask, Readings, Request
from fedss.arrays import pack, unpack_vector
from fedss.formulas import building
from fedss.queries.features import Features
from fedss.queries.packing import features_message
from fedss.queries.statistics import Products
from fedss.study.spectrum import (
    empirical_features,
    public_encoding,
    public_kernel,
    sparse_coefficients,
)
from fedss.v1.summary_pb2 import AnalysisState

COUNT_SHARE = 0.05  # of the budget
NOISIEST = 1 / 20  # of the outcome's range: the most that the noise may add to a prediction
NOTE = (
    "The exact method releases no description of the cohort and no measure of accuracy. It takes "
    "the private rows to be spread as the public rows are, and can predict very badly if they are "
    "not. Test this model on other rows before you use it."
)


def begin(problem: Problem) -> Ask:
    encoding = public_encoding(problem.predictors, problem.public)
    centres, noisy = encoding(problem.public), problem.subject.noisy
    kernel = public_kernel(problem.settings, centres)
    features, eigenvalues = empirical_features(encoding, kernel, centres, unrounded=not noisy)
    features = replace(features, places=problem.places)
    state = AnalysisState(features=features_message(features), eigenvalues=pack(eigenvalues))
    # ‖φ(x)‖² ≤ K(x, x), so this bound clips no row.
    bound = 1.001 * max(map(abs, problem.range)) * math.sqrt(_largest_diagonal(features))
    once = building.once_per_person(1 + 0 * problem.y)  # it has no round to measure people in
    requests = [
        Request("m", Products(once), 1, COUNT_SHARE),
        Request(
            "d",
            Products(once * problem.y, building.features(len(features))),
            bound,
            1 - COUNT_SHARE,
        ),
    ]
    return Ask(requests, state.SerializeToString(), features)


def step(problem: Problem, content: bytes, readings: Readings) -> Answer:
    state, people = AnalysisState.FromString(content), max(readings["m"].sums.item(), 1)
    eigenvalues = unpack_vector(state.eigenvalues, "the eigenvalues")
    d, noise = readings["d"].sums[0] / people, readings["d"].noise / people
    coefficients = sparse_coefficients(d, eigenvalues, problem.settings.gamma or 0)
    features = Features.from_message(state.features, problem.terms.columns)
    low, high = problem.range if noise or problem.outcome.levels else (-np.inf, np.inf)
    # Dividing by λ_i magnifies the noise.
    coefficients[np.cumsum(noise**2 / eigenvalues) > (NOISIEST * (high - low)) ** 2] = 0
    intercept = (low + high) / 2 if noise and not coefficients.any() else 0
    rest = coefficients, intercept, "identity", low, high
    model = SummaryModel(problem.terms, problem.outcome_place, features, *rest).sparse()
    notes = [NOTE, *["A person's rows were averaged."] * bool(problem.terms.schema.person)]
    return Answer(notes=notes, model=model.to_message().SerializeToString())


def _largest_diagonal(features: Features) -> float:
    encoding, kernel = features.encoding, features.kernel
    if kernel.bounded:
        return 1
    reach = np.maximum(encoding.high - encoding.centre, encoding.centre - encoding.low)
    product = kernel.gamma * float(np.sum((reach * encoding.weight) ** 2))
    return product if kernel.name == "linear" else (product + 1) ** kernel.degree
