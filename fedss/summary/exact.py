"""The estimator of Wang (2021), section 3.2, as written: one round, no centring, a given γ."""

import math

import numpy as np

from fedss.arrays import pack, unpack_vector
from fedss.study.frozen import Study
from fedss.summary.asking import Request, total_noise
from fedss.summary.description import outcome_range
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
    state = AnalysisState(
        sites=sites, features=features.to_message(), eigenvalues=pack(eigenvalues)
    )
    return state, Query(_parts(study, features), features)


def step(study: Study, state: AnalysisState, total: Total) -> SummaryModel:
    people, sums = total
    outcome, budget = study.terms.schema.outcome, study.terms.budget
    d = sums[0] / max(people.item(), 1)
    eigenvalues = unpack_vector(state.eigenvalues, "the eigenvalues")
    coefficients = sparse_coefficients(d, eigenvalues, study.settings.gamma or 0)
    features = Features.from_message(state.features, study.terms.schema.predictors)
    low, high = outcome_range(outcome) if budget or outcome.levels else (-np.inf, np.inf)
    if budget:
        # Dividing by λ_i magnifies the noise. Stop before it blurs a twentieth of the range.
        noise = total_noise(_parts(study, features)[1], budget, state.sites) / max(people.item(), 1)
        coefficients[np.cumsum(noise**2 / eigenvalues) > ((high - low) / 20) ** 2] = 0
        if not coefficients.any():
            return SummaryModel(study.terms, features, coefficients, (low + high) / 2).sparse()
    return SummaryModel(study.terms, features, coefficients, low=low, high=high).sparse()


def _parts(study: Study, features: Features) -> tuple[Part, ...]:
    # ‖φ(x)‖² ≤ K(x, x), so this bound clips nobody.
    largest = max(map(abs, outcome_range(study.terms.schema.outcome)))
    bound = 1.001 * largest * math.sqrt(_largest_diagonal(features))
    at_zero = Residuals(Models("identity", np.zeros(1), np.zeros((1, len(features)))))
    requests = Request("m", Count(), 1, COUNT_SHARE), Request("d", at_zero, bound, 1 - COUNT_SHARE)
    return tuple(request.part(study.terms.budget) for request in requests)


def _largest_diagonal(features: Features) -> float:
    encoding, kernel = features.encoding, features.kernel
    if kernel.bounded:
        return 1
    reach = np.maximum(encoding.high - encoding.centre, encoding.centre - encoding.low)
    product = kernel.gamma * float(np.sum((reach * encoding.weight) ** 2))
    return product if kernel.name == "linear" else (product + 1) ** kernel.degree
