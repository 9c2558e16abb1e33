"""A study as the analysis sees it: the terms, the public rows and the model's settings."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fedss.arrays import Matrix, pack, unpack
from fedss.study.terms import Terms
from fedss.summary.wild import is_wild
from fedss.v1 import study_pb2


@dataclass(frozen=True)
class Settings:
    method: str = "rounds"  # or "exact": one round, no centring, a given gamma
    kernel: str = "gaussian"
    degree: int = 3
    bandwidth: float | None = None  # None: chosen from the public rows and the totals
    gamma: float | None = None  # the threshold γ, likewise


@dataclass(frozen=True)
class Study:
    terms: Terms
    public: Matrix  # a column for each predictor; no rows if the study came from a dictionary
    settings: Settings

    @cached_property
    def tamed(self) -> Self:
        """With wild public values as empty cells, and the ranges of the others."""
        wild, columns = is_wild(self.public), list(self.terms.schema.predictors)
        wild[:, [bool(column.levels) for column in columns]] = False
        public = np.where(wild, np.nan, self.public)
        for at in np.flatnonzero(wild.any(axis=0)):
            cells = public[:, at]
            columns[at] = replace(columns[at], low=np.nanmin(cells), high=np.nanmax(cells))
        schema = replace(self.terms.schema, predictors=tuple(columns))
        return replace(self, terms=replace(self.terms, schema=schema), public=public)

    def to_bytes(self) -> bytes:
        rows = pack(self.public)
        message = study_pb2.Study(terms=self.terms.content, public_rows=rows, **vars(self.settings))
        return message.SerializeToString()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        message = study_pb2.Study.FromString(content)
        settings = Settings(
            message.method,
            message.kernel,
            message.degree,
            message.bandwidth if message.HasField("bandwidth") else None,
            message.gamma if message.HasField("gamma") else None,
        )
        public = unpack(message.public_rows, "the public rows", finite=False)
        return cls(Terms.parse(message.terms), public, settings)
