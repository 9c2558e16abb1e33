"""A study as the aggregator keeps it: the terms, the public rows and the model's settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedss.arrays import Matrix, pack, unpack
from fedss.privacy.budget import Budget
from fedss.queries.variables import Variables
from fedss.study.questions import Question
from fedss.study.terms import FORMAT_VERSION, Terms
from fedss.v1 import study_pb2


@dataclass(frozen=True)
class ModelSettings:
    """study.toml's [model] table, for every prediction in the study."""

    method: str = "rounds"  # or "exact": one round, no centring, a given gamma
    kernel: str = "gaussian"
    degree: int = 3
    bandwidth: float | None = None  # None: chosen from the public rows and the totals
    gamma: float | None = None  # the threshold γ, likewise


@dataclass(frozen=True, eq=False)
class Study:
    terms: Terms
    public: Matrix  # in `terms.columns`. It may have no rows, and a column may be all NaN.
    settings: ModelSettings = ModelSettings()

    def to_bytes(self) -> bytes:
        rows = pack(self.public)
        message = study_pb2.Study(terms=self.terms.content, public_rows=rows, **vars(self.settings))
        return message.SerializeToString()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        message = study_pb2.Study.FromString(content)
        settings = ModelSettings(
            message.method,
            message.kernel,
            message.degree,
            message.bandwidth if message.HasField("bandwidth") else None,
            message.gamma if message.HasField("gamma") else None,
        )
        terms = Terms.parse(message.terms)
        public = unpack(message.public_rows, "the public rows", finite=False)
        if terms.format_version == 1:  # they had no column for the outcome
            public = np.insert(public, public.shape[1], np.nan, axis=1)
        return cls(terms, public, settings)


def new_terms(
    variables: Variables,
    sites: Iterable[str],
    budget: Budget | None,
    plan: Iterable[Question] = (),
    *,
    title: str = "",
    rounds: int = 1,
    reserve: float = 0,
    nonce: bytes = b"",
) -> Terms:
    schema = variables.schema
    message = study_pb2.Terms(
        format_version=FORMAT_VERSION,
        nonce=nonce,
        title=title,
        columns=[column.to_message() for column in schema.columns],
        derived=[
            study_pb2.Derived(column=d.column.to_message(), expression=d.text)
            for d in variables.derived
        ],
        where=variables.where,
        person=schema.person or "",
        weights=schema.weights or "",
        by_site=bool(variables.sites),
        sites=sites,
        rounds=rounds,
        plan=[question.to_message() for question in plan],
        reserve=reserve,
    )
    if budget is None:
        message.no_noise = True
    else:
        message.budget.CopyFrom(study_pb2.Budget(**vars(budget)))
    return Terms.parse(message.SerializeToString())
