"""What a table is of: its columns, its groups and its rows, as expressions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedss.analyses.seam import Subject
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import ONE, Expression, constant, evaluate, once_per_person
from fedss.queries.statistics import Cells
from fedss.tables.schema import Column


@dataclass(frozen=True, eq=False)
class Layout:
    """Rows that fail `condition`, or have no group, are left out of every figure."""

    subject: Subject
    places: tuple[int, ...]
    by: int | None
    condition: Expression

    def column(self, place: int) -> Column:
        return self.subject.columns[place]

    def value(self, place: int) -> Expression:
        return self.subject.scope[place][1]

    @property
    def names(self) -> tuple[str, ...]:
        """Of the groups, if there are any."""
        return () if self.by is None else self.column(self.by).levels

    @property
    def groups(self) -> int:
        return len(self.names) or 1

    @property
    def weighted(self) -> bool:
        return self.subject.weight is not ONE

    @cached_property
    def group(self) -> Expression:
        group = constant(0) if self.by is None else self.value(self.by)
        return group if self.condition is ONE else group.only_if(self.condition)

    @cached_property
    def counted(self) -> Expression:
        """1 for each row of the table, and missing for any other."""
        return ONE if self.by is None and self.condition is ONE else 1 + 0 * self.group

    @cached_property
    def once(self) -> Expression:
        return once_per_person(self.counted)

    @cached_property
    def weight(self) -> Expression:
        return self.subject.weight * self.counted

    @cached_property
    def public(self) -> Matrix:
        """Without the rows known to fail the condition."""
        rows = self.subject.public
        return rows.compress(evaluate([self.condition], rows)[0][:, 0] != 0, axis=0)

    def public_values(self, place: int) -> Vector:
        cells: Vector = self.public[:, place]
        return cells[~np.isnan(cells)]

    def by_group(
        self, cell: Expression, cells: int, value: Expression, matrix: Matrix | None = None
    ) -> Cells:
        return Cells(self.index(cell, cells), cells, self.groups, value, matrix)

    def index(self, cell: Expression, cells: int) -> Expression:
        return cell if self.counted is ONE else self.group * cells + cell
