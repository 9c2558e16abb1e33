"""A model's columns in this study: matched by name, and their levels by text."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.seam import Subject
from fedss.arrays import Vector
from fedss.errors import InputError
from fedss.formulas.building import Expression, columns, constant
from fedss.phrases import listed, quoted
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.study.terms import Terms
from fedss.tables.schema import Column


@dataclass(frozen=True, eq=False)
class Matching:
    subject: Subject
    terms: Terms  # of the model's study
    _new: dict[int, list[bool]] = field(default_factory=dict)  # our place: which levels it lacks

    def column(self, place: int) -> Expression:
        """What stands for the model's column at this place, with the model's numbers for levels."""
        theirs = self.terms.columns[place]
        at = self._place(theirs)
        return columns(at).lookup(self._codes(at, theirs)) if theirs.levels else columns(at)

    def kernel_model(self, model: SummaryModel) -> SummaryModel:
        """The same function of our columns, as one feature."""
        old, places, sources = model.features, list[int](), list[int]()
        absent, start = list[int](), 0  # `sources`: each new coordinate's old one, or −1
        for theirs in model.predictors:
            at, count = self._place(theirs), len(theirs.levels)
            ours = self.subject.columns[at].levels
            own = [start + theirs.levels.index(x) if x in theirs.levels else -1 for x in ours]
            # A level that nobody here can have still counts in distances. It takes a place in a
            # further copy of the column.
            rest = [start + i for i, level in enumerate(theirs.levels) if level not in ours]
            copies = math.ceil(len(rest) / len(ours)) if rest else 0
            sources += (own or [start]) + rest + [-1] * (copies * len(ours) - len(rest))
            places, absent, start = (
                places + [at] * (1 + copies),
                absent + rest,
                start + (count or 1),
            )

        def moved(vectors: Vector) -> Vector:
            return np.where(np.array(sources) >= 0, vectors[..., sources], 0)

        was, ours_ = old.encoding, tuple(self.subject.columns[at] for at in places)
        vectors = np.array(
            [moved(x) for x in (was.fill, was.low, was.high, was.centre, was.weight)]
        )
        # Mirrored, such a coordinate is clipped to 0 for every level, and keeps its fill for a gap.
        mirrored = np.isin(sources, absent)
        vectors[:, mirrored] *= np.array([[-1], [0], [0], [-1], [-1]])
        vectors[1, mirrored] = -1
        weights, offset = old.projection @ model.coefficients, old.offset @ model.coefficients
        parts = moved(old.centres), weights[:, None], np.array([offset])
        unrounded = not self.subject.noisy
        features = Features(Encoding(ours_, *vectors), old.kernel, *parts, unrounded, tuple(places))
        return replace(model, features=features, coefficients=np.ones(1))

    def unknown(self) -> Expression:
        """0, or missing in a row with a level that the model has never seen."""
        gaps = constant(0)
        for at, new in self._new.items():
            gaps = gaps.only_if(~columns(at).lookup(np.array(new, float)).fill(0))
        return gaps

    def notes(self) -> list[str]:
        notes = []
        for at, new in self._new.items():
            column = self.subject.columns[at]
            levels = [quoted(x) for x, lacked in zip(column.levels, new, strict=True) if lacked]
            notes.append(
                f"The model does not know {listed(levels, 5)} in {quoted(column.name)}, so such "
                "rows are left out."
            )
        return notes

    def _codes(self, at: int, theirs: Column) -> Vector:
        ours = self.subject.columns[at].levels
        return np.array([theirs.levels.index(x) if x in theirs.levels else 0 for x in ours], float)

    def _place(self, theirs: Column) -> int:
        names = [column.name.casefold() for column in self.subject.columns]
        if theirs.name.casefold() not in names:
            raise InputError(
                f'it needs a column "{theirs.name}", which this study does not have. Declare or '
                "derive one of that name at `init`."
            )
        ours = self.subject.columns[at := names.index(theirs.name.casefold())]
        new = [level not in theirs.levels for level in ours.levels]
        if (ours.levels or theirs.levels) and all(new):
            kind = f"the levels {listed(theirs.levels, 5)}" if theirs.levels else "numbers"
            raise InputError(f'its column "{theirs.name}" has {kind}. Declare this study\'s alike.')
        if any(new):
            self._new[at] = new
        return at
