"""The estimator of Wang (2021), section 3.2, as written: one round, no centring, a given γ."""

import math

import numpy as np

from fedss.arrays import pack, unpack_vector
from fedss.study.frozen import Study
from fedss.summary.features import Features
from fedss.summary.model import SummaryModel
from fedss.summary.query import Part, Query, Total
from fedss.summary.spectrum import (
    empirical_features,
    public_encoding,
    public_kernel,
    sparse_coefficients,
)
from fedss.summary.statistics import Count, Models, Residuals
from fedss.v1.summary_pb2 import AnalysisState

COUNT_SHARE = 0.05  # of the budget


def begin(study: Study, sites: int) -> tuple[AnalysisState, Query]:
    schema, budget = study.terms.schema, study.terms.budget
    encoding = public_encoding(schema.predictors, study.public)
    centres = encoding(study.public)
    kernel = public_kernel(study.settings, centres)
    features, eigenvalues = empirical_features(encoding, kernel, centres, unrounded=not budget)

    def noise(share: float) -> float:
        return 1 / math.sqrt(2 * budget.rho * share * (1 - 1e-9)) if budget else 0

    # ‖φ(x)‖² ≤ K(x, x), so this bound clips nobody.
    outcome = schema.outcome
    largest = 1 if outcome.levels else max(abs(outcome.low), abs(outcome.high))
    bound = 1.001 * largest * math.sqrt(_largest_diagonal(features))
    at_zero = Residuals(Models("identity", np.zeros(1), np.zeros((1, len(features)))))
    parts = Part(Count(), 1, noise(COUNT_SHARE)), Part(at_zero, bound, noise(1 - COUNT_SHARE))
    state = AnalysisState(
        sites=sites, features=features.to_message(), eigenvalues=pack(eigenvalues)
    )
    return state, Query(parts, features)


def step(study: Study, state: AnalysisState, total: Total) -> SummaryModel:
    people, sums = total
    d = sums[0] / max(people.item(), 1)
    eigenvalues = unpack_vector(state.eigenvalues, "the eigenvalues")
    coefficients = sparse_coefficients(d, eigenvalues, study.settings.gamma or 0)
    features = Features.from_message(state.features, study.terms.schema.predictors)
    low, high = (0, 1) if study.terms.schema.outcome.levels else (-np.inf, np.inf)
    return SummaryModel(study.terms, features, coefficients, low=low, high=high).sparse()


def _largest_diagonal(features: Features) -> float:
    encoding, kernel = features.encoding, features.kernel
    if kernel.bounded:
        return 1
    reach = np.maximum(encoding.high - encoding.centre, encoding.centre - encoding.low)
    product = kernel.gamma * float(np.sum((reach * encoding.weight) ** 2))
    return product if kernel.name == "linear" else (product + 1) ** kernel.degree
