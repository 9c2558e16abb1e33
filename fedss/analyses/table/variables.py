"""A column of the table: whether it is shown by levels or as a number, and its cells."""

from dataclasses import dataclass, replace

import numpy as np

from fedss.analyses.seam import Reading
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.moments import Scale
from fedss.analyses.table.shapes import Shape, cuts
from fedss.analyses.table.tallies import Tally, ranked
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression

BINARY = ("0", "1")
RAREST = 0.1  # a rarer level earns its column no more of the budget


@dataclass(frozen=True, eq=False)
class Variable:
    place: int
    levels: tuple[str, ...] = ()  # none for a number
    doubtful: bool = False  # a number that may prove to hold only 0 and 1, or to hold more
    rarest: float = RAREST  # the share of the rarest level that is not empty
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
        """The cells 0, 1, and any other number."""
        value = layout.value(self.place)
        return 2 - 2 * value.equals(0) - value.equals(1)


def first_variable(layout: Layout, place: int) -> Variable:
    column, public = layout.column(place), layout.public_values(place)
    if column.levels:
        counts = np.bincount(public.astype(int), minlength=len(column.levels))
        return Variable(place, column.levels, rarest=_rarest(counts.astype(float)))
    seen, narrow = set(np.unique(public).tolist()), column.low >= 0 and column.high <= 1
    binary = seen == {0, 1} or (narrow and seen in ({0}, {1}))
    doubtful = binary or (not seen and (column.low, column.high) == (0, 1))
    return Variable(place, BINARY * binary, doubtful, shape=Shape.guessed(column, public))


def with_pilot(variable: Variable, reading: Reading) -> Variable:
    """After a first count of its levels, or of `doubt`'s cells."""
    counts, noise = reading.sums[0], reading.noise
    if not variable.doubtful:
        return replace(variable, rarest=_rarest(counts))
    # In doubt, a mean is right for any column. So only evidence makes one a share.
    refuted = counts[2] > 3.5 * noise + 1e-4
    binary = not refuted and bool(variable.levels or counts[:2].sum() > 6 * noise + 1e-4)
    return replace(variable, levels=BINARY * binary, doubtful=False, rarest=_rarest(counts[:2]))


def with_histogram(variable: Variable, reading: Reading) -> Variable:
    assert variable.shape is not None and variable.edges is not None
    tally = Tally.read(reading, variable.factorised).with_everyone()
    half = np.sign(variable.cells / 2 - 1 - np.arange(variable.cells)) / 2
    half[-1] = 0
    noise = float(np.sqrt(tally.noise(half[None])[-1, 0]))
    shape = variable.shape.updated(variable.edges, tally.counts[-1, :-1], noise)
    return replace(variable, shape=shape, located=shape.located or shape is variable.shape)


def _rarest(counts: Matrix) -> float:
    total = counts.sum()
    return max(float(counts.min() / total), RAREST) if total > 0 else RAREST
