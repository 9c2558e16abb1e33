"""AUC, Brier score and calibration, for an outcome with two levels.

All follow from one table: the people with and without the event, in cells of similar predictions.
A round before it finds the cells. Where people have weights or several rows, a round after it sums
the squares of each person's influence on each figure, which is that figure's sampling variance.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from fedss.analyses.accuracy import target as common
from fedss.analyses.accuracy.cells import ENDS, PredictionCells, is_probability
from fedss.analyses.accuracy.census import VISIBLE
from fedss.analyses.accuracy.slope_limits import noise_margins
from fedss.analyses.accuracy.target import Accuracy, Target, calibration_row, figure
from fedss.analyses.accuracy.two_classes import MEASURES, OUTCOMES, expit, levels, logit, measures
from fedss.analyses.answers import Z95, Row
from fedss.analyses.seam import Readings, Request
from fedss.arrays import Matrix, Vector
from fedss.queries.statistics import Cells

SHARES = {"offsets": 0.15, "meat": 0.08}  # the table takes the rest
OFFSET_BOUND = 2.0  # on a prediction less its cell's guess, in logits
OFFSET_SD, END_OFFSET_SD = 0.07, 0.6  # the prior on its mean: the end cells have unseen tails
CORRECTION_SD = 0.2  # the prior on a fitted model's observed over expected, and on its slope
FIT_NOISE = 0.2  # the variance of a fitted level's noise over this one's: the fit has more budget
SLOPES = 0.1, 2  # the most that it is corrected by
OFFSET_DRAWS = 24
SLOPE = list(MEASURES).index("slope")
NOT_A_PROBABILITY = "The score is not a probability: its range is not within 0 to 1."


@dataclass(frozen=True, eq=False)
class Binary:
    target: Target
    noise: float  # of a count that took all of this measurement's budget
    readings: Readings  # so far
    likely: Vector | None = None  # probabilities like these people's; else `readings` has "located"
    correction: tuple[float, float] = (0.0, 1.0)  # (a, b): a logit s is taken as a + b × s

    def requests(self) -> list[Request]:
        """The next round's, or none."""
        target, room, groups = self.target, self.target.room, len(self.target.labels)
        if requests := self._cells.requests():
            return requests
        count, cell = len(self._cells.guesses), self._cells.index()
        index = (2 * target.group + target.outcome) * count + cell
        if "table" not in self.readings:
            matrix = self._cells.factorisation.matrix if self.noise else None
            share = 1 - sum(SHARES.values()) + SHARES["meat"] * target.census.uniform
            share -= self._cells.share
            guess = cell.lookup(self._cells.guesses)
            gap = (target.prediction - guess) / (guess * (1 - guess))
            gap = target.weight * gap.clip(-OFFSET_BOUND, OFFSET_BOUND)
            offsets = Cells(target.group * count + cell, count, groups, gap)
            counts = Cells(index, count, 2 * groups, target.once)
            table = Cells(index, count, 2 * groups, target.weight, matrix)
            return [
                Request("table", table, room, share),
                Request("offsets", offsets, room * OFFSET_BOUND, SHARES["offsets"]),
                *[Request("counts", counts, room, 0)]
                * (not self.noise and not target.census.uniform),
            ]
        if target.census.uniform or "meat" in self.readings:
            return []
        scaled = np.concatenate([found / _largest(found) for _, found in self._measures], axis=1)
        meat = target.meat(index.lookup(scaled.reshape(len(MEASURES), -1).T))
        return [Request("meat", meat, len(MEASURES) * room**2, SHARES["meat"])]

    def accuracy(self, optimism: float = 0) -> Accuracy:
        """`optimism` is the covariance of logit and outcome that fitting to these people adds."""
        labels, rows, calibration = self.target.labels, list[Row](), list[Row]()
        counts = self._table
        if "counts" in self.readings:
            counts = self.readings["counts"].sums.reshape(counts.shape)
        hidden = [] if self.noise else common.hidden_groups(counts.sum(axis=2))
        for at, label in enumerate(labels):
            if hidden and hidden[at]:
                rows += [figure(label, name, (), common.HIDDEN) for name in MEASURES]
                continue
            independent, sampling = self._sampling(at)
            rows += self._rows(at, optimism)
            design = sampling[0] / independent[0] if independent[0] > 0 else 1
            calibration += self._calibration(at, counts[at], design)
        return Accuracy(rows, calibration, self.correction)

    def recalibrated(self, *, guessed: bool) -> "Binary":
        """For a study's own model: its level and slope move as far as the evidence carries them.

        A level that was only `guessed` gives way wholly to this measurement.
        """
        table, predicted = self._table[0], self._predicted(self._offsets[0][0])
        people, found = table.sum(axis=0).clip(0), self._measures[0][0][SLOPE]
        error = self._margins(0)[int(found < 1), SLOPE] / Z95  # on the side that faces 1
        trust = CORRECTION_SD**2 / (CORRECTION_SD**2 + error**2)
        slope = np.clip(1 + np.nan_to_num(trust * (found - 1)), *SLOPES)
        residuals, events = OUTCOMES - predicted, people @ predicted
        doubt, spare = self._noise_variance(residuals[None])[0], people.sum() - events
        prior = (CORRECTION_SD * min(events, spare)) ** 2 + FIT_NOISE * doubt
        trust = 1 if guessed else prior / (prior + doubt)
        events += np.sum(table * residuals) * trust
        # Noise cannot show that there are none.
        fewest = min(math.sqrt(trust * doubt), people.sum()) / 2
        events = np.clip(events, fewest, people.sum() - fewest)
        shift = levels(slope * logit(predicted)[None], people, events)[0]
        return replace(self, correction=(float(shift), float(slope))) if people.any() else self

    @cached_property
    def _cells(self) -> PredictionCells:
        return PredictionCells(self.target, self.noise, self.readings, self.likely)

    @cached_property
    def _table(self) -> Matrix:
        """By group, outcome and cell. With noise a count may be negative."""
        sums = self.readings["table"].sums
        counts = self._cells.factorisation.counts(sums) if self.noise else sums
        return counts.reshape(len(self.target.labels), 2, -1)

    @cached_property
    def _offsets(self) -> tuple[Matrix, Matrix]:
        """Each cell's, in each group: its posterior mean and sd."""
        (sums, noise), people = self.readings["offsets"], self._table.sum(axis=1).clip(0)
        priors = np.full(len(self._cells.guesses), OFFSET_SD)
        priors[[0, -1]] = END_OFFSET_SD
        precision = people**2 + (noise / priors) ** 2 + 1e-300
        return sums * people / precision, noise / np.sqrt(precision)

    def _predicted(self, offsets: Matrix) -> Matrix:
        slopes = self._cells.guesses * (1 - self._cells.guesses)
        predicted: Matrix = self._cells.guesses + offsets.clip(-OFFSET_BOUND, OFFSET_BOUND) * slopes
        least, most = (
            (self._cells.guesses / 4, 1 - (1 - self._cells.guesses) / 4) if self.noise else ENDS
        )
        return expit(self.correction[0] + self.correction[1] * logit(predicted.clip(least, most)))

    @cached_property
    def _measures(self) -> list[tuple[Vector, Matrix]]:
        return list(map(measures, self._table, self._predicted(self._offsets[0])))

    def _noise_variance(self, weights: Matrix) -> Vector:
        """Of sums over one group's table, with these weights along the last two axes."""
        if not self.noise:
            return np.zeros(len(weights))
        variance = np.sum(weights @ self._cells.factorisation.covariance * weights, axis=(1, 2))
        return np.asarray(self.readings["table"].noise ** 2 * variance)

    def _sampling(self, group: int) -> tuple[Vector, Vector]:
        """Each measure's variance: from independent rows of weight 1, and from these people."""
        influence = self._measures[group][1]
        sampling = independent = np.sum(self._table[group] * influence**2, axis=(1, 2)).clip(0)
        if "meat" in self.readings:
            meat = self.readings["meat"].sums.reshape(-1, len(MEASURES), len(MEASURES))[group]
            sampling = meat.diagonal().clip(0) * _largest(influence).ravel() ** 2
        return independent, sampling

    def _margins(self, group: int) -> Matrix:
        """From each measure down to its lower 95% limit, and then up to its upper."""
        table, (found, influence) = self._table[group], self._measures[group]
        variance = self._sampling(group)[1]
        noise = np.tile(Z95 * np.sqrt(self._noise_variance(influence)), (2, 1))
        if self.noise and is_probability(self.target.span):
            mean, sd = (part[group] for part in self._offsets)
            draws = np.random.default_rng(0).normal(mean, sd, (OFFSET_DRAWS, len(mean)))
            variance += np.var([measures(table, x)[0] for x in self._predicted(draws)], axis=0)
            if math.isfinite(slope := found[SLOPE]):
                predicted = self._predicted(mean)
                noise[:, SLOPE] = noise_margins(table, predicted, slope, self._noise_variance)
        return np.hypot(noise, Z95 * np.sqrt(variance))

    def _rows(self, group: int, optimism: float) -> list[Row]:
        table, found = self._table[group], self._measures[group][0]
        note, label = (
            common.TOO_NOISY if self.noise else common.UNDEFINED,
            self.target.labels[group],
        )
        unseen = VISIBLE * math.sqrt(self._noise_variance(np.ones((1, 1, table.shape[1])))[0])
        if not table.sum(axis=1).min() > unseen:
            return [figure(label, name, (), note) for name in MEASURES]
        fair = _without_optimism(found, table, self._predicted(self._offsets[0][group]), optimism)
        # The correction is itself rough.
        margins = np.hypot(self._margins(group), Z95 * (found - fair) / 2)
        rows = []
        for name, value, down, up in zip(MEASURES, fair, *margins, strict=True):
            values = np.clip([value, value - down, value + up], *MEASURES[name]).tolist()
            meaningful = name == "auc" or is_probability(self.target.span)
            rows.append(
                figure(label, name, values * meaningful, note if meaningful else NOT_A_PROBABILITY)
            )
        return rows

    def _calibration(self, group: int, counts: Matrix, design: float) -> list[Row]:
        table, rows = self._table[group], []
        people = table.sum(axis=0).clip(0) + 1e-300
        ranks = (people.cumsum() - people / 2) / people.sum()
        bins = self.target.bins(
            math.sqrt(self._noise_variance(np.eye(1, len(people), len(people) // 2)[None])[0])
        )
        marks = 1.0 * ((ranks * bins).astype(int).clip(0, bins - 1) == np.arange(bins)[:, None])
        if not self.noise:
            marks = np.array([marks[run].sum(axis=0) for run in common.merged(marks @ counts.T)])
        for mark in marks:
            size, events = (table @ mark).sum(), table[1] @ mark
            noise = self._noise_variance(mark[None, None])[0]
            if size > VISIBLE * math.sqrt(2 * noise):
                # Agresti and Coull's interval, widened by the noise.
                rate, middle = (
                    events / size,
                    np.clip((events + 2 * design) / (size + 4 * design), 0, 1),
                )
                variance = design * middle * (1 - middle) / (size + 4 * design)
                margin = Z95 * math.sqrt(
                    variance + noise * (middle**2 + (1 - middle) ** 2) / size**2
                )
                observed = np.clip(
                    [rate, min(middle - margin, rate), max(middle + margin, rate)], 0, 1
                )
                predicted = (
                    (people * mark) @ self._predicted(self._offsets[0][group]) / (people @ mark)
                )
                predicted = predicted if is_probability(self.target.span) else math.nan
                share = people @ mark / people.sum()
                rows.append(calibration_row(self.target.labels[group], share, predicted, observed))
        return rows


def _largest(influence: Matrix) -> Matrix:
    return np.asarray(np.abs(influence).max(axis=(1, 2), keepdims=True) + 1e-300)


def _without_optimism(found: Vector, table: Matrix, predicted: Vector, optimism: float) -> Vector:
    """What each measure would be with that much less covariance (Efron 2004, to first order)."""
    if not optimism:
        return found
    (area, brier, ratio, slope), shares = found, table.sum(axis=0).clip(0)
    shares, logits = shares / shares.sum(), logit(predicted)
    rate, slopes = table[1].sum() / table.sum(), shares * predicted * (1 - predicted)
    spread, information = (
        w @ (logits - w @ logits / w.sum()) ** 2 + optimism for w in (shares, slopes)
    )
    normal = NormalDist(0, math.sqrt(2))  # of the gap between two people's logits, in sd
    gap = optimism / (rate * (1 - rate) * math.sqrt(spread))
    area = normal.cdf(normal.inv_cdf(np.clip(area, 1e-6, 1 - 1e-6)) - gap)
    return np.array(
        [area, brier + 2 * optimism * slopes.sum(), ratio, slope - optimism / information]
    )
