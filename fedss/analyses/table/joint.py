"""One vector of all of a row's standardised values, which is clipped as a whole.

That is far cheaper than a sum for each column, because few people are unusual in many at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.analyses.table.layout import Layout
from fedss.analyses.table.variables import Variable
from fedss.arrays import Vector
from fedss.formulas.building import Expression, columns, constant, stack
from fedss.queries.statistics import Products


@dataclass(frozen=True, eq=False)
class Joint:
    """The z-score of each number, and then the `contrasts` of each column with levels."""

    layout: Layout
    numbers: Sequence[Variable]  # each with its scale
    levels: Sequence[Variable]

    def _each(self, name: str) -> Vector:
        return np.array([getattr(one.scale, name) for one in self.numbers])

    @cached_property
    def powers(self) -> list[Expression]:
        """The k-th is z^k / reach^(k − 1), which is never longer than z."""
        values = columns(*(one.place for one in self.numbers))
        held = values.clip(self._each("floor"), self._each("cap"))
        found = [((held - self._each("centre")) * (1 / self._each("unit"))).fill(0)]
        part = found[0] * (1 / self._each("reach"))
        for _ in range(3):
            found.append(found[-1] * part)
        return found

    @cached_property
    def vector(self) -> Expression:
        parts = [one.cell(self.layout).lookup(one.contrasts) for one in self.levels]
        return stack([*(self.powers[:1] if self.numbers else ()), *parts])

    @property
    def length(self) -> Expression:
        """Of a person's rows together."""
        return (self.vector.length() * self.layout.weight).person_sum() * self.layout.counted

    @cached_property
    def squares(self) -> tuple[Vector, Vector]:
        """Each column's part in a row's squared length: on average, and at most."""
        each = [(one.shares, (one.contrasts**2).sum(axis=1)) for one in self.levels]
        usual = [1.0] * len(self.numbers) + [shares @ squares for shares, squares in each]
        return np.array(usual), np.array([*self._each("reach") ** 2, *(x.max() for _, x in each)])

    @property
    def longest(self) -> float:
        return float(np.sqrt(self.squares[1].sum()))

    @property
    def longest_numbers(self) -> float:
        return float(np.linalg.norm(self._each("reach")))

    @property
    def one_extreme(self) -> float:
        """The length of a row that is extreme in one column, and usual in the rest."""
        usual, most = self.squares
        return float(np.sqrt(usual.sum() + (most - usual).max()))

    def sums(self, value: Expression, *powers: int) -> Products:
        """In each group: of the whole vector, or of these powers of the numbers."""
        member = self.layout.group.equals(constant(range(self.layout.groups)))
        right = stack([self.powers[k - 1] for k in powers]) if powers else self.vector
        return Products(member * value, right)
