"""From the readings to each column's figures."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fedss.analyses.answers import Z95
from fedss.analyses.table.intervals import Figures, Sample, shares, shrunk, totals
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.moments import Moments, power_sums
from fedss.analyses.table.quantiles import RANKS, quartiles
from fedss.analyses.table.shapes import limits
from fedss.analyses.table.state import State
from fedss.analyses.table.tallies import Tally, agreed, possible, possible_sizes
from fedss.analyses.table.variables import Variable
from fedss.arrays import Matrix, Vector

SIZES = "sizes"
SEEN = 2.5  # standard deviations of noise, at which missing values are taken as real
UNLOCATED = 0.25  # where noise hides even the quartiles, the unit may be far above the true sd


@dataclass(eq=False)
class Summary:
    """Each measure has a row for each group and then everyone, and a column for each level."""

    name: str | None
    levels: tuple[str, ...]
    sample: Sample
    cells: Matrix  # the rows at each level, or with a value; and last those with none
    figures: dict[str, Figures]
    floor: float | None = None  # where values were held within these
    cap: float | None = None
    unscaled: bool = False  # its range was too wide for a mean
    hidden: dict[str, Matrix] = field(default_factory=dict)  # by measure: 1, or 2 if it is small


@dataclass(eq=False)
class Summaries:
    layout: Layout
    state: State

    @property
    def exact(self) -> bool:
        return not self.state.readings["weights sizes"].noise

    @property
    def counted(self) -> str:
        """The weighting that counts rows."""
        return "counts" if self.layout.weighted else "weights"

    @cached_property
    def tallies(self) -> dict[str, dict[str, Tally]]:
        """By weighting, and by a column's place. They agree on the size of each group."""
        found, readings = {}, self.state.readings
        for name in ("weights", "squares", "counts"):
            if sizes := readings.get(f"{name} {SIZES}"):
                each = {SIZES: Tally.read(sizes._replace(sums=sizes.sums[:, :-1].T))}
                for one in self.state.variables:
                    factorised = one.factorised and name != "counts"
                    each[str(one.place)] = Tally.read(readings[f"{name} {one.place}"], factorised)
                start = len(self.state.numbers)
                for one in self.state.joined if name == "weights" else ():
                    own = readings["sums"].sums[:, start : (start := start + one.cells)]
                    joint = readings["sums"]._replace(sums=own)
                    each[str(one.place)] = each[str(one.place)].with_sums(joint, one.contrasts)
                if self.exact and name == self.counted:
                    each = {key: Tally(np.rint(x.counts) + 0.0, None) for key, x in each.items()}
                together = (tally.with_everyone() for tally in agreed(list(each.values())))
                found[name] = dict(zip(each, together, strict=True))
        return found

    @cached_property
    def ungrouped(self) -> float:
        """The rows left out because they have no group."""
        found = self.state.readings[f"{self.counted} {SIZES}"].sums[0, -1]
        return 0 if self.layout.by is None else max(round(found), 0)

    @cached_property
    def people(self) -> float:
        design, rows = self.state.design, self._sizes(self.counted).sum()
        return float(np.clip(round(design.people), rows > 0, rows) if design.clustered else rows)

    @cached_property
    def typical(self) -> Matrix:
        """Each group's Σ w m / Σ w. It is at least the mean weight of a person."""
        weights = self.tallies["weights"][SIZES].counts.clip(1e-300)
        if "squares" not in self.tallies:
            return np.ones_like(weights)
        squares, most = self.tallies["squares"][SIZES], self.state.design.weight
        least, noise = min(weights[-1, 0] / max(self.people, 1), most), squares.noise(np.eye(1))
        overall = shrunk(squares.counts[-1], noise[-1], (least * most) ** 0.5 * weights[-1])
        guess = (overall / weights[-1]).clip(least, most)
        found: Matrix = shrunk(squares.counts, noise, guess * weights) / weights
        return found if self.exact else found.clip(least / 4, 2 * most)

    def sizes(self) -> Summary:
        """The groups' rows, and with weights their totals."""
        figures = {"count": self._totals(self.counted, SIZES, np.eye(1))}
        if self.layout.weighted:
            figures["total"] = self._totals("weights", SIZES, np.eye(1))
        return Summary(None, (), self._sample(SIZES), figures["count"].estimate, figures)

    def groups(self, sizes: Summary) -> Summary:
        """The column that makes the groups, for everyone."""

        def turned(tally: Tally) -> Tally:
            counts = np.append(tally.counts[:-1], 0)[None]
            noise = np.append(tally.noise(np.eye(1))[:-1], 0)
            return Tally(counts, None if self.exact else np.diag(noise))

        assert self.layout.by is not None
        own, weights = sizes.sample, self._sizes("weights")
        squares = own.squares and turned(own.squares)
        sample = Sample(turned(own.weights), squares, own.typical[-1:], own.heaviest, own.drawn)
        figures = {name: x[None, :-1, 0] for name, x in sizes.figures.items()}
        figures["share"] = shares(sample, weights[None] / weights.sum(), self._centred)
        name = self.layout.column(self.layout.by).name
        return Summary(name, self.layout.names, sample, sizes.cells[:-1].T, figures)

    def column(self, one: Variable) -> Summary:
        key = str(one.place)
        cells = self.tallies[self.counted][key].counts.shape[1]
        last = np.arange(cells) == cells - 1
        sums = np.eye(cells) if one.levels else 1.0 * np.array([~last, last])
        counts = self._totals(self.counted, key, sums)
        figures = {"count": counts[:, :-1], "missing": counts[:, -1:]}
        name = self.layout.column(one.place).name
        summary = Summary(name, one.levels, self._sample(key), counts.estimate, figures)
        if not one.levels:
            self._add_number(summary, one)
            return summary
        weights = self._totals("weights", key, sums) if self.layout.weighted else counts
        found = weights.estimate[:, :-1]
        figures["share"] = shares(summary.sample, found / found.sum(axis=1)[:, None], self._centred)
        figures |= {"total": weights[:, :-1]} if self.layout.weighted else {}
        return summary

    def _add_number(self, summary: Summary, one: Variable) -> None:
        assert one.scale and one.shape and one.edges is not None
        readings, at, scale = self.state.readings, self.state.numbers.index(one), one.scale
        sums = power_sums(readings["sums"], at, scale, 1)
        sums += power_sums(readings["squared"], at, scale, 2)
        powers = (1, 2, 3, 4) if "squares" in self.tallies else (3, 4)
        spread = (sums + power_sums(readings["higher"], at, scale, *powers))[-4:]
        weighted, column = self.layout.weighted, self.layout.column(one.place)
        rows = summary.cells[:, 0]
        found = Moments(summary.sample, one.edges, scale, rows, sums, spread, weighted)
        # A mean whose margin passes the middle range of the values themselves tells nothing.
        middle = scale.unit * (1.35 if one.shape.few <= UNLOCATED else 0.4)
        summary.unscaled = found.swallowed
        lost = (Z95 * found.mean.se > middle) & (not self.exact) | summary.unscaled
        each = {"mean": found.mean, "sd": found.sd} | ({"total": found.total} if weighted else {})
        summary.figures |= {name: x.without(lost)[:, None] for name, x in each.items()}

        low, high = limits(column)
        below, above = one.shape.outside(low, high)
        low, high = -np.inf if below else low, np.inf if above else high
        ranks = quartiles(summary.sample, one.edges, (low, high), self.exact and not weighted)
        summary.figures |= {name: ranks[:, [at]] for at, name in enumerate(RANKS)}
        held = scale.floor > low, scale.cap < high
        held = one.shape.outside(scale.floor, scale.cap) if self.exact else held
        summary.floor = scale.floor if held[0] else None
        summary.cap = scale.cap if any(held) else None

    @property
    def _centred(self) -> bool:
        """Whether the intervals are to be those of R's survey package."""
        return self.exact and self.layout.weighted

    def _sizes(self, name: str) -> Vector:
        sizes = self.tallies[name][SIZES].counts[: self.layout.groups, 0]
        return sizes if self.exact else possible_sizes(sizes, name == self.counted)

    def _sample(self, key: str, name: str = "weights") -> Sample:
        layout, typical, squares = self.layout, self.typical, self.tallies.get("squares", {})
        rows = max(self._sizes(self.counted).sum(), 1)
        if name == "counts":
            typical = np.fmax(typical * rows / self._sizes("weights").sum(), 1)
            typical, squares = typical if self.state.design.clustered else 1 + 0 * typical, {}
        people = max(self.people * (1 + self.ungrouped / rows), 1)
        subject = layout.subject
        chosen = bool(subject.question.where or subject.study.terms.variables.where)
        design, total = self.state.design, self._sizes(name).sum() or 1
        clipping = design.losses.get(name, 0) / Z95 / total
        tally = self.tallies[name][key]
        return Sample(tally, squares.get(key), typical, design.weight, people, clipping, chosen)

    def _totals(self, name: str, key: str, sums: Matrix) -> Figures:
        """Of sets of cells that hold each row once."""
        sample, whole = self._sample(key, name), name == self.counted
        found = sample.weights.counts @ sums.T
        if self.exact and whole:
            return Figures(found, found, found)
        if not self.exact:
            # Most columns miss nothing, and half of the noise on zero would still print as people.
            if key != SIZES and (found < SEEN * np.sqrt(sample.weights.noise(sums)))[:, -1].all():
                found[:, -1] = -np.abs(found).sum() - self._sizes(name).sum()
            found = possible(found[: self.layout.groups], self._sizes(name), whole)
            found = Tally(found, None).with_everyone().counts
        figures = totals(sample, sums, found, self._centred)
        return Figures(found, np.floor(figures.low), np.ceil(figures.high)) if whole else figures
