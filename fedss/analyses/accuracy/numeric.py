"""R², observed over expected, and the calibration of a numeric prediction, in two rounds.

With r the residual and u the prediction less a centre, every figure follows from the means of r, u,
r², u² and ru. The first round finds how far to follow r and u out, and the second takes the sums.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.analyses.accuracy import target as common
from fedss.analyses.accuracy import unseen
from fedss.analyses.accuracy.excess import Tails
from fedss.analyses.accuracy.histogram import Distribution, Histogram
from fedss.analyses.accuracy.moments import MEASURES, Moments
from fedss.analyses.accuracy.target import Accuracy, Target, calibration_row, figure
from fedss.analyses.answers import Z95, Row
from fedss.analyses.seam import Reading, Readings, Request
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression, stack
from fedss.queries.statistics import Cells, Products

SHARES = {"r tails": 0.29, "u tails": 0.09, "sums": 0.52, "meat": 0.02, "bins": 0.08}
# The sums' share goes to 1, r, u, r², u², ru and r²u, which says where the large residuals lie.
ENTRIES = np.sqrt([0.02, 0.2, 0.05, 0.24, 0.2, 0.25, 0.04])
BIN_ENTRIES = np.sqrt([0.15, 0.5, 0.25, 0.1])  # 1, r, u and r² in each bin
DRAWS = 2000
FURTHER = 1.5  # than its known predictions, from their centre: as far as a kernel model goes
CLIPPING_SDS = 600  # with more people than this many sd of its noise, ru is not clipped
TAILS_CORRELATION = 0.3  # the prior sd of that of r and u beyond their caps


@dataclass(frozen=True, eq=False)
class Numeric:
    target: Target
    centre: float
    noise: float  # of a count that took all of this measurement's budget
    readings: Readings  # so far
    likely: Vector | None = None  # predictions like these people's

    def requests(self) -> list[Request]:
        """The next round's, or none."""
        target, room = self.target, self.target.room
        if "r tails" not in self.readings:
            asked = zip(("r tails", "u tails"), self._histograms, self._values, strict=True)
            return [Request(n, h.cells(x, target.weight), room, SHARES[n]) for n, h, x in asked]
        if "sums" in self.readings:
            return []
        (r1, r), (u1, u) = (
            [(x / cap).clip(-1, 1) for cap in caps]
            for x, caps in zip(self._values, self._caps, strict=True)
        )
        cross = (self._magnified * r * u).clip(-room, room)
        entries = stack([1, r1, u1, r * r, u * u, cross, r * r * u]) * ENTRIES
        count = len(self._edges) + 1
        index = target.group * count + self._values[1].bin(self._edges)
        cells = count * len(target.labels)
        marks = target.weight * index.equals(np.arange(cells, dtype=float))
        bins = Products(marks, stack([1, r1, u1, r1 * r1]) * BIN_ENTRIES)
        return [
            Request("sums", target.sums(entries), room**2, SHARES["sums"]),
            Request("meat", target.meat(entries), room**4, SHARES["meat"]),
            Request("bins", bins, room, SHARES["bins"]),
            *[Request("counts", Cells(index, cells, value=target.once), room, 0)]
            * (not self.noise),
        ]

    def accuracy(
        self, optimism: float | None = None, *, guessed: bool = False, widest: float = math.inf
    ) -> Accuracy:
        """Give `optimism`, the covariance of u and r that fitting to these people adds, for a
        study's own model. Its level and slope are then corrected, since clipping biases them.
        A level that was only `guessed` gives way wholly to this measurement. In that correction,
        the residuals' sd counts as no more than `widest`."""
        labels, rows, calibration = self.target.labels, list[Row](), list[Row]()
        counts = self.readings["counts"].sums.reshape(len(labels), -1) if not self.noise else None
        hidden = [] if counts is None else common.hidden_groups(counts.sum(axis=1, keepdims=True))
        shift = stretch = 0.0
        groups = list(map(self._moments, range(len(labels))))
        long = self.noise > 0 and unseen.is_long_tailed(groups, self._distributions)
        flat = self.noise > 0 and unseen.is_flat(groups)
        for at, (label, moments) in enumerate(zip(labels, groups, strict=True)):
            if optimism is not None:
                optimism = min(optimism, max(float(np.median(moments.uu)), 0))
                moments = moments._replace(rr=moments.rr + 2 * optimism, ru=moments.ru - optimism)
                ends, trusted = (self.target.low, self.target.high), self.noise > 0 and not guessed
                seen = min(self._distributions[0].sd, widest)
                shift, stretch = moments.correction(self.centre, *ends, seen, trusted=trusted)
                moments = moments.corrected(shift, stretch)
            if hidden and hidden[at]:
                rows += [figure(label, name, (), common.HIDDEN) for name in MEASURES]
                continue
            rows += self._rows(label, moments, long_tailed=long, flat=flat)
            own = None if counts is None else counts[at]
            calibration += self._calibration(at, own, shift, stretch)
        return Accuracy(rows, calibration, (shift - stretch * self.centre, 1 + stretch))

    @cached_property
    def _values(self) -> tuple[Expression, Expression]:
        return self.target.outcome - self.target.prediction, self.target.prediction - self.centre

    @cached_property
    def _histograms(self) -> tuple[Histogram, Histogram]:
        ends = self.target.low, self.target.high, *self.target.span
        return (Histogram.about(0, max(ends) - min(ends)),) * 2

    @cached_property
    def _distributions(self) -> list[Distribution]:
        """Of r and u."""
        named = zip(self._histograms, ("r tails", "u tails"), strict=True)
        return [histogram.distribution(self.readings[name]) for histogram, name in named]

    @cached_property
    def _tails(self) -> tuple[Tails, Tails]:
        target, (least, most) = self.target, self.target.span
        residual = most - target.low, target.high - min(self.centre, most)
        if self.likely is not None:
            seen = self._distributions[1].values[[0, -1]]
            ends = np.array([self.likely.min(), self.likely.max()]) - self.centre
            ends = self.centre + FURTHER * np.array([min(ends[0], seen[0]), max(ends[1], seen[1])])
            least, most = max(least, ends[0]), min(most, ends[1])
        spread = self.centre - least, most - self.centre
        return (
            Tails.of(self._histograms[0], self.readings["r tails"], residual),
            Tails.of(self._histograms[1], self.readings["u tails"], spread),
        )

    @cached_property
    def _caps(self) -> list[tuple[float, float]]:
        """For r and for u: the cap in its sum, and that in its squares and products."""
        noises = self.noise / math.sqrt(SHARES["sums"]) / ENTRIES
        return [
            (tails.cap(1, noises[1 + at]), tails.cap(2, noises[3 + at]))
            for at, tails in enumerate(self._tails)
        ]

    @property
    def _magnified(self) -> float:
        """r and u are seldom extreme together, so ru can have a tighter cap and less noise.

        With many people the few that it clips would matter more than the noise.
        """
        noise = self.noise / math.sqrt(SHARES["sums"]) / ENTRIES[5]
        return float(np.clip(CLIPPING_SDS * noise / self.target.census.mass, 1, 2))

    @cached_property
    def _edges(self) -> Vector:
        return self._distributions[1].edges(
            self.target.bins(self.noise / math.sqrt(SHARES["bins"]) / BIN_ENTRIES[0])
        )

    def _moments(self, group: int) -> Moments:
        rng, census, (totals, noise) = (
            np.random.default_rng(0),
            self.target.census,
            self.readings["sums"],
        )
        totals, noises = totals / ENTRIES, noise / ENTRIES
        if census.uniform and len(totals) == 1:  # the census has counted them with less noise
            totals[0, 0], noises[0] = census.people, census.margin / Z95
        meat = self.readings["meat"].sums.reshape(len(totals), len(ENTRIES), -1)[group]
        errors = _draws(meat, rng) / ENTRIES + _draws(np.diag(noises**2), rng)
        mass, r, u, rr, uu, cross, where = (totals[group] + errors).T
        # The excess is shared among the groups as the capped squares are.
        squares = np.maximum(totals[:, 3:5], noises[3:5] + 1e-300)
        parts = squares[group] / squares.sum(axis=0)
        (r_cap, rr_cap), (u_cap, uu_cap) = self._caps
        (r_more, rr_more), (u_more, uu_more) = (
            part * tails.excess(caps, rng, DRAWS)
            for part, tails, caps in zip(parts, self._tails, self._caps, strict=True)
        )
        # What the caps take from ru: r's excess lies at the u where its squares do.
        excess = (
            parts[0] * self._tails[0].excess((rr_cap, rr_cap), np.random.default_rng(1), DRAWS)[0]
        )
        beside = (where / np.maximum(rr, 2 * noises[6] + 1e-300)).clip(-1, 1)
        if noise and self.likely is None:  # a model from elsewhere may go wrong just where capped
            corner = max(abs(totals[group, 6]) - Z95 * noises[6], 0)
            unknown = 2 * np.sqrt(rr_more * uu_more) + corner
            cross += TAILS_CORRELATION * rng.standard_normal(DRAWS) * unknown
        mass = np.maximum(mass, 1e-9)
        r, u = r_cap * (r + r_more) / mass, u_cap * (u + u_more) / mass
        return Moments(
            mass,
            r,
            u,
            rr_cap**2 * (rr + rr_more) / mass - r * r,
            uu_cap**2 * (uu + uu_more) / mass - u * u,
            rr_cap * uu_cap * (cross / self._magnified + beside * excess) / mass - r * u,
        )

    def _rows(
        self, label: str | None, moments: Moments, *, long_tailed: bool, flat: bool
    ) -> list[Row]:
        """The noise hides as many people as its sd."""
        found = {x: moments.measure(x, self.centre, noisy=self.noise > 0) for x in MEASURES}
        farthest = max(self.target.high - self.centre, self.centre - self.target.low)
        note, cap = common.TOO_NOISY if self.noise else common.UNDEFINED, self._caps[0][1]
        capped = any(cap < side.reach for side in self._tails[0].sides)
        caps = {name: cap if capped and values else None for name, values in found.items()}
        if long_tailed and unseen.is_overturned(moments, found["r2"], self.noise, farthest):
            found, note = {name: [] for name in MEASURES}, unseen.LONG_TAIL_NOTE
        elif flat and any(found.values()) and unseen.is_displaced(moments, self.noise, farthest):
            found, note = {name: [] for name in MEASURES}, unseen.FLAT_NOTE
        return [figure(label, x, found[x], note) | {"capped_at": caps[x]} for x in MEASURES]

    def _calibration(
        self, group: int, counts: Vector | None, shift: float, stretch: float
    ) -> list[Row]:
        """Observed means are of capped residuals: no tail is added to them."""
        target, (sums, noise) = self.target, self.readings["bins"]
        sums, noises = (
            sums.reshape(len(target.labels), -1, 4)[group] / BIN_ENTRIES,
            noise / BIN_ENTRIES,
        )
        if counts is not None:
            sums = np.array([sums[run].sum(axis=0) for run in common.merged(counts[:, None])])
        (r_cap, u_cap), rows = (caps[0] for caps in self._caps), []
        design = _design_effect(self.readings["sums"], self.readings["meat"], group)
        for mass, r, u, rr in sums:
            if mass > max(3 * noises[0], 0):
                u, r = u_cap * u / mass, r / mass
                sampling = design * max(rr - mass * r * r, 0)
                margin = (
                    Z95 * r_cap * math.sqrt(sampling + noises[1] ** 2 + (r * noises[0]) ** 2) / mass
                )
                observed = self.centre + u + r_cap * r + np.array([0, -margin, margin])
                predicted = np.clip(self.centre + shift + (1 + stretch) * u, *target.span)
                share = mass / sums[:, 0].clip(0).sum()
                observed = observed.clip(target.low, target.high)
                rows.append(calibration_row(target.labels[group], share, predicted, observed))
        return rows


def _design_effect(sums: Reading, meat: Reading, group: int) -> float:
    """The variance of the sum of residuals, over what independent rows of weight 1 would give."""
    clustered = meat.sums[group * len(ENTRIES) + 1, 1] / ENTRIES[1] ** 2
    alone, doubt = sums.sums[group, 3] / ENTRIES[3], meat.noise / ENTRIES[1] ** 2 + 1e-300
    return float((max(clustered, 0) + doubt) / (max(alone, 0) + doubt))


def _draws(covariance: Matrix, rng: np.random.Generator) -> Matrix:
    """Normal, in opposite pairs so that their median is 0. The first is 0."""
    values, vectors = np.linalg.eigh((covariance + covariance.T) / 2)
    half = rng.standard_normal((DRAWS // 2, len(values))) * np.sqrt(values.clip(0)) @ vectors.T
    half[0] = 0
    return np.vstack([half, -half])
