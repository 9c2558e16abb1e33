"""All that a table has learnt so far."""

from dataclasses import dataclass, field
from typing import Self

from fedss.analyses.seam import Reading
from fedss.analyses.table.design import Bound, Design, first_design
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.variables import Variable, first_variable


@dataclass
class State:
    """`readings` keeps those that the answer is made from. For the column at place P, they are:

    "weights P", Σ w in each cell and group; "squares P", Σ w m likewise, unless every m is 1; with
    weights, "counts P"; and without noise but with clusters, "people P". "sizes" stands for P in
    those of the groups themselves. "sums" holds the joint vector, and "squared" and "higher" the
    powers of its numbers.
    """

    design: Design
    variables: list[Variable]
    readings: dict[str, Reading] = field(default_factory=dict)
    round: int = 0
    left: float = 1.0  # of the budget
    bounded: bool = False  # the design's bounds are measured
    piloted: bool = False
    bound: Bound | None = None  # the measured bound on a person's joint vector

    @classmethod
    def first(cls, layout: Layout) -> Self:
        return cls(first_design(layout), [first_variable(layout, at) for at in layout.places])

    @property
    def numbers(self) -> list[Variable]:
        return [variable for variable in self.variables if not variable.levels]

    @property
    def joined(self) -> list[Variable]:
        """The columns with levels that are in the joint vector."""
        return [variable for variable in self.variables if variable.joint]

    def put(self, variable: Variable) -> Variable:
        self.variables = [variable if x.place == variable.place else x for x in self.variables]
        return variable
