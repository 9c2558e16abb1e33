"""A real table as a population: draw from it, deal the rows to sites, and run a plan.

Nothing is written to disk, and the sums are the sites' own code.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fedss.analyses.answers import Results
from fedss.analyses.planning import planned
from fedss.privacy.budget import Budget
from fedss.queries.variables import Variables
from fedss.simulation import run_plan, snapshot_of
from fedss.study.epsilon import rho_for
from fedss.study.frozen import Study, new_terms
from fedss.tables.order import in_order
from fedss.tables.rows import Rows
from fedss.tables.schema import Column, Schema

SITES = ("north", "south", "west")
RHO = rho_for(1)


def declared_column(name, cells):
    """As a data manager might declare it: a round range with room to spare, from 0 if it can be."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        levels = tuple(map(str, cells.cat.categories))
    elif cells.dtype.kind not in "iuf":
        levels = in_order(map(str, cells.dropna().unique()))
    else:
        low, high = float(cells.min()), float(cells.max())
        if set(cells.dropna()) <= {0, 1}:
            return Column(name, (), 0, 1, declared=True)
        unit = 10 ** np.floor(np.log10(high - low))
        start = 0 if 0 <= low < high / 2 else unit * np.floor(low / unit - 0.3)
        return Column(name, (), start, unit * np.ceil(high / unit + 0.3), declared=True)
    return Column(name, levels, 0, len(levels) - 1, declared=True)


class Population:
    """`person` and `weights` name columns of the frame. `columns` overrides declarations."""

    def __init__(self, frame, *, person=None, weights=None, columns=()):
        given, own = {column.name: column for column in columns}, frame.drop(columns=person or [])
        declared = tuple(given.get(name) or declared_column(name, own[name]) for name in own)
        self.frame, self.schema = frame, Schema(declared, person, weights)
        self.values = np.column_stack([_numbers(column, own[column.name]) for column in declared])
        codes = pd.factorize(frame[person])[0] if person else np.arange(len(frame))
        self._order, self._counts = np.argsort(codes, kind="stable"), np.bincount(codes)
        self.people = len(self._counts)

    def draw(self, rng, people=None):
        """The places of the rows of so many people, drawn with replacement; and whose each is."""
        chosen = rng.integers(self.people, size=people or self.people)
        counts, starts = self._counts[chosen], (np.cumsum(self._counts) - self._counts)[chosen]
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return self._order[np.repeat(starts, counts) + within], np.repeat(
            np.arange(len(chosen)), counts
        )

    def study(self, questions, rng, *, public=500, unlabeled=(), rho=RHO, **plan):
        """`public` rows are drawn afresh, and lack the `unlabeled` columns. No `rho`, no noise."""
        rows = self.values[rng.integers(len(self.values), size=public)]
        columns = list(self.schema.columns)
        for at, column in enumerate(columns):
            if column.name in unlabeled:
                rows[:, at] = np.nan
            elif len(cells := rows[~np.isnan(rows[:, at]), at]):
                columns[at] = replace(column, mean=cells.mean(), sd=cells.std())
        variables = Variables(replace(self.schema, columns=tuple(columns)))
        terms = new_terms(variables, SITES, Budget(rho) if rho else None)
        return planned(Study(terms, rows), questions, **plan)

    def snapshot(self, study, rows, persons):
        """All sites' rows in one. Only totals are read, so it stands for them all."""
        names = pa.array(persons) if self.schema.person else None
        return snapshot_of(study.terms, SITES[0], [Rows(self.values[rows], names)])

    def run(self, questions, rng, *, people=None, resample=True, **options):
        """The study's results, and the places of the rows that it had."""
        everyone = self._order, np.repeat(np.arange(self.people), self._counts)
        rows, persons = self.draw(rng, people) if resample else everyone
        study = self.study(questions, rng, **options)
        with closing(self.snapshot(study, rows, persons)) as snapshot:
            return Results.from_message(run_plan(study, [snapshot], rng)), rows


def _numbers(column, cells):
    if not column.levels:
        return cells.to_numpy(float, na_value=np.nan)
    places = {level: at for at, level in enumerate(column.levels)}
    return cells.astype(str).map(places).where(cells.notna()).to_numpy(float)
