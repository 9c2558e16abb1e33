"""The rounds that fit: the features and the start, each round's clipping, and reading its total."""

import math
from dataclasses import replace

import numpy as np

from fedss.analyses.prediction.allocation import per_person, tail_reach
from fedss.analyses.prediction.basis import Basis, Precision, column_relevance, new_basis
from fedss.analyses.prediction.descent import Descent, new_descent, stepped, with_probes, with_total
from fedss.analyses.prediction.description import Description, outcome_range
from fedss.analyses.prediction.families import dispersion_of, slopes
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.reference import believed, reference_rows
from fedss.analyses.prediction.statistics import LINKS, Models, moment, residuals
from fedss.analyses.seam import Reading, Readings, Request
from fedss.queries.encoding import widths

USUAL_PEOPLE = 5000  # to choose features by, in a study of one round
MOST_FEATURES = 1000  # a query holds at most 1024 models
LARGE_STUDY = 250_000  # people. Beyond this, the sites' time limits the features, not the noise.
SKEWED = 0.65  # an sd of this many means calls for the log link
LOSS_SHARE = 0.06  # of a round's budget, to follow the residuals' variance


def start(
    problem: Problem,
    known: Description,
    level: float,
    share: float,
    scouted: tuple[Basis, Descent] | None = None,
    *,
    rough: bool = False,
) -> tuple[Basis, Descent]:
    """Features for a phase with this share of the budget, and the best start that is known."""
    reference = reference_rows(problem, known)
    link = _link(problem, known)
    score, variance = constant_model(problem, known, link)
    scores, relevance = np.full(len(reference.values), score), None
    signal = variance if link == "identity" else 1.0
    if scouted:
        basis, descent = scouted
        scores, variance = basis.rows @ descent.point, descent.variance
        signal = max(descent.signal, (variance if link == "identity" else 1) / 10)
    importance = reference.weights * slopes(link, scores)
    if scouted:
        relevance = column_relevance(basis.unpacked(problem), descent.point, reference, importance)
    people = USUAL_PEOPLE if math.isnan(known.people.value) else known.size
    information = float(importance.sum())
    error = dispersion_of(link, variance, scores, reference.weights) / information  # of one person
    clip = 0.8 / information if link == "logistic" else 1.5 * math.sqrt(error)
    if problem.rounds == 1:  # it must clip at the whole range, and an sd is a small part of that
        clip *= 8 if link == "identity" else 1.5
    precision = Precision(signal, error / people, (level * clip / people) ** 2 / share)
    most = _most_features(problem, people, rough)
    basis = new_basis(problem, reference, importance, precision, most, relevance)
    weighted = basis.rows.T * importance
    gram = weighted @ basis.rows
    ridge = (1e-3 * gram.diagonal() + 1e-9 * information) * (np.arange(len(gram)) > 0)
    point = np.linalg.solve(gram + np.diag(ridge), weighted @ scores)
    return basis, new_descent(link, point, variance, _tails(problem, known))


def constant_model(problem: Problem, known: Description, link: str) -> tuple[float, float]:
    """The score that predicts the outcome's mean, and the variance about it."""
    summary, (low, high) = known.outcome, outcome_range(problem.outcome)
    mean = believed(summary.mean, known.outcome_centre, (high - low) / 3)
    if link == "logistic":
        least = min(max(summary.mean.margin / 4, 2.5 / known.size), 0.5)
        mean = min(max(mean, least), 1 - least)
        return math.log(mean / (1 - mean)), 1.0
    sd = (high - low) / 4 if math.isnan(summary.sd.value) else summary.sd.value
    variance = max(sd, summary.sd.margin * 0.7, 1e-6 * (high - low)) ** 2
    return math.log(mean) if link == "log" else mean, variance


def worth_scouting(problem: Problem, known: Description, level: float) -> bool:
    """Whether the scout's noise on one coefficient is below a tenth of the outcome's sd."""
    return known.size > 30 * level * math.sqrt(sum(widths(problem.predictors)))


def requests(
    problem: Problem, basis: Basis, descent: Descent, people: float, level: float, share: float
) -> tuple[Descent, list[Request]]:
    """A round's statistics, and the descent with that round's clipping."""
    binary, norm = descent.link == "logistic", _usual_norm(basis)
    information = float(basis.weights @ slopes(descent.link, basis.rows @ descent.point))
    sd = 1 if binary else math.sqrt(descent.dispersion(basis) * information)
    name, shifts, reach = "d", None, 0.0
    if not level:  # wide enough to clip nobody, yet narrow enough to round finely
        clip = norm * sd * math.sqrt(max(people, 256)) * (1 if binary else 8)
        if descent.gain > 0.01:  # the point has moved since the curvature was measured
            size = len(descent.point)
            name, shifts = "probes", descent.probe * np.eye(size + 1, size, -1)
    elif binary:  # nearly every row is weighted to the full bound, so that none of it is wasted
        clip = reach = 0.45 * norm
    else:  # keep the noise a steady part of the sampling error: more people afford less bias
        afforded = min(max(math.sqrt(people) / (3 * norm * level), 1), 8)
        clip = norm * sd * afforded * descent.tails ** (2 / 3)
        reach = 1.3 * norm * information if descent.link == "log" else 0
    descent = replace(descent, clip=clip, reach=reach)
    statistic = residuals(problem, descent.models(shifts), reach)
    clip *= math.sqrt(statistic.shape[0])
    if binary:
        return descent, [Request(name, statistic, clip, share)]
    cap = tail_reach(people, level / math.sqrt(LOSS_SHARE * share), descent.tails)
    loss = moment(problem, descent.models(), (2, 0))
    return descent, [
        Request(name, statistic, clip, (1 - LOSS_SHARE) * share),
        Request("loss", loss, cap**2 * descent.variance, LOSS_SHARE * share),
    ]


def only_requests(
    problem: Problem, basis: Basis, descent: Descent, share: float
) -> tuple[Descent, list[Request]]:
    """A noisy study of one round cannot centre the outcome first, so it asks at both ends."""
    if not problem.level:
        return requests(problem, basis, descent, USUAL_PEOPLE, 0, share)
    ends = np.array(outcome_range(problem.outcome))
    clip = 1.2 * _usual_norm(basis) * (ends[1] - ends[0])
    pair = residuals(problem, Models("identity", ends, np.zeros((2, len(descent.point)))))
    return replace(descent, clip=clip), [Request("pair", pair, clip * math.sqrt(2), share)]


def advanced(
    problem: Problem, basis: Basis, descent: Descent, known: Description, readings: Readings
) -> Descent:
    people = known.size
    if "probes" in readings:
        descent = with_probes(descent, readings["probes"].sums / people)
    elif "pair" in readings:
        return _only_step(problem, basis, descent, known, readings["pair"])
    else:
        descent = with_total(descent, readings["d"].sums[0] / people, readings["d"].noise / people)
    if "loss" in readings:
        descent = _with_loss(descent, *per_person(readings["loss"], people))
    return stepped(descent, basis, people, problem.settings.gamma)


def _link(problem: Problem, known: Description) -> str:
    """Under noise, a skewed outcome's residuals must be evened out, or clipping would bias them."""
    outcome, mean = problem.outcome, known.outcome.mean
    if outcome.levels:
        return "logistic"
    skewed = outcome.low >= 0 and mean.margin < mean.value < _sure_sd(known) / SKEWED
    return "log" if skewed and problem.level and problem.rounds > 4 else "identity"


def _tails(problem: Problem, known: Description) -> float:
    """√(kurtosis / 3) of a gamma distribution that starts at the nearer end of the range."""
    outcome, mean = problem.outcome, known.outcome.mean
    if outcome.levels or math.isnan(mean.value):
        return 1.0
    room = max(min(mean.value - outcome.low, outcome.high - mean.value), mean.margin, 1e-300)
    return math.hypot(1, min(math.sqrt(2) * _sure_sd(known) / room, 5))


def _sure_sd(known: Description) -> float:
    return max(known.outcome.sd.value - known.outcome.sd.margin / 4, 0)


def _most_features(problem: Problem, people: float, rough: bool) -> int:
    """One for each column's straight line, and the rest for curves and interactions."""
    curves = (64, 160) if people < LARGE_STUDY else (24, 140)
    return min(sum(widths(problem.predictors)) + curves[not rough], MOST_FEATURES)


def _usual_norm(basis: Basis) -> float:
    return math.sqrt(basis.weights @ np.square(basis.rows).sum(axis=1))


def _only_step(
    problem: Problem, basis: Basis, descent: Descent, known: Description, pair: Reading
) -> Descent:
    """d is linear in a constant prediction, so the two totals give it at the outcome's mean."""
    score, variance = constant_model(problem, known, descent.link)
    low, high = outcome_range(problem.outcome)
    above = float((LINKS[descent.link](np.array(score)) - low) / (high - low))
    gradient = np.array([1 - above, above]) @ pair.sums / known.size
    gradient[0] = 0  # Table 1 has the mean with less noise
    point = np.append(score, np.zeros(len(descent.point) - 1))
    noise = pair.noise * math.hypot(1 - above, above) / known.size
    descent = with_total(replace(descent, point=point, variance=variance), gradient, noise)
    # Table 1 came with these totals, so only now can the reference rows be shaped.
    reference = reference_rows(problem, known)
    basis = replace(
        basis, rows=basis.unpacked(problem)(reference.values), weights=reference.weights
    )
    return stepped(descent, basis, known.size, problem.settings.gamma)


def _with_loss(descent: Descent, loss: float, noise: float) -> Descent:
    """Weigh the measured loss against the predicted one, which is less sure after a long step."""
    doubt = descent.variance * (0.15 + min(descent.gain, 0.5))
    variance = descent.variance + (loss - descent.variance) / (1 + (noise / doubt) ** 2)
    return replace(descent, variance=max(variance, descent.variance * (0.3 if noise else 1e-6)))
