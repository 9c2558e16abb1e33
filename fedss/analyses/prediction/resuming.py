"""A prediction that 0.1.0 began. Its open round has been answered, and its spending stands.

It starts again if most of its budget is left. Otherwise it ends with the model that it has.
"""

import math

import numpy as np

from fedss.analyses.accuracy.census import Census
from fedss.analyses.answers import Z95
from fedss.analyses.prediction import result
from fedss.analyses.prediction.basis import Basis
from fedss.analyses.prediction.fitting import LONGEST_STEP, slopes
from fedss.analyses.prediction.model import LINKS, Findings
from fedss.analyses.prediction.noise_forecast import too_few
from fedss.analyses.prediction.posterior import Evidence, posterior
from fedss.analyses.prediction.reference import reference_rows
from fedss.analyses.prediction.rounds import Rounds, RoundState
from fedss.analyses.prediction.upgrade import table_content
from fedss.analyses.seam import Ask, Done, Readings
from fedss.arrays import Matrix, Vector, unpack, unpack_vector
from fedss.v1.summary_pb2 import AnalysisState, Progress

FRESH_SHARE, FRESH_ROUNDS = 0.45, 6  # with noise, and without: this much left pays for a new start
SETTLED_TOTALS = 3  # after so many noisy rounds, the open one adds little
LOGIT_PROBE = 0.005  # 0.1.0's step along each feature; for a number, a quarter of its sd


def resumed(rounds: Rounds, content: bytes, readings: Readings) -> Ask | Done:
    old, problem, context = (
        AnalysisState.FromString(content).progress,
        rounds.problem,
        rounds.context,
    )
    left = context.rounds - old.rounds
    afresh = 1 - old.spent > FRESH_SHARE if context.noise else left >= FRESH_ROUNDS
    if left and (afresh or old.phase in ("describe", "scout")):
        return rounds.begin(RoundState(rounds=old.rounds, spent=old.spent * (context.noise > 0)))
    known = old.description
    people, noise, mean = known.people.value, known.people.margin / Z95, known.outcome.mean.value
    if "people" in readings:  # a study of one round
        people, noise = readings["people"].sums.item(), readings["people"].noise
        mean = known.outcome_centre + readings["outcome"].sums.item() / max(people, noise, 1)
    size, mean = max(people, noise, 1), float(np.clip(np.nan_to_num(mean), *problem.range))
    census = Census(people, 0, mean * people, 0, noise, 1, size, size, uniform=True, recount=noise)
    vectors = (unpack_vector(x, "the features") for x in (old.basis.eigenvalues, old.basis.scales))
    basis, rows = Basis(old.basis.features, *vectors), unpack(old.basis.rows, "the reference rows")
    point = _last_point(old, basis, rows, readings, (size, mean, *problem.range))
    point[1:] *= not too_few(people, context.noise)
    table = table_content(
        known.people, [known.outcome, *known.columns], [problem.outcome, *problem.predictors]
    )
    findings = Findings(
        basis.eigenvalues, point[1:] * basis.scales, reference_rows(problem, table["rows"])
    )
    optimism = old.descent.freedom * old.descent.variance / size
    fitted = result.with_point(
        problem, basis.features(problem), point, findings, optimism, clear=True
    )
    spent, asked = (
        old.spent * (context.noise > 0),
        old.rounds if old.phase == "fit" else context.rounds,
    )
    return rounds.evaluate(
        RoundState("fit", asked, spent, described=table, census=census, fitted=fitted)
    )


def _last_point(
    old: Progress, basis: Basis, rows: Matrix, readings: Readings, outcome: tuple[float, ...]
) -> Vector:
    """For the identity or the logistic link. `outcome` is the people, its mean and its range."""
    descent, (people, mean, low, high) = old.descent, outcome
    point, link = unpack_vector(descent.point, "the coefficients").copy(), descent.link
    weights = unpack_vector(old.basis.weights, "the weights")
    if link == "log":  # the nearest sum of the same features
        gram = (rows.T * weights) @ rows + 1e-6 * np.eye(len(point))
        point = np.linalg.solve(gram, (weights * LINKS[link](rows @ point)) @ rows).astype(float)
    if old.phase == "evaluate" and link != "logistic":
        point[0] += readings["r"].sums.item() / people
    if link == "log" or old.phase == "evaluate" or descent.points.rows >= SETTLED_TOTALS:
        return point
    sums, noise = readings.get("d") or readings.get("probes") or readings["pair"]
    gradient = sums[0] / people
    if "pair" in readings:  # at the two ends of the range
        above = min(max((mean - low) / (high - low), 1e-3), 1 - 1e-3)
        point[:], point[0] = 0, math.log(above / (1 - above)) if link == "logistic" else mean
        gradient = np.append(0, np.array([1 - above, above]) @ sums[:, 1:] / people)
    weights = weights * slopes(link, rows @ point)
    if descent.reach:
        risk = LINKS[link](rows @ point)
        lengths = np.linalg.norm(rows, axis=1) * np.maximum(risk, 1 - risk)
        weights *= descent.reach / np.maximum(lengths, descent.reach)
    curvature = (rows.T * weights) @ rows
    if "probes" in readings:
        probe = LOGIT_PROBE if link == "logistic" else math.sqrt(descent.variance) / 4
        change = (sums[0] - sums[1:]) / (people * probe)
        values, vectors = np.linalg.eigh((change + change.T) / 2)
        curvature = (vectors * np.maximum(np.abs(values), 1e-6 * values[-1] + 1e-30)) @ vectors.T
    elif descent.curvature.rows:
        curvature = unpack(descent.curvature, "the curvature")
    seen = Evidence(point, gradient, curvature, descent.variance / people, (noise / people) ** 2)
    step = posterior(seen, basis).mean - point
    longest = LONGEST_STEP if link == "logistic" else math.sqrt(descent.variance)
    size = math.sqrt(np.mean((rows @ step) ** 2)) if noise or link == "logistic" else 0
    return point + step / max(1, size / longest)
