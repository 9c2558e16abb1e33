"""A column of the table: whether it is shown by levels or as a number, and its cells."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fedss.analyses.seam import Reading
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.scales import Scale
from fedss.analyses.table.shapes import Shape, cuts
from fedss.analyses.table.tallies import Tally, ranked
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression

BINARY = ("0", "1")
MANY = 10
RAREST = 0.1  # a rarer level earns its column no more of the budget


@dataclass(frozen=True, eq=False)
class Variable:
    place: int
    levels: tuple[str, ...] = ()  # none for a number
    doubtful: bool = False  # a number that may prove to hold only 0 and 1, or to hold more
    shares: Vector = field(default_factory=lambda: np.empty(0))  # of its levels' cells, roughly
    joint: bool = False  # its levels are also in the joint vector
    shape: Shape | None = None
    located: bool = False
    edges: Vector | None = None  # of the cells last asked for
    factorised: bool = False
    scale: Scale | None = None

    @property
    def cells(self) -> int:
        """The last holds the missing values."""
        return len(self.levels) + 1 if self.edges is None else 2 * len(self.edges) + 2

    @property
    def matrix(self) -> Matrix | None:
        return ranked(self.cells).matrix if self.factorised else None

    @property
    def cost(self) -> float:
        """Of its levels, as allocation.py means it: that of the rarest one's share."""
        rarest = max(self.shares[:-1].min() / (self.shares[:-1].sum() or 1), RAREST)
        return float((1 - 1 / self.cells) / (rarest * max(1 - rarest, 0.5)))

    @property
    def contrasts(self) -> Matrix:
        """A row for each cell: its indicators less their usual values, so that most are short."""
        return (np.eye(self.cells) - self.shares) * math.sqrt(self.cost)

    def cell(self, layout: Layout) -> Expression:
        value = layout.value(self.place)
        if self.edges is not None:
            value = value.bin(cuts(self.edges))
        elif not layout.column(self.place).levels:
            value = value.equals(1)
        return value.fill(self.cells - 1)

    def presence(self, layout: Layout) -> Expression:
        """A number's cell where only missing values are counted."""
        return (0 * layout.value(self.place)).fill(1)

    def doubt(self, layout: Layout) -> Expression:
        """The cells 0, 1, any other number, and missing."""
        value = layout.value(self.place)
        return (2 - 2 * value.equals(0) - value.equals(1)).fill(3)


def first_variable(layout: Layout, place: int) -> Variable:
    column, public = layout.column(place), layout.public_values(place)
    if column.levels:
        return Variable(place, column.levels, shares=_public_shares(public, len(column.levels)))
    seen, narrow = set(np.unique(public).tolist()), bool(column.low >= 0 and column.high <= 1)
    # Where a wider range is declared, a few ones may be the start of a rare count.
    binary = bool(seen) and seen <= {0, 1} and (narrow or MANY <= int(public.sum()) < len(public))
    doubtful = binary or (not seen and (column.low, column.high) == (0, 1))
    shares, shape = _public_shares(public[: len(public) * binary], 2), Shape.guessed(column, public)
    return Variable(place, BINARY * binary, doubtful, shares, shape=shape)


def _public_shares(public: Vector, levels: int) -> Vector:
    counts = np.append(np.bincount(public.astype(int), minlength=levels) + 1.0, 0)
    shares: Vector = counts / counts.sum()
    return shares


def with_pilot(variable: Variable, reading: Reading) -> Variable:
    """After a first count of its cells, or of those of `doubt`."""
    counts, noise = reading.sums[0], reading.noise + 1e-4
    if variable.doubtful:
        # In doubt, a mean is right for any column. So only evidence makes one a share.
        seen = bool(variable.levels) or counts[:2].sum() > 6 * noise
        binary, counts = bool(seen and counts[2] < 3.5 * noise), np.delete(counts, 2)
        variable = replace(variable, levels=BINARY * binary, doubtful=False)
    counts = (counts - noise).clip(0) + 3 * noise * variable.shares
    return replace(variable, shares=counts / counts.sum())


def with_histogram(variable: Variable, reading: Reading) -> Variable:
    assert variable.shape is not None and variable.edges is not None
    tally = Tally.read(reading, variable.factorised).with_everyone()
    half = np.sign(variable.cells / 2 - 1 - np.arange(variable.cells)) / 2
    half[-1] = 0
    noise = float(np.sqrt(tally.noise(half[None])[-1, 0]))
    shape = variable.shape.updated(variable.edges, tally.counts[-1, :-1], noise)
    return replace(variable, shape=shape, located=shape.located or shape is variable.shape)
