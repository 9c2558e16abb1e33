"""What the terms' own expressions make of a file, for `check`. None of it can stop a site."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fedss.arrays import Matrix, Vector
from fedss.formulas.building import evaluate
from fedss.formulas.conditions import parse_value
from fedss.phrases import counted
from fedss.queries.variables import Variables
from fedss.tables.schema import Column
from fedss.tables.spelling import quoted
from fedss.text import aligned


class DerivedTally:
    def __init__(self, column: Column) -> None:
        self.column, self.levels = column, np.zeros(len(column.levels), int)
        self.known = self.missing = self.negative = self.clamped = 0
        self.total, self.low, self.high = 0.0, np.inf, -np.inf

    def add(self, computed: Vector, held: Vector) -> None:
        """`held` is `computed` within the column's range."""
        known = held[~np.isnan(held)]
        self.known += len(known)
        self.missing += len(held) - len(known)
        if self.column.levels:
            self.levels += np.bincount(known.astype(int), minlength=len(self.levels))
            return
        self.negative += int(np.sum((computed < 0) & np.isnan(held)))
        self.clamped += int(np.sum(np.abs(computed - held) > 0))
        self.total += float(known.sum())
        self.low, self.high = known.min(initial=self.low), known.max(initial=self.high)

    def as_json(self) -> dict[str, Any]:
        if self.column.levels:
            levels = dict(zip(self.column.levels, self.levels.tolist(), strict=True))
            return {"missing": self.missing, "levels": levels}
        mean = self.total / self.known if self.known else None
        counts = {"negative": self.negative, "outside": self.clamped}
        return {"missing": self.missing, "mean": mean} | counts

    def as_text(self) -> str:
        if not self.known:
            return "empty"
        if self.column.levels:
            return ", ".join(f"{level} {n:,}" for level, n in self.as_json()["levels"].items())
        return f"mean {self.total / self.known:.5g}, from {self.low:g} to {self.high:g}"


class Derivation:
    """Derived columns are tallied over all rows. Each criterion counts those left by the last."""

    def __init__(self, variables: Variables, site: str) -> None:
        self._variables, self._site, self._rows = variables, site, 0
        self._tallies = [DerivedTally(one.column) for one in variables.derived]
        self._removed = np.zeros((len(variables.criteria), 2), int)  # all, and those unknown
        scope, start = variables.scope, len(variables.inputs)
        self._nodes = [
            [parse_value(one.text, scope[:at], one.column.name).expression, scope[at][1]]
            for at, one in enumerate(variables.derived, start)
        ]

    def add(self, values: Matrix) -> None:
        if not (self._tallies or self._removed.size):
            return
        inputs, left = self._variables.with_site(values, self._site), np.ones(len(values), bool)
        self._rows += len(values)
        for tally, nodes in zip(self._tallies, self._nodes, strict=True):
            tally.add(*(found[:, 0] for found in evaluate(nodes, inputs)))
        for at, met in enumerate(evaluate([node for _, node in self._variables.criteria], inputs)):
            self._removed[at] += np.sum(met[left] != 1), np.sum(np.isnan(met[left]))
            left &= met[:, 0] == 1

    def as_json(self) -> dict[str, Any]:
        derived = {tally.column.name: tally.as_json() for tally in self._tallies}
        found = {"derived": derived, "criteria": self._criteria()}
        return {name: value for name, value in found.items() if value}

    def notes(self) -> Iterator[str]:
        for tally in self._tallies:
            name, column = quoted(tally.column.name), tally.column
            if tally.negative:
                yield (
                    f"{name} is negative in {counted(tally.negative, 'row')}, where it counts as "
                    "missing. If it is a time, check the order of its dates."
                )
            if tally.clamped:
                yield (
                    f"{name} is outside {column.low:g} to {column.high:g} in "
                    f"{counted(tally.clamped, 'row')}, where it is held at the nearer end."
                )

    def paragraphs(self) -> Iterator[str]:
        if self._tallies:
            rows = [(t.column.name, f"{t.missing:,}", t.as_text()) for t in self._tallies]
            yield "\n".join(aligned([("derived", "missing", "as worked out"), *rows], "<><", ""))
        if criteria := self._criteria():
            lines = [("criterion", "rows removed", "for a missing value", "rows left")] + [
                (one["criterion"], *(f"{one[key]:,}" for key in ("removed", "missing", "left")))
                for one in criteria
            ]
            yield "\n".join(aligned(lines, indent=""))
        if notes := "\n".join(self.notes()):
            yield notes

    def _criteria(self) -> list[dict[str, Any]]:
        left = (self._rows - self._removed[:, 0].cumsum()).tolist()
        counts = zip(self._variables.criteria, self._removed.tolist(), left, strict=True)
        return [
            {"criterion": " ".join(text.split()), "removed": gone, "missing": unknown, "left": rest}
            for (text, _), (gone, unknown), rest in counts
        ]
