"""The estimator of Wang (2021), section 3.2, as written: one round, no centring, a given γ."""

import math
from dataclasses import replace

import numpy as np

from fedss.analyses.prediction.description import outcome_range
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.statistics import Models, count, residuals
from fedss.analyses.seam import Ask, Readings, Request
from fedss.arrays import pack, unpack_vector
from fedss.queries.features import Features
from fedss.study.spectrum import (
    empirical_features,
    public_encoding,
    public_kernel,
    sparse_coefficients,
)
from fedss.v1.summary_pb2 import AnalysisState

COUNT_SHARE = 0.05  # of the budget


def begin(problem: Problem) -> Ask:
    schema, budget = problem, problem.level
    encoding = public_encoding(schema.predictors, problem.public)
    centres = encoding(problem.public)
    kernel = public_kernel(problem.settings, centres)
    features, eigenvalues = empirical_features(encoding, kernel, centres, unrounded=not budget)
    features = replace(features, places=problem.places)
    state = AnalysisState(features=features.to_message(), eigenvalues=pack(eigenvalues))
    return Ask(_requests(problem, features), state.SerializeToString(), features)


def step(problem: Problem, state: AnalysisState, readings: Readings) -> SummaryModel:
    people, sums = readings["m"].sums, readings["d"].sums
    outcome, budget = problem.outcome, problem.level
    d = sums[0] / max(people.item(), 1)
    eigenvalues = unpack_vector(state.eigenvalues, "the eigenvalues")
    coefficients = sparse_coefficients(d, eigenvalues, problem.settings.gamma or 0)
    features = Features.from_message(state.features, problem.terms.columns)
    low, high = outcome_range(outcome) if budget or outcome.levels else (-np.inf, np.inf)
    if budget:
        # Dividing by λ_i magnifies the noise. Stop before it blurs a twentieth of the range.
        noise = readings["d"].noise / max(people.item(), 1)
        coefficients[np.cumsum(noise**2 / eigenvalues) > ((high - low) / 20) ** 2] = 0
        if not coefficients.any():
            return SummaryModel(
                problem.terms, problem.outcome_place, features, coefficients, (low + high) / 2
            ).sparse()
    return SummaryModel(
        problem.terms, problem.outcome_place, features, coefficients, low=low, high=high
    ).sparse()


def _requests(problem: Problem, features: Features) -> tuple[Request, ...]:
    # ‖φ(x)‖² ≤ K(x, x), so this bound clips nobody.
    largest = max(map(abs, outcome_range(problem.outcome)))
    bound = 1.001 * largest * math.sqrt(_largest_diagonal(features))
    at_zero = residuals(problem, Models("identity", np.zeros(1), np.zeros((1, len(features)))))
    return Request("m", count(problem), 1, COUNT_SHARE), Request(
        "d", at_zero, bound, 1 - COUNT_SHARE
    )


def _largest_diagonal(features: Features) -> float:
    encoding, kernel = features.encoding, features.kernel
    if kernel.bounded:
        return 1
    reach = np.maximum(encoding.high - encoding.centre, encoding.centre - encoding.low)
    product = kernel.gamma * float(np.sum((reach * encoding.weight) ** 2))
    return product if kernel.name == "linear" else (product + 1) ** kernel.degree
