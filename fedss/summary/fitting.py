"""The rounds that fit: the features and the start, each round's clipping, and reading its total."""

import math
from dataclasses import replace

import numpy as np

from fedss.study.frozen import Study
from fedss.summary.asking import Reading, Request, tail_reach
from fedss.summary.basis import Basis, Precision, column_relevance, new_basis
from fedss.summary.descent import Descent, new_descent, slopes, stepped, with_probes, with_totals
from fedss.summary.description import Description, outcome_range
from fedss.summary.encoding import widths
from fedss.summary.reference import believed, reference_rows
from fedss.summary.statistics import LINKS, Moment, Residuals

USUAL_PEOPLE = 5000  # to choose features by, in a study of one round
MOST_FEATURES = 1000  # a query holds at most 1024 models
REACH = 0.45
SCOUTING = 30
CAP = 160
ROUGH = 64
KAPPA = 0.35
TP = 0.5
KMIN = 1
TRACK = 0.06


def start(
    study: Study,
    known: Description,
    level: float,
    share: float,
    scouted: tuple[Basis, Descent] | None = None,
    *,
    rough: bool = False,
) -> tuple[Basis, Descent]:
    reference = reference_rows(study, known)
    link, score, dispersion = constant_model(study, known)
    scores, signal, relevance = np.full(len(reference.values), score), dispersion, None
    if scouted:
        basis, descent = scouted
        scores, dispersion = basis.rows @ descent.point, descent.dispersion
    importance = reference.weights * slopes(link, scores)
    if scouted:
        signal = max(descent.signal, dispersion / 10)
        relevance = column_relevance(basis.unpacked(study), descent.point, reference, importance)
    people = USUAL_PEOPLE if math.isnan(known.people.value) else known.size
    information = float(importance.sum())
    clip = math.sqrt(dispersion) * 1.5 if link == "identity" else 0.8 / information
    privacy = (level * clip / people) ** 2 / share
    precision = Precision(signal, dispersion / information / people, privacy)
    width = sum(widths(study.terms.schema.predictors))
    most = min(width + (ROUGH if rough else CAP if people < 250_000 else 112), MOST_FEATURES)
    basis = new_basis(study, reference, importance, precision, most, relevance)
    weighted = basis.rows.T * importance
    gram = weighted @ basis.rows
    ridge = 1e-3 * gram.diagonal() * (np.arange(len(gram)) > 0) + 1e-12
    point = np.linalg.solve(gram + np.diag(ridge), weighted @ scores)
    return basis, new_descent(link, point, dispersion, _tails(study, known))


def constant_model(study: Study, known: Description) -> tuple[str, float, float]:
    """The link, the score that predicts the outcome's mean, and the dispersion about it."""
    outcome, summary = study.terms.schema.outcome, known.outcome
    low, high = outcome_range(outcome)
    mean = believed(summary.mean, known.outcome_centre, (high - low) / 3)
    if outcome.levels:
        least = min(max(summary.mean.margin / 4, 2.5 / known.size), 0.5)
        mean = min(max(mean, least), 1 - least)
        return "logistic", math.log(mean / (1 - mean)), 1.0
    sd = (high - low) / 4 if math.isnan(summary.sd.value) else summary.sd.value
    return "identity", mean, max(sd, summary.sd.margin * 0.7, 1e-6 * (high - low)) ** 2


def worth_scouting(study: Study, known: Description, level: float) -> bool:
    """Whether a fifth of the budget can tell the columns apart."""
    return known.size > SCOUTING * level * math.sqrt(sum(widths(study.terms.schema.predictors)))


def requests(
    basis: Basis, descent: Descent, people: float, level: float, share: float
) -> tuple[Descent, list[Request]]:
    size, sd = len(descent.point), math.sqrt(descent.dispersion)
    norm = math.sqrt(basis.weights @ np.square(basis.rows).sum(axis=1))
    binary, tracking = descent.link == "logistic", 0.0
    if not level:
        stale = descent.gain > 0.01
        shifts = descent.probe * np.eye(size + 1, size, -1) if stale else None
        descent = replace(
            descent, clip=norm * math.sqrt(max(people, 256)) * (1 if binary else 8 * sd)
        )
        asked = Request(
            "probes" if stale else "d", Residuals(descent.models(shifts)), descent.clip, 0
        )
    elif binary:
        descent = replace(descent, clip=REACH * norm)
        asked = Request("d", Residuals(descent.models(), descent.clip), descent.clip, share)
    else:
        # Clip where the noise equals the sampling error: more people afford less bias.
        descent = replace(
            descent,
            clip=norm
            * sd
            * min(max(KAPPA * math.sqrt(people / norm**2) / level, KMIN), 8)
            * descent.tails**TP,
        )
        tracking = TRACK * share
        asked = Request("d", Residuals(descent.models()), descent.clip, share - tracking)
    if binary:
        return descent, [asked]
    reach = tail_reach(people, level / math.sqrt(tracking) if level else 0, descent.tails) * sd
    return descent, [asked, Request("loss", Moment(descent.models(), (2, 0)), reach**2, tracking)]


def only_requests(
    study: Study, basis: Basis, descent: Descent, share: float
) -> tuple[Descent, list[Request]]:
    """A study of one round cannot centre the outcome first, so it asks at two intercepts."""
    if study.terms.budget is None:
        return requests(basis, descent, USUAL_PEOPLE, 0, share)
    norm = math.sqrt(basis.weights @ np.square(basis.rows).sum(axis=1))
    clip = norm * (1.2 if descent.link == "logistic" else 3 * math.sqrt(descent.dispersion))
    descent = replace(descent, clip=clip)
    return descent, [Request("pair", Residuals(descent.models(_pair(descent))), clip, share)]


def advanced(
    study: Study, basis: Basis, descent: Descent, known: Description, readings: dict[str, Reading]
) -> Descent:
    people = known.size
    if "probes" in readings:
        descent = with_probes(descent, readings["probes"].sums / people)
    elif "pair" in readings:
        descent = _centred(study, descent, known, readings["pair"])
    else:
        sums, noise = readings["d"]
        descent = with_totals(descent, descent.point[None], sums / people, noise / people)
    if "loss" in readings:
        descent = _with_loss(descent, *readings["loss"].mean(people))
    return stepped(descent, basis, people, study.settings.gamma)


def _tails(study: Study, known: Description) -> float:
    """√(kurtosis / 3) of a gamma distribution that starts at the nearer end of the range."""
    outcome, mean = study.terms.schema.outcome, known.outcome.mean
    if outcome.levels or math.isnan(mean.value):
        return 1.0
    room = max(min(mean.value - outcome.low, outcome.high - mean.value), mean.margin, 1e-300)
    return math.hypot(1, min(math.sqrt(2) * known.outcome.sd.value / room, 5))


def _pair(descent: Descent) -> np.ndarray:
    shifts = np.zeros((2, len(descent.point)))
    shifts[:, 0] = np.array([-1, 1]) * math.sqrt(descent.dispersion)
    return shifts


def _centred(study: Study, descent: Descent, known: Description, pair: Reading) -> Descent:
    """d is linear in a constant prediction, so the two totals give it at the outcome's mean."""
    link, score, dispersion = constant_model(study, known)
    low, high = LINKS[link]((descent.point + _pair(descent))[:, 0])
    above = float((LINKS[link](np.array(score)) - low) / (high - low))
    gradient = np.array([[1 - above, above]]) @ pair.sums / known.size
    point = np.append(score, np.zeros(len(descent.point) - 1))
    descent = replace(descent, point=point, dispersion=dispersion)
    noise = pair.noise * math.hypot(1 - above, above) / known.size
    return with_totals(descent, point[None], gradient, noise)


def _with_loss(descent: Descent, loss: float, noise: float) -> Descent:
    """Weigh the measured loss against the predicted one, which is less sure after a long step."""
    doubt = descent.dispersion * (0.15 + min(descent.gain, 0.5))
    trust = 1 / (1 + (noise / doubt) ** 2)
    dispersion = descent.dispersion + trust * (loss - descent.dispersion)
    return replace(
        descent, dispersion=max(dispersion, descent.dispersion * (0.3 if noise else 1e-6))
    )
