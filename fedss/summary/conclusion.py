"""The finished model, with its findings."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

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

REFERENCE_ROWS = 200  # kept in the model file
CLEAR_EVIDENCE = -1.0  # a log Bayes factor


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
    link, intercept, _ = constant_model(study, known)
    eigenvalues = coefficients = point = np.empty(0)
    plain = True
    if fitted:
        basis, descent = fitted
        plain = descent.evidence < CLEAR_EVIDENCE or (verdict is not None and not verdict.useful)
        point = descent.point * (not plain)
        if verdict and not plain:
            point *= 1 + verdict.stretch
            point[0] += verdict.shift - verdict.stretch * verdict.centre
        eigenvalues, coefficients = basis.eigenvalues, point[1:] * basis.scales
        features = basis.unpacked(study)
        intercept, point[0] = intercept if plain else float(point[0]), 0
    else:
        encoding = public_encoding(study.terms.schema.predictors, reference)
        features = Features(encoding, Kernel(), encoding(reference[:1]), np.empty((1, 0)), point)
    measured = verdict if not plain else None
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
        _notes(study, known, plain, verdict),
        reference,
    )
    low, high = outcome_range(study.terms.schema.outcome)
    model = SummaryModel(study.terms, features, point, intercept, link, low, high)
    return replace(model.sparse(), findings=findings)


def _notes(
    study: Study, known: Description, plain: bool, verdict: Verdict | None
) -> tuple[str, ...]:
    noisy, notes = study.terms.budget is not None, []
    if plain:
        cure = (
            "More people, fewer columns or a larger ε" if noisy else "More people or other columns"
        )
        notes.append(
            f"The study was too small to tell any effect from {'noise' if noisy else 'chance'}, "
            f"so the model predicts the outcome's mean for everyone. {cure} would help."
        )
    elif verdict is None:
        notes.append("No round was left to measure the model's accuracy. That takes 3 rounds.")
    if not len(study.public):
        notes.append("The study had no public rows. Synthetic rows, shaped by Table 1, stood in.")
    if study.terms.schema.person:
        notes.append("Each person counts once: a person's rows are averaged.")
    if noisy:
        notes.append(
            "Extreme values were capped before the noise was added, so the means, standard "
            "deviations and errors of long-tailed columns may be understated."
        )
    summaries = (known.outcome, *known.columns)
    if any(f.hidden for c in summaries for f in (c.mean, c.missing, *c.levels)):
        notes.append("Counts of 1 to 4 people are hidden, with figures that would give them away.")
    return tuple(notes)
