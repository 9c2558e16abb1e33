"""The first round: how many people there are, and each column that the public rows do not show."""

import math
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from fedss.analyses.cumulative import rising, square_root
from fedss.analyses.regression.likelihood import Likelihood
from fedss.analyses.seam import Readings, Request, Subject, scaled
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import ONE, Expression, apply, columns_of, once_per_person, stack
from fedss.queries.statistics import Cells, Products
from fedss.tables.schema import Column

ROWS = 1000  # in the reference
ROWS_A_TERM = 8  # with so many public rows, their correlations are taken as they are
FEWEST_PUBLIC = 30  # values of a column; with fewer, it is measured
COUNT_SHARE, LEVELS_SHARE, NUMBER_SHARE, MOST_SHARE = 0.008, 0.004, 0.013, 0.1
EVEN_BINS, HALVINGS = 24, 12  # over a column's range; and of the bins next to its low end, or to 0
WEIGHT_ROOM = 1e5  # enough for a person with 300 rows of the largest weight
SKEWED = 6.0  # standard deviations of the bulk, which no normal tail reaches
# A ball that holds someone d standard deviations out leaves that column 1 / d² of its curvature. It
# takes HOLDING × d² people, in units of a count's noise, to measure so little.
HOLDING = 1.5
FURTHEST = 4.0  # times as far out as a tail seems to go, for a range may be far too wide
PILED = 3e-4  # of a range: the finest bins
# Where the people between these shares fill so few bins, those and the next are cut into this many.
BULK, CROWDED, CLOSER_BINS = (0.1, 0.9), 3, 60
CLEAR = 15  # times a histogram's noise: with fewer people, it cannot show where they are
NORMAL = NormalDist()


@dataclass(frozen=True, eq=False)
class Census:
    analysed: float
    missing: float
    events: float
    noise: float  # on each of those counts
    counts: dict[str, Vector]  # by a column's place: the people in each of its levels or bins
    noises: dict[str, float]
    effective: float = 0.0  # Kish's sample size; measured only with weights and no noise
    edges: dict[str, Vector] = field(default_factory=dict)  # of columns that were counted again

    @property
    def people(self) -> float:
        """A number to reckon with, which is never absurd."""
        return max(self.analysed, 2 * self.noise, 1)


def complete(likelihood: Likelihood) -> Expression:
    """1 for a row that has all that the model reads, and otherwise missing."""
    formula = likelihood.formula
    read = [one.expression for one in (*formula.variables, *formula.strata)]
    return 1 + 0 * stack([likelihood.observed, formula.offset or 0, *read]).length()


def places_read(subject: Subject, likelihood: Likelihood) -> list[int]:
    return sorted(columns_of(complete(likelihood) * subject.weight))


def census_requests(subject: Subject, likelihood: Likelihood) -> list[Request]:
    whole = complete(likelihood)
    kind = whole.person_sum() > 0
    if likelihood.event:
        kind += (likelihood.event * whole).person_sum() > 0
    requests = [Request("people", Cells(kind, 3, value=once_per_person(ONE)), 1, COUNT_SHARE)]
    if subject.weight is not ONE and not subject.noisy:
        largest = _range(subject.columns[min(columns_of(subject.weight))])[1]
        own = (subject.weight * whole * (1 / largest)).person_sum()
        sums = Products(once_per_person(whole), stack([own, own * own]))
        requests.append(Request("weights", sums, WEIGHT_ROOM, 0))
    once, histograms = once_per_person(whole), []
    formula = likelihood.formula
    only_an_event = columns_of(likelihood.event or ONE) - formula.reads(
        range(len(formula.variables))
    )
    for at in places_read(subject, likelihood):
        column, value = subject.scope[at]
        if at in only_an_event or np.isfinite(subject.public[:, at]).sum() >= FEWEST_PUBLIC:
            continue
        if is_discrete(column):
            cells = Cells(apply("floor", value + 0.5), len(column.levels) or 2, value=once)
            histograms.append(Request(str(at), cells, 1, LEVELS_SHARE))
        else:
            histograms.append(_histogram(str(at), value, _edges(column), once))
    return requests + _within(MOST_SHARE, histograms)


def closer_edges(subject: Subject, census: Census) -> dict[str, Vector]:
    """Finer ones, for each number whose range is so wide that most people are in a few bins."""
    found = {}
    for name, counts in census.counts.items():
        if is_discrete(column := subject.columns[int(name)]):
            continue
        edges, below = census.edges.get(name, _edges(column)), rising(counts.cumsum())
        first, last = np.searchsorted(below, np.array(BULK) * census.people).tolist()
        piled = _at_pile(edges)[first : last + 1].all()
        if last - first < CROWDED and not piled and census.people > CLEAR * census.noises[name]:
            cut = edges[max(first - 1, 0) : last + 3]
            places = np.linspace(0, len(cut) - 1, (len(cut) - 1) * (CLOSER_BINS // len(cut)) + 1)
            found[name] = np.union1d(edges, np.interp(places, np.arange(len(cut)), cut))
    return found


def closer_requests(subject: Subject, likelihood: Likelihood, census: Census) -> list[Request]:
    once = once_per_person(complete(likelihood))
    histograms = [
        _histogram(name, subject.scope[int(name)][1], edges, once)
        for name, edges in closer_edges(subject, census).items()
    ]
    return _within(MOST_SHARE / 2, histograms)


def read_closer(subject: Subject, census: Census, readings: Readings) -> Census:
    edges = closer_edges(subject, census)
    sums = {name: readings[name].sums.ravel() for name in edges}
    return replace(
        census,
        counts=census.counts | {name: square_root(len(x)).counts(x) for name, x in sums.items()},
        noises=census.noises | {name: readings[name].noise for name in edges},
        edges=census.edges | edges,
    )


def _histogram(name: str, value: Expression, edges: Vector, once: Expression) -> Request:
    bins = len(edges) - 1
    cells = Cells(value.bin(edges[1:-1]), bins, value=once, matrix=square_root(bins).matrix)
    return Request(name, cells, 1, NUMBER_SHARE)


def _within(share: float, requests: list[Request]) -> list[Request]:
    scale = share / max(sum(one.share for one in requests), share)
    return scaled(requests, scale)


def read_census(subject: Subject, readings: Readings) -> Census:
    missing, others, events = readings["people"].sums.ravel().tolist()
    counts, noises = {}, {}
    for name in filter(str.isdigit, readings):
        sums, noises[name] = readings[name].sums.ravel(), readings[name].noise
        discrete = is_discrete(subject.columns[int(name)])
        counts[name] = sums if discrete else square_root(len(sums)).counts(sums)
    total, squares = readings["weights"].sums[0] if "weights" in readings else (0, 0)
    effective = float(total**2 / squares) if squares > 0 else 0.0
    noise = readings["people"].noise
    return Census(others + events, missing, events, noise, counts, noises, effective)


def is_discrete(column: Column) -> bool:
    return bool(column.levels) or (column.low, column.high) == (0, 1)


def reference_values(subject: Subject, likelihood: Likelihood, census: Census) -> Matrix:
    """Public rows, filled in by draws from each column's own distribution.

    The fewer they are, the more of them are drawn whole, for their correlations are then chance.
    """
    rng, public = np.random.default_rng(0), subject.public
    rows = np.full((ROWS, len(subject.columns)), np.nan)
    kept = min(ROWS * len(public) // (ROWS_A_TERM * len(likelihood.formula.products)), ROWS)
    chosen = np.resize(rng.permutation(len(public)), kept)
    for at in places_read(subject, likelihood):
        known = public[np.isfinite(public[:, at]), at]
        if len(known) >= FEWEST_PUBLIC:
            rows[:kept, at], draws = public[chosen, at], np.resize(rng.permutation(known), ROWS)
        else:
            draws = rng.permutation(_quantiles(subject.columns[at], census, str(at)))
        rows[:, at] = np.where(np.isnan(rows[:, at]), draws, rows[:, at])
    return rows


def extremes(column: Column, values: Vector, census: Census) -> Vector:
    """The low and the high value that only a few of so many people are likely to pass."""
    seen, wanted = NORMAL.inv_cdf(0.98), NORMAL.inv_cdf(1 - 3 / max(census.people, 150))
    if np.ptp(np.quantile(values, [0.05, 0.95])) < 1e-4 * np.ptp(_range(column)):
        return _range(column)  # nearly all have one value, and nothing shows where the others lie
    ends, middle = [], np.median(values)
    afforded = values.std() * math.sqrt(census.people / (HOLDING * census.noise or math.inf))
    for side, limit in zip((-1, 1), _range(column), strict=True):
        quantiles = np.quantile(values, [NORMAL.cdf(side * z) for z in (0, seen / 2, seen)])
        far = float(side * (_tail(quantiles, np.array(wanted / seen)) - middle))
        far = max(far, (side * (values - middle)).max(), 1e-300)
        room = max(side * (limit - middle), 0) / far if column.declared else 2
        # A skewed side has outliers. They are put as near the end of the range as is afforded.
        skewed = far > SKEWED * np.abs(np.quantile(values, [0.16, 0.84]) - middle).mean()
        further = max(min(math.sqrt(room), 2), min(afforded / far, FURTHEST))
        ends.append(middle + side * far * min(room, further if skewed else 1))
    return np.array(ends)


def _tail(quantiles: Vector, further: Vector) -> Vector:
    """From the median and the quantiles at normal scores z / 2 and z, those at `further` × z.

    The distance from the median grows as a power of the score: 1 for a normal tail, and at most 3.
    """
    half, whole = quantiles[1:] - quantiles[0]
    exponent = math.log2(min(max(whole / half, 2), 8)) if half else 2
    return np.asarray(quantiles[0] + whole * further**exponent)


def _quantiles(column: Column, census: Census, name: str) -> Vector:
    """ROWS evenly spaced ones. Where noise hides a tail, it is continued from what is seen."""
    shares, noise = (np.arange(ROWS) + 0.5) / ROWS, census.noises.get(name, 0)
    if is_discrete(column):
        counts = census.counts.get(name, np.ones(len(column.levels) or 2)).clip(noise / 2 + 1e-9)
        return np.searchsorted(counts.cumsum() / counts.sum(), shares).astype(float)
    edges = census.edges.get(name, _edges(column))
    counts = census.counts.get(name, np.diff(edges))
    total = max((counts.sum() + census.people) / 2, 1) if noise else max(counts.sum(), 1e-300)
    if counts[_at_pile(edges)].sum() > max(total - 6 * noise, 0.7 * total) and noise:
        return np.full(ROWS, np.clip(0, edges[0], edges[-1]))  # the few others may be anywhere
    below = np.r_[0, rising(counts.cumsum()[:-1] / total).clip(0, 1), 1]
    scores = np.array([NORMAL.inv_cdf(share) for share in shares])
    unseen = (7 if name in census.edges else 5) * noise  # beside fine bins, a stray lies far out
    seen = NORMAL.inv_cdf(1 - min(max(unseen / total, 0.1 / ROWS), 0.2))
    values = np.interp(shares, below, edges)
    for side in (-1, 1):
        known = np.interp(side * np.array([0, seen / 2, seen]), scores, values)
        values[side * scores > seen] = _tail(known, side * scores[side * scores > seen] / seen)
    return np.asarray(values.clip(edges[0], edges[-1]))


def _at_pile(edges: Vector) -> np.ndarray:
    """Which bins are next to 0, or to the end of the range that is nearest to it."""
    middles = (edges[1:] + edges[:-1]) / 2 - np.clip(0, edges[0], edges[-1])
    return np.asarray(np.abs(middles) < PILED / 2 * (edges[-1] - edges[0]))


def _range(column: Column) -> Vector:
    low, high = np.nan_to_num([column.low, column.high], posinf=1e9, neginf=-1e9)
    return np.array([low, high if high > low else low + max(abs(low), 1)])


def _edges(column: Column) -> Vector:
    """Even bins, and ever finer ones where a skewed column piles up."""
    low, high = _range(column)
    near = (high - low) / 8 * 0.5 ** np.arange(HALVINGS)
    pile = np.clip(0, low, high)
    edges = np.r_[np.linspace(low, high, EVEN_BINS + 1), pile - near, pile + near]
    return np.unique(edges.clip(low, high))
