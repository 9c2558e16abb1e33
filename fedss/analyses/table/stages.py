"""What a table asks next, and what it takes from each reading."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.seam import Context, Reading, Request, scaled
from fedss.analyses.table import allocation as shares
from fedss.analyses.table import design as designs
from fedss.analyses.table.allocation import RANK_NOISE, most_edges, within
from fedss.analyses.table.design import SLACK
from fedss.analyses.table.joint import Joint
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.quantiles import finer
from fedss.analyses.table.requests import (
    joint_requests,
    size_requests,
    spent,
    tally_requests,
)
from fedss.analyses.table.scales import Scale
from fedss.analyses.table.state import State
from fedss.analyses.table.variables import Variable, with_histogram, with_pilot
from fedss.analyses.tails import Ladder
from fedss.queries.statistics import Cells

GUESSED_PEOPLE = 3000  # until they are counted
PILOT_EDGES, RANKED_EDGES, PLAIN_EDGES = 20, 56, 400
CLIPPED = 20  # people, whose joint vectors may pass their bound
ALIGNED = 0.2  # of all that they lose: the sd of its part in any one entry
JOINT_LEVELS = 15  # more gain little from the joint vector, and 500 such columns fill a node
UNFELT = 0.1  # of a cell: noise on a running sum that seldom moves an interval's end
USELESS = 0.25  # noise on a rank, past which a pilot would tell nothing


@dataclass
class Stages:
    """Its methods change `state`."""

    layout: Layout
    context: Context
    state: State

    def read(self, readings: dict[str, Reading]) -> None:
        state = self.state
        if "people" in readings:
            expected = state.design.clustered
            state.design = designs.counted(state.design, readings["people"])
            if state.design.clustered and not expected:
                state.bounded = "rows" in readings
                state.design = replace(state.design, exceeded="weights sizes" in readings)
        if "weights sizes" in readings:
            if "rows" in readings and not state.design.exceeded:
                state.design = designs.checked(state.design, readings["rows"])
        elif "rows" in readings or "weights" in readings:
            state.design = designs.bounded(self.layout, state.design, readings)
        for variable in state.variables:
            if reading := readings.get(f"pilot {variable.place}"):
                read = with_pilot if variable.edges is None else with_histogram
                state.put(read(variable, reading))
            elif not variable.levels and (reading := readings.get(f"weights {variable.place}")):
                state.put(with_histogram(variable, reading))
        if "lengths" in readings:
            state.bound = self._bound(readings["lengths"])
        for name in {"sums", "squared"} & set(readings):
            # What clipping takes is allowed for as more noise.
            loss = ALIGNED * state.bound.loss / math.sqrt(self.layout.groups) if state.bound else 0
            readings[name] = readings[name]._replace(noise=math.hypot(readings[name].noise, loss))
        state.readings |= {k: x for k, x in readings.items() if not k.startswith("pilot")}

    def next(self) -> list[Request]:
        state, rounds = self.state, self.context.rounds - self.state.round
        if state.round and state.design.lost:
            return []
        if "weights sizes" not in state.readings:
            return self._before_tallies(rounds)
        if (state.numbers or state.joined) and "sums" not in state.readings:
            return (self._lengths if rounds > 1 and not state.bound else self._sums)(state.left)
        return [] if self.context.noise else self._finer()

    @property
    def people(self) -> float:
        return self.state.design.size if self.state.round else GUESSED_PEOPLE

    def _before_tallies(self, rounds: int) -> list[Request]:
        state, noise, requests = self.state, self.context.noise, list[Request]()
        if not state.round:
            share = shares.COUNT * (3 if state.design.clustered else 1)
            requests.append(designs.count_request(self.layout, share))
            if noise and rounds > 4:
                return requests
        if not state.bounded:
            share = within(shares.LADDER, 6 * noise, self.people / 40)
            ladders, state.bounded = designs.ladder_requests(self.layout, state.design, share), True
            requests += [one for one in ladders if rounds > 1 or one.name == "rows"]
        if rounds > 1:
            # The first pilot is worth any round. A later one leaves room for the last stages.
            if not state.piloted or rounds > 2 + bool(noise):
                requests += self._pilots(state.left - spent(requests))
            if requests:
                return requests
        return requests + self._tallies(state.left - spent(requests), rounds)

    def _pilots(self, left: float) -> list[Request]:
        state, layout, noise, requests = self.state, self.layout, self.context.noise, []
        levels = [x for x in state.variables if x.doubtful or (x.levels and noise)]
        levels, state.piloted = levels * (not state.piloted), True
        share = within(shares.PILOT, noise * math.sqrt(len(levels)), self.people / 70)
        for one in levels:
            cell, cells = (one.doubt(layout), 4) if one.doubtful else (one.cell(layout), one.cells)
            counts = Cells(cell, cells, value=layout.once)
            requests.append(Request(f"pilot {one.place}", counts, SLACK, share / len(levels)))
        numbers = [x for x in state.numbers if not (x.located or x.doubtful)]
        noise *= RANK_NOISE * math.sqrt(len(numbers))
        share = within(shares.LOCATING, noise, self.people / 50)
        error = noise / math.sqrt(share) / self.people
        if left - spent(requests) - share < 1 - shares.MOST_SEARCH:
            return requests
        plain = error < 0.001
        count = 200 if plain else PILOT_EDGES if error < 0.05 else PILOT_EDGES // 2
        for one in numbers:
            # Public rows are a better guide than a noisy pilot, and the tallies will check them.
            public = len(layout.public_values(one.place))
            if error < USELESS / 3 if public else (error < USELESS or not state.round):
                one = self._cut(one, count, plain, self._most_edges(1, 1, not plain))
                counts = Cells(one.cell(layout), one.cells, 1, layout.once, one.matrix)
                requests.append(Request(f"pilot {one.place}", counts, SLACK, share / len(numbers)))
        return requests

    def _tallies(self, left: float, rounds: int) -> list[Request]:
        state, layout = self.state, self.layout
        unequal = layout.weighted or state.design.clustered
        worst = sum(4 * shares.LONGEST**2 if not x.levels else 10 * x.cost for x in state.variables)
        located = not self.context.noise or all(one.located for one in state.numbers)
        at_once = rounds == 1 or (located and self._affordable(left) ** 2 > worst)
        for one in [
            x for x in state.variables if 0 < len(x.levels) <= JOINT_LEVELS and not at_once
        ]:
            state.put(replace(one, joint=True))
        self._cut_finely(left / shares.plain_cost(state.variables) * shares.QUANTILES, unequal)
        requests = size_requests(layout, state.design, shares.SIZES)
        for one in state.variables:
            requests += tally_requests(layout, state.design, one, shares.cost(one))
        numbers = [replace(one, scale=self._scale(one)) for one in state.numbers]
        later = shares.joint_cost(Joint(layout, numbers, state.joined), unequal)
        later = later if self.context.noise else spent(requests)
        requests = scaled(requests, left / (spent(requests) + later))
        if not (numbers or state.joined):
            return requests
        left -= spent(requests)
        return requests + (
            self._sums(left) if at_once else self._lengths(left) if rounds == 2 else []
        )

    def _cut_finely(self, share: float, unequal: bool) -> None:
        """Into cells about as large as a median's error, given each tally's share."""
        groups = self.layout.groups
        noise = self.context.sd(RANK_NOISE, share) * math.sqrt(groups)
        sampling = math.sqrt(self.people) / 2
        # A plain histogram is faster, and has finer cells, where its noise does not matter.
        plain = noise / RANK_NOISE * math.sqrt(PLAIN_EDGES / 2) < sampling
        count = int(self.people / math.hypot(noise, sampling) / 1.5) if noise else PLAIN_EDGES
        count = min(max(count, 8), PLAIN_EDGES if plain else RANKED_EDGES)
        # Nor does it matter where an interval's ends are a cell apart, and that is far more.
        plain |= noise / RANK_NOISE * math.sqrt(count) < UNFELT * self.people / count
        for one in self.state.numbers:
            self._cut(one, count, plain, self._most_edges(1 + unequal, groups, not plain))

    def _cut(self, one: Variable, count: int, plain: bool, most: int) -> Variable:
        """About `count` edges and those of the tails, but never more than `most`."""
        assert one.shape is not None
        column, searching = self.layout.column(one.place), one.edges is None
        edges = one.shape.grid(column, min(count, most * 3 // 5), searching)
        kept = np.linspace(0, len(edges) - 1, min(len(edges), most)).round().astype(int)
        return self.state.put(replace(one, edges=edges[kept], factorised=not plain))

    def _most_edges(self, each: int, groups: int, factorised: bool) -> int:
        words = shares.NOISY_WORDS if self.context.noise else shares.EXACT_WORDS
        return most_edges(words, each * len(self.state.numbers) or 1, groups, factorised)

    def _affordable(self, share: float) -> float:
        """The bound on z-scores at which their noise would add 10% to a mean's interval."""
        noise = self.context.sd(1, share)
        return 0.45 * math.sqrt(self.people / self.layout.groups) / noise if noise else math.inf

    def _scale(self, one: Variable) -> Scale:
        assert one.shape is not None
        column = self.layout.column(one.place)
        if not self.context.noise:
            return Scale.wide(column) if one.shape.few else Scale.exact(one.shape)
        longest, public = (
            max(shares.LONGEST, self._affordable(0.25)),
            self.layout.public_values(one.place),
        )
        return Scale.of(column, one.shape, public, self.people, longest)

    def _joint(self) -> Joint:
        """The first call fixes the scales."""
        for one in self.state.numbers:
            self.state.put(replace(one, scale=one.scale or self._scale(one)))
        return Joint(self.layout, self.state.numbers, self.state.joined)

    def _ladder(self) -> Ladder:
        longest = self._joint().longest * self.state.design.weight
        if self.layout.weighted or self.state.design.clustered:
            return Ladder.between(longest / 400, longest, 48)
        return Ladder.between(longest / 20, longest, 32)

    def _bound(self, reading: Reading) -> designs.Bound:
        ladder = self._ladder()

        if not (self.layout.weighted and reading.noise):
            return designs.bound_of(ladder, reading, self.people, CLIPPED)
        # Weights make the tail long or short, so no one count of clipped people suits them all.
        noise = self.context.sd(1, self.state.left) / ALIGNED
        limit = math.inf if self.state.design.trimmed else float(ladder.rungs[-1])
        return designs.balanced_bound(ladder, reading, self.people, noise, limit)

    def _lengths(self, left: float) -> list[Request]:
        share = min(within(shares.LENGTHS, 6 * self.context.noise, self.people / 40), left / 8)
        return [Request("lengths", self._ladder().cells(self._joint().length), SLACK, share)]

    def _sums(self, share: float) -> list[Request]:
        joint, design = self._joint(), self.state.design
        bound = joint.longest * design.weight
        if self.state.bound:
            # Nobody of the usual weight is clipped for one column's value alone.
            bound = min(
                max(self.state.bound.length, joint.one_extreme * self._usual_weight()), bound
            )
        return joint_requests(joint, design, bound, share)

    def _usual_weight(self) -> float:
        if not (self.layout.weighted or self.state.design.clustered):
            return 1
        return float(self.state.readings["weights sizes"].sums[0, :-1].sum() / self.people)

    def _finer(self) -> list[Request]:
        """Without noise, split the cells that hold quartiles until they are narrow."""
        state, layout, requests, words = self.state, self.layout, [], 0
        for one in state.numbers:
            assert one.edges is not None
            counts = state.readings[f"weights {one.place}"].sums
            counts = counts if layout.weighted else np.rint(counts)
            edges = finer(np.vstack([counts, counts.sum(axis=0)]), one.edges, not layout.weighted)
            size = 4 * (len(edges) + 1) * layout.groups
            if len(edges) > len(one.edges) and words + size <= shares.EXACT_WORDS:
                words += size
                one = state.put(replace(one, edges=edges))
                requests += tally_requests(layout, state.design, one, 1e-6)
        return requests
