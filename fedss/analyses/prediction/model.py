"""A study's model: a sparse expansion in the public features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fedss.arrays import Matrix, Vector, pack, unpack, unpack_vector
from fedss.errors import InputError
from fedss.formulas import building
from fedss.formulas.building import Expression
from fedss.kernels import map_tiles
from fedss.messages import parse_strictly
from fedss.queries.features import Features
from fedss.queries.packing import features_message
from fedss.study.terms import Terms
from fedss.tables.schema import Column
from fedss.v1 import summary_pb2

# Only models of 0.1.0 have the log link.
LINKS: dict[str, Callable[[Matrix], Matrix]] = {
    "identity": lambda score: score,
    "logistic": lambda score: 0.5 + 0.5 * np.tanh(score / 2),
    "log": lambda score: np.exp(score.clip(-200, 200)),
}


def linked(link: str, score: Expression) -> Expression:
    """LINKS, for a site to compute."""
    if link == "identity":
        return score
    return building.logistic(score) if link == "logistic" else building.apply("exp", score)


@dataclass(frozen=True, eq=False)
class Findings:
    """What the report draws. None of it is private."""

    eigenvalues: Vector  # λ_i of each feature asked for, largest first
    coefficients: Vector  # c_i of the same features, 0 for those not kept
    reference: Matrix  # rows that stand for the cohort, as `predict` takes them

    def to_message(self) -> summary_pb2.Findings:
        return summary_pb2.Findings(
            eigenvalues=pack(self.eigenvalues),
            coefficients=pack(self.coefficients),
            reference=pack(self.reference),
        )

    @classmethod
    def from_message(cls, message: summary_pb2.Findings, predictors: int) -> Self:
        eigenvalues = unpack_vector(message.eigenvalues, "its findings")
        coefficients = unpack_vector(message.coefficients, "its findings", len(eigenvalues))
        reference = unpack(message.reference, "its findings", None, predictors, finite=False)
        return cls(eigenvalues, coefficients, reference)


@dataclass(frozen=True)
class SummaryModel:
    """See SummaryModel in summary.proto."""

    terms: Terms
    outcome_place: int  # among the study's columns
    features: Features
    coefficients: Vector
    intercept: float = 0.0
    link: str = "identity"
    low: float = -np.inf
    high: float = np.inf
    findings: Findings | None = None

    @property
    def predictors(self) -> tuple[Column, ...]:
        return self.features.encoding.columns

    @property
    def outcome(self) -> Column:
        return self.terms.columns[self.outcome_place]

    @classmethod
    def parse(cls, content: bytes) -> Self:
        return cls.from_message(parse_strictly(summary_pb2.SummaryModel, content))

    def sparse(self) -> Self:
        """The same model without the features that it does not use."""
        kept, all_features = self.coefficients != 0, self.features
        projection, offset = all_features.projection[:, kept], all_features.offset[kept]
        features = replace(all_features, projection=projection, offset=offset)
        return replace(self, features=features, coefficients=self.coefficients[kept])

    def predict(self, values: Matrix) -> Vector:
        """`values` has a column for each predictor: a number, a level's index, or NaN."""
        points = self.features.encoding(values)
        parts = map_tiles(self.features.tiles, points, lambda _, tile: tile @ self._weights)
        start = self.intercept - self.features.offset @ self.coefficients
        scores = start + np.concatenate([np.empty(0), *parts])
        return LINKS[self.link](scores).clip(self.low, self.high)

    def prediction(self) -> Expression:
        """The same, for a query that carries the model's features."""
        score = building.constant(self.intercept)
        if self.coefficients.any():
            score += building.features(len(self.features)) @ self.coefficients
        return linked(self.link, score).clip(self.low, self.high)

    @cached_property
    def _weights(self) -> Vector:
        return self.features.projection @ self.coefficients

    def to_message(self) -> summary_pb2.SummaryModel:
        return summary_pb2.SummaryModel(
            terms=self.terms.content,
            features=features_message(self.features),
            coefficients=pack(self.coefficients),
            intercept=self.intercept,
            link=self.link,
            low=self.low,
            high=self.high,
            outcome=self.outcome_place,
            findings=self.findings.to_message() if self.findings else None,
        )

    @classmethod
    def from_message(cls, message: summary_pb2.SummaryModel) -> Self:
        terms = Terms.parse(message.terms)
        features = Features.from_message(message.features, terms.columns)
        coefficients = unpack_vector(message.coefficients, "the coefficients", len(features))
        if not (
            message.link in LINKS and np.isfinite(message.intercept) and message.low <= message.high
        ):
            raise InputError("its link, intercept or range makes no sense")
        rest = message.intercept, message.link, message.low, message.high
        outcome = message.outcome if message.HasField("outcome") else len(terms.columns) - 1
        if outcome >= len(terms.columns):
            raise InputError("its outcome is none of its columns")
        findings = None
        if message.HasField("findings"):
            findings = Findings.from_message(message.findings, len(features.places))
        return cls(terms, outcome, features, coefficients, *rest, findings)
