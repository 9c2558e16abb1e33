"""The finished model, with its findings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fedss.arrays import Matrix
from fedss.kernels import Kernel
from fedss.study.frozen import Study
from fedss.summary.basis import Basis
from fedss.summary.descent import Descent
from fedss.summary.description import Description, outcome_range
from fedss.summary.evaluation import Verdict
from fedss.summary.features import Features
from fedss.summary.findings import Findings
from fedss.summary.fitting import constant_model
from fedss.summary.model import SummaryModel
from fedss.summary.reference import reference_rows
from fedss.summary.spectrum import public_encoding
from fedss.summary.statistics import LINKS

REFERENCE_ROWS = 200  # kept in the model file
# Log Bayes factors. Between the two, the model is already shrunk nearly to the mean.
NO_SIGNAL = -1.0
CLEAR_SIGNAL = 3.0


class Spending(NamedTuple):
    sites: int
    rounds: int
    rho: float


def conclude(
    study: Study,
    spending: Spending,
    known: Description,
    fitted: tuple[Basis, Descent] | None,
    verdict: Verdict | None,
) -> SummaryModel:
    reference = reference_rows(study, known).sample(REFERENCE_ROWS)
    model, plain = _plain_model(study, known, reference), True
    eigenvalues = coefficients = np.empty(0)
    if fitted:
        basis, descent = fitted
        eigenvalues, coefficients = basis.eigenvalues, np.zeros(len(basis.eigenvalues))
        plain = descent.evidence < NO_SIGNAL or (verdict is not None and not verdict.useful)
    if fitted and not plain:
        model = _fitted_model(study, basis, descent, verdict)
        coefficients = model.coefficients[1:] * basis.scales
    measured = None if plain else verdict
    rough = fitted is not None and descent.evidence < CLEAR_SIGNAL
    findings = Findings(
        known.people,
        *spending,
        known.outcome,
        known.columns,
        measured.accuracy if measured else (),
        measured.calibration if measured else (),
        eigenvalues,
        coefficients,
        plain,
        (*_warnings(study, plain, rough, verdict), *_remarks(study, known)),
        reference,
    )
    return replace(model.sparse(), findings=findings)


def _plain_model(study: Study, known: Description, reference: Matrix) -> SummaryModel:
    schema, none = study.terms.schema, np.empty(0)
    encoding = public_encoding(schema.predictors, reference)
    features = Features(encoding, Kernel(), encoding(reference[:1]), np.empty((1, 0)), none)
    link = "logistic" if schema.outcome.levels else "identity"
    intercept, _ = constant_model(study, known, link)
    return SummaryModel(
        study.terms, features, none, intercept, link, *outcome_range(schema.outcome)
    )


def _fitted_model(
    study: Study, basis: Basis, descent: Descent, verdict: Verdict | None
) -> SummaryModel:
    low, high = outcome_range(study.terms.schema.outcome)
    shift, factor = verdict.correction if verdict else (0.0, 1.0)
    point = descent.point * factor
    point[0] += shift
    if descent.link == "log":  # an exponential must not run on, far past any row that is known
        high = min(high, max(2 * float(LINKS["log"](basis.rows @ point).max()), low))
    intercept, point[0] = float(point[0]), 0
    return SummaryModel(
        study.terms, basis.unpacked(study), point, intercept, descent.link, low, high
    )


def _warnings(study: Study, plain: bool, rough: bool, verdict: Verdict | None) -> Iterator[str]:
    blur, cure = "chance", "More people or other columns would help."
    if study.terms.budget:
        blur, cure = "noise", "More people, fewer columns or a larger ε would help."
    if plain:
        yield (
            f"The study was too small to tell any effect from {blur}, so the model is a plain one: "
            f"it predicts the outcome's mean for everyone. {cure}"
        )
    elif rough:
        yield (
            f"The study was too small to tell its effects clearly from {blur}, so the model stays "
            f"close to the outcome's mean. {cure}"
        )
    if not plain and verdict is None:
        yield "No round was left to measure the model's accuracy. That takes at least 3 rounds."


def _remarks(study: Study, known: Description) -> Iterator[str]:
    if not len(study.public):
        yield "The study had no public rows. Synthetic rows, shaped by Table 1, stood in."
    if study.terms.schema.person:
        yield "Each person counts once: a person's rows are averaged."
    if study.terms.budget:
        yield (
            "Extreme values were capped before the noise was added, so the means, standard "
            "deviations and errors of long-tailed columns may be understated."
        )
    summaries = (known.outcome, *known.columns)
    if any(figure.hidden for row in summaries for figure in (row.mean, row.missing, *row.levels)):
        yield "Counts of 1 to 4 people are hidden, with the figures that would give them away."
