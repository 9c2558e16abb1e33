"""The last round: how accurate the model is, whether it is calibrated, and whether to keep it.

Each mean here is a vector: its likeliest value, then draws of what else it might be.
"""

import math
from dataclasses import dataclass

import numpy as np

from fedss.analyses.prediction.allocation import tail_reach
from fedss.analyses.prediction.basis import Basis
from fedss.analyses.prediction.calibration import Bins, area_under_curve, calibration
from fedss.analyses.prediction.descent import Descent
from fedss.analyses.prediction.findings import Z95, CalibrationBin, Estimate
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.statistics import LINKS, moment
from fedss.analyses.seam import Reading, Readings, Request
from fedss.arrays import Matrix, Vector

DRAWS = 1000
MOST_BINS = 10
DOUBT = 0.25  # before this round: how far off, relatively, the fit's own expectations may be
# r is the residual, and u the prediction less its mean on the reference rows.
POWERS = {"r": (1, 0), "u": (0, 1), "rr": (2, 0), "ru": (1, 1), "uu": (0, 2)}
SHARES = {"r": 0.12, "u": 0.06, "rr": 0.2, "ru": 0.2, "uu": 0.1, "bins": 0.12, "binned": 0.2}


@dataclass(frozen=True)
class Verdict:
    useful: bool  # False if the model is clearly no better than the outcome's mean
    correction: tuple[float, float]  # (a, b): a score s becomes a + b × s
    accuracy: tuple[Estimate, ...]
    calibration: tuple[CalibrationBin, ...]


class Evaluation:
    def __init__(self, descent: Descent, basis: Basis, people: float, noise: float) -> None:
        """`noise` is that of a count which took this round's whole share of the budget."""
        self._descent, self._people, self._noise = descent, people, noise
        self._binary = descent.link == "logistic"
        scores = basis.rows @ descent.point
        order = np.argsort(scores)
        predictions, weights = LINKS[descent.link](scores[order]), basis.weights[order]
        self._predictions, self._weights = predictions, weights
        self._centre = float(weights @ predictions)
        self._spread = math.sqrt(weights @ (predictions - self._centre) ** 2)
        if self._binary:
            self._sd = math.sqrt(weights @ (predictions * (1 - predictions)) + 1e-9)
        else:  # the last step's gain was predicted, and may not have come true
            self._sd = math.sqrt(descent.variance * (1 + min(descent.gain, 8)))
        count = min(max(people / max(10 * noise, 20), 2), MOST_BINS)
        self._bins = Bins.of(predictions, weights, int(count))

    def requests(self, problem: Problem, share: float) -> list[Request]:
        reach = tail_reach(self._people, 6 * self._noise, self._descent.tails)
        r, u = 1.2 * reach * self._sd, reach * max(self._spread, self._sd / 100)
        both = r * u / 2  # the two are seldom extreme together
        if self._binary:
            r = 1.0
            u = both = min(u, max(self._centre, 1 - self._centre))
        bounds = {"r": r, "u": u, "rr": r * r, "ru": both, "uu": u * u, "bins": 1, "binned": r}
        model, edges = self._descent.models(), tuple(map(float, self._bins.edges))
        moments = {
            name: moment(problem, model, powers, self._centre) for name, powers in POWERS.items()
        }
        moments["bins"] = moment(problem, model, (0, 0), edges=edges)
        moments["binned"] = moment(problem, model, (1, 0), edges=edges)
        return [Request(name, moments[name], bounds[name], share * SHARES[name]) for name in SHARES]

    def verdict(self, readings: Readings, most_variance: float) -> Verdict:
        rng = np.random.default_rng(0)
        r, u, rr, ru, uu = self._moments(readings, rng)
        least = self._descent.variance / 10 if self._noise and not self._binary else 0
        residual, spread = np.maximum([rr - r * r, uu - u * u], 1e-12 * self._sd**2)
        residual = np.maximum(residual, least)
        total = np.maximum(residual + spread + 2 * (ru - r * u), 0)
        # The model has seen these people. That flatters it by a known amount (Mallows's C_p).
        flattery = residual[0] * min(self._descent.freedom / self._people, 0.5)
        covariance, residual = ru - r * u - flattery, residual + 2 * flattery
        shift = stretch = 0.0
        if not self._binary:  # clipped residuals fit the bulk of a skewed outcome, not its mean
            shift = float(r[0])
            stretch = covariance[0] / (spread[0] + spread.var() / spread[0] + flattery)
        error = residual - 2 * stretch * covariance + stretch**2 * spread + (r - shift) ** 2
        chance = _scatter(rng, 1)[:, 0] / math.sqrt(self._people)
        skill = total - error + 2 * chance * math.sqrt(residual[0] * spread[0])
        error = np.maximum(error, 0) * self._unseen(rng)
        sane = stretch > -1 and rr[0] < 2 * most_variance and r[0] ** 2 < residual[0]
        sizes, observed = self._binned(readings, rng, math.sqrt(residual[0]))
        if self._binary:
            fair = math.sqrt(max(skill[0], 0) / (max(skill[0], 0) + 2 * flattery))
            areas = 0.5 + (area_under_curve(sizes, observed) - 0.5) * self._untied() * fair
            accuracy = [_estimate("Brier score", error, 0), _estimate("AUC", areas, 0)]
        else:
            accuracy = [_estimate("R²", skill / np.maximum(skill + error, error / 2 + 1e-300), -1)]
        shift -= stretch * (self._centre + u[0])
        predicted = shift + (1 + stretch) * self._bins.predicted
        return Verdict(
            bool(sane and skill[0] + 2.5 * skill.std() > 0),
            self._correction(shift, 1 + stretch),
            tuple(accuracy),
            calibration(sizes[0], predicted, observed, self._binary),
        )

    def _moments(self, readings: Readings, rng: np.random.Generator) -> list[Vector]:
        spread, sd = self._spread, self._sd
        bias = DOUBT if self._binary else DOUBT * (0.6 + math.log(self._descent.tails))
        expected = {
            "r": (0, bias * sd / 2),
            "u": (0, DOUBT * spread),
            "rr": (sd**2, DOUBT * sd**2),
            "ru": (0, bias * spread**2),
            "uu": (spread**2, DOUBT * spread**2),
        }
        return [_draws(readings[name], self._people, *expected[name], rng)[:, 0] for name in POWERS]

    def _unseen(self, rng: np.random.Generator) -> Vector:
        """A factor on the error: long tails make it vary more, and capping them hides some."""
        tails, (chance, capped) = self._descent.tails, _scatter(rng, 2).T
        hidden = min((tails - 1) / 2, 0.2) if self._noise else 0
        sampling = 2 * tails**2 / math.sqrt(self._people)
        factor: Vector = np.exp(sampling * chance + hidden * capped.clip(0))
        return factor

    def _binned(
        self, readings: Readings, rng: np.random.Generator, sd: float
    ) -> tuple[Matrix, Matrix]:
        """Each bin's people, and their mean outcome."""
        shares, predicted = self._bins.shares, self._bins.predicted
        sizes = self._people * _draws(readings["bins"], self._people, shares, DOUBT * shares, rng)
        sizes, steady = np.maximum(sizes, 1e-9), np.maximum(sizes[0], 1)
        sds = np.sqrt(predicted * (1 - predicted)) if self._binary else sd
        doubt = DOUBT * np.minimum(1.5 * self._spread, 2 * sds**2 if self._binary else np.inf)
        chance = _scatter(rng, len(shares)) * sds / np.sqrt(steady)
        observed = predicted + _draws(readings["binned"], steady, 0, doubt, rng) + chance
        return sizes, observed.clip(0, 1) if self._binary else observed

    def _untied(self) -> float:
        """Bins tie people whom the model tells apart. The reference rows show what that loses."""
        whole = area_under_curve(self._weights, self._predictions)
        binned = area_under_curve(self._bins.shares, self._bins.predicted)
        return float((whole - 0.5) / (binned - 0.5)) if binned > 0.501 else 1.0

    def _correction(self, shift: float, factor: float) -> tuple[float, float]:
        """The change to the scores that comes nearest to shift + factor × prediction."""
        if self._descent.link != "log":
            return shift, factor
        target, powers = shift + factor * self._predictions, np.linspace(0.8, 1.5, 36)
        curves = (self._predictions / self._centre) ** powers[:, None]
        sizes = np.maximum((curves * target) @ self._weights / (curves**2 @ self._weights), 1e-300)
        best = np.argmin((sizes[:, None] * curves - target) ** 2 @ self._weights)
        return math.log(sizes[best]) - powers[best] * math.log(self._centre), powers[best]


def _draws(
    reading: Reading,
    people: Vector | float,
    expected: Vector | float,
    doubt: Vector | float,
    rng: np.random.Generator,
) -> Matrix:
    """The means behind noisy totals, given what was expected of them, give or take `doubt`."""
    gap, noise = reading.sums / people - expected, reading.noise / people
    doubt = np.maximum(doubt, np.abs(gap) - Z95 * noise)  # a clear gap is real
    trust = doubt**2 / (doubt**2 + noise**2 + 1e-300)
    draws: Matrix = expected + trust * gap + _scatter(rng, gap.size) * noise * np.sqrt(trust)
    return draws


def _scatter(rng: np.random.Generator, size: int) -> Matrix:
    return np.vstack([np.zeros(size), rng.standard_normal((DRAWS - 1, size))])


def _estimate(name: str, draws: Vector, least: float) -> Estimate:
    draws = draws.clip(least, 1)
    low, high = np.sort(draws)[[DRAWS // 40, -DRAWS // 40]]
    return Estimate(name, float(draws[0]), min(low, draws[0]), max(high, draws[0]))
