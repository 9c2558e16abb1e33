"""The last round: how accurate the model is, whether it is calibrated, and whether to keep it."""

import math
from dataclasses import dataclass

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.summary.asking import Reading, Request, tail_reach
from fedss.summary.basis import Basis
from fedss.summary.descent import Descent
from fedss.summary.findings import SMALL_COUNT, Z95, CalibrationBin, Estimate
from fedss.summary.statistics import LINKS, Moment

DRAWS = 1000  # of the noise and the sampling error, for the intervals
MOST_BINS = 10
DOUBT = 0.25
EV = 6
RM = 1.2
D0 = 0.15
# r is the residual, and u the prediction less its mean on the reference rows.
POWERS = {"r": (1, 0), "u": (0, 1), "rr": (2, 0), "ru": (1, 1), "uu": (0, 2)}
SHARES = {"r": 0.12, "u": 0.06, "rr": 0.2, "ru": 0.2, "uu": 0.1, "bins": 0.12, "binned": 0.2}


@dataclass(frozen=True)
class Verdict:
    useful: bool
    shift: float  # the prediction becomes prediction + shift + stretch × (prediction − centre)
    stretch: float
    centre: float
    accuracy: tuple[Estimate, ...]
    calibration: tuple[CalibrationBin, ...]


class Evaluation:
    def __init__(self, descent: Descent, basis: Basis, people: float, noise: float) -> None:
        """`noise` is that of a count which took this round's whole share of the budget."""
        self._descent, self._people, self._noise = descent, people, noise
        self._binary = descent.link == "logistic"
        predictions = LINKS[descent.link](basis.rows @ descent.point)
        order = np.argsort(predictions)
        self._predictions, self._weights = predictions[order], basis.weights[order]
        self._centre = float(self._weights @ self._predictions)
        self._spread = math.sqrt(self._weights @ (self._predictions - self._centre) ** 2)
        errors = self._weights @ (self._predictions * (1 - self._predictions))
        self._sd = math.sqrt(
            errors if self._binary else descent.dispersion * (1 + min(descent.gain, 8))
        )
        count = int(min(max(people / max(10 * noise, 20), 2), MOST_BINS))
        places = np.searchsorted(np.cumsum(self._weights), np.arange(1, count) / count)
        cuts = np.unique(self._predictions[places])
        # An edge lies between two values, or rounding would decide the bin of a common one.
        above = self._predictions[self._predictions > cuts[-1]]
        following = np.searchsorted(self._predictions, cuts[: None if len(above) else -1], "right")
        self._edges = (self._predictions[following] + self._predictions[following - 1]) / 2

    def requests(self, share: float) -> list[Request]:
        model, centre = self._descent.models(), self._centre
        spread, sd = self._spread, self._sd
        reach = tail_reach(self._people, EV * self._noise, self._descent.tails)
        r, u = RM * reach * sd, reach * max(spread, sd / 100)
        if self._binary:
            r, u = 1.0, min(u, max(centre, 1 - centre))
        bounds = {
            "r": r,
            "u": u,
            "rr": r * r,
            "ru": r * u / (1 if self._binary else 2),
            "uu": u * u,
        }
        moments = {name: Moment(model, powers, centre) for name, powers in POWERS.items()}
        edges = tuple(map(float, self._edges))
        moments |= {
            "bins": Moment(model, (0, 0), 0, edges),
            "binned": Moment(model, (1, 0), 0, edges),
        }
        bounds |= {"bins": 1, "binned": r}
        return [Request(name, moments[name], bounds[name], share * SHARES[name]) for name in SHARES]

    def verdict(self, readings: dict[str, Reading], ceiling: float) -> Verdict:
        rng, people = np.random.default_rng(0), self._people
        r, u, rr, ru, uu = (
            _draws(readings[name], people, *self._expected()[name], rng)[:, 0] for name in POWERS
        )
        residual, spread = np.maximum(rr - r * r, 1e-300), np.maximum(uu - u * u, 1e-300)
        link = ru - r * u
        total = np.maximum(residual + spread + 2 * link, 1e-300)
        # The model has seen these people. That flatters it by a known amount (Mallows's C_p).
        flattery = residual[0] * min(self._descent.freedom / people, 0.5)
        link, residual = link - flattery, residual + 2 * flattery
        shift = stretch = 0.0
        if not self._binary:  # clipped residuals fit the bulk of a skewed outcome, not its mean
            shift = float(r[0])
            stretch = max(link[0] / (spread[0] + spread.std() ** 2 / spread[0] + flattery), -1)
        error = residual - 2 * stretch * link + stretch**2 * spread + (r - shift) ** 2
        chance = rng.standard_normal((2, DRAWS)) / math.sqrt(people)
        chance[:, 0] = 0
        skill = total - error + 2 * chance[0] * math.sqrt(residual[0] * spread[0])
        error = np.maximum(error, 0) * np.exp(2 * chance[1])
        useful = bool(
            skill[0] + 2.5 * skill.std() > 0 and stretch > -1 and residual[0] < 2 * ceiling
        )
        sizes, predicted, observed = self._bins(readings, rng, math.sqrt(residual[0]))
        if self._binary:
            fair = math.sqrt(max(skill[0], 0) / (max(skill[0], 0) + 2 * flattery))
            areas = 0.5 + (_area(sizes, observed) - 0.5) * self._untied(predicted) * fair
            accuracy = [_estimate("Brier score", error, 0), _estimate("AUC", areas, 0)]
        else:
            accuracy = [_estimate("R²", skill / np.maximum(skill + error, 1e-300), -1)]
        centre = self._centre + u[0]
        predicted = predicted + shift + stretch * (predicted - centre)
        bins = self._calibration(sizes[0], predicted, observed)
        return Verdict(useful, shift, stretch, centre, tuple(accuracy), bins)

    def _expected(self) -> dict[str, tuple[float, float]]:
        """What the fit leads one to expect of each moment, give or take."""
        spread, sd = self._spread, self._sd
        bias = DOUBT if self._binary else D0 + DOUBT * math.log(self._descent.tails)
        return {
            "r": (0, bias * sd / 2),
            "u": (0, DOUBT * spread),
            "rr": (sd**2, DOUBT * sd**2),
            "ru": (0, bias * spread**2),
            "uu": (spread**2, DOUBT * spread**2),
        }

    def _bins(
        self, readings: dict[str, Reading], rng: np.random.Generator, sd: float
    ) -> tuple[Matrix, Vector, Matrix]:
        bins = np.searchsorted(self._edges, self._predictions, "right")
        shares = np.bincount(bins, self._weights).astype(float)
        predicted = np.bincount(bins, self._weights * self._predictions) / shares
        sizes = self._people * _draws(readings["bins"], self._people, shares, DOUBT * shares, rng)
        sizes = np.maximum(sizes, 1e-9)
        steady = np.maximum(sizes[0], 1)
        sds = np.sqrt(predicted * (1 - predicted)) if self._binary else sd
        doubt = DOUBT * (
            np.minimum(2 * sds**2, 1.5 * self._spread) if self._binary else 1.5 * self._spread
        )
        chance = rng.standard_normal(sizes.shape) * sds / np.sqrt(steady)
        chance[0] = 0
        return (
            sizes,
            predicted,
            predicted + _draws(readings["binned"], steady, 0, doubt, rng) + chance,
        )

    def _untied(self, predicted: Vector) -> float:
        """Bins tie people whom the model tells apart. The reference rows show what that loses."""
        weights = np.bincount(
            np.searchsorted(self._edges, self._predictions, "right"), self._weights
        )
        whole, binned = (
            _area(self._weights, self._predictions),
            _area(weights.astype(float), predicted),
        )
        return float((whole - 0.5) / (binned - 0.5)) if binned > 0.501 else 1.0

    def _calibration(
        self, people: Vector, predicted: Vector, observed: Matrix
    ) -> tuple[CalibrationBin, ...]:
        """Neighbouring bins are merged until none holds a small count, of people or of events."""
        groups: list[list[int]] = [[]]
        for at in range(len(people)):
            groups[-1].append(at)
            size, events = people[groups[-1]].sum(), people[groups[-1]] @ observed[0, groups[-1]]
            exact_events = self._binary and not self._noise
            if (min(events, size - events) if exact_events else size) >= SMALL_COUNT + exact_events:
                groups.append([])
        rest = groups.pop()
        if groups:
            groups[-1] += rest
        bins = []
        for group in groups:
            size = people[group].sum()
            means = observed[:, group] @ people[group] / size
            value = float(np.clip(means[0], 0, 1) if self._binary else means[0])
            expected = predicted[group] @ people[group] / size
            bins.append(CalibrationBin(round(size), expected, value, Z95 * float(means.std())))
        return tuple(bins)


def _draws(
    reading: Reading,
    people: Vector | float,
    expected: Vector | float,
    doubt: Vector | float,
    rng: np.random.Generator,
) -> Matrix:
    """The likeliest means behind some noisy totals, then draws of what else they might be."""
    gap, noise = reading.sums / people - expected, reading.noise / people
    doubt = np.maximum(doubt, np.abs(gap) - Z95 * noise)  # a clear gap is real
    trust = doubt**2 / (doubt**2 + noise**2 + 1e-300)
    scatter = rng.standard_normal((DRAWS, gap.size)) * noise * np.sqrt(trust)
    scatter[0] = 0
    draws: Matrix = expected + trust * gap + scatter
    return draws


def _area(people: Matrix, rates: Matrix) -> Vector:
    """The AUC of ordered groups, along the last axis."""
    events = people * rates.clip(1e-9, 1 - 1e-9)
    others = people - events
    below = np.cumsum(others, axis=-1) - others / 2
    area: Vector = np.sum(events * below, axis=-1) / events.sum(axis=-1) / others.sum(axis=-1)
    return area


def _estimate(name: str, draws: Vector, least: float) -> Estimate:
    draws = draws.clip(least, 1)
    low, high = np.sort(draws)[[DRAWS // 40, -DRAWS // 40]]
    return Estimate(name, float(draws[0]), min(low, draws[0]), max(high, draws[0]))
