"""From the file's own columns to those that a study holds, and to the rows of its cohort.

Nothing here can fail on a row, so nothing that an expression selects decides whether a site joins.
"""

from dataclasses import dataclass
from functools import cached_property
from operator import and_

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.formulas import building
from fedss.formulas.building import ONE, Expression, evaluate
from fedss.formulas.conditions import Scope, criteria, derived_value, joined
from fedss.formulas.expression import tamed
from fedss.tables.schema import Column, Schema

SITE = "site"


@dataclass(frozen=True)
class Derived:
    column: Column
    text: str


@dataclass(frozen=True)
class Variables:
    schema: Schema
    derived: tuple[Derived, ...] = ()
    where: str = ""
    sites: tuple[str, ...] = ()  # the levels of the column "site"; none unless the terms allow it

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """What the terms' own expressions read."""
        site = Column(SITE, self.sites, 0, len(self.sites) - 1, declared=True)
        return (*self.schema.columns, *[site] * bool(self.sites))

    @cached_property
    def scope(self) -> Scope:
        """Each input and derived column, as an expression of the inputs."""
        scope = [(column, building.columns(at)) for at, column in enumerate(self.inputs)]
        for one in self.derived:
            scope.append((one.column, derived_value(one.column, one.text, scope)))
        return scope

    @cached_property
    def undated(self) -> Scope:
        """What the snapshot holds, and so all that a query can read."""
        return [(column, value) for column, value in self.scope if not column.date]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(column for column, _ in self.undated)

    @cached_property
    def criteria(self) -> list[tuple[str, Expression]]:
        """The cohort is the rows that meet them all."""
        found = criteria(self.where, self.scope, "--where") if self.where else []
        weights = [(c.name, value) for c, value in self.scope if c.name == self.schema.weights]
        return found + [(f"{name} > 0", value > 0) for name, value in weights]

    @cached_property
    def blanked(self) -> tuple[Expression, Expression]:
        """A row in `columns`, blank outside the cohort; and 1 for a row in it, or else 0."""
        held = building.stack([value for _, value in self.undated])
        inside = joined(and_, [ONE, *(condition for _, condition in self.criteria)]).fill(0)
        return (held.only_if(inside) if self.criteria else held), inside

    def with_site(self, values: Matrix, site: str | None) -> Matrix:
        """The inputs, from the file's own columns."""
        place = self.sites.index(site) if site in self.sites else np.nan
        return tamed(np.insert(values, values.shape[1], place, axis=1) if self.sites else values)

    def held(self, values: Matrix, site: str | None) -> tuple[Matrix, Vector]:
        rows, kept = evaluate(self.blanked, self.with_site(values, site))
        return rows, kept[:, 0]
