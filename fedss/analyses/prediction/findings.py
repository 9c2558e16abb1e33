"""What a study found, beside its model: all of it from released totals and public rows."""

import math
from dataclasses import dataclass
from typing import Self

from fedss.analyses.prediction.records import Table, from_fields
from fedss.arrays import Vector
from fedss.errors import InputError
from fedss.tables.schema import Column
from fedss.v1 import summary_pb2

Z95 = 1.96
SMALL_COUNT = 5  # without noise, smaller counts of people are hidden


@dataclass(frozen=True)
class Figure:
    """A released number, and the same number for the public rows. NaN where one is not known."""

    value: float = math.nan
    margin: float = 0.0  # the noise is within this 95% of the time
    public: float = math.nan
    hidden: bool = False  # withheld: a count of 1 to 4, or a number that would give one away


@dataclass(frozen=True)
class ColumnSummary:
    """A row of Table 1. `missing` and `levels` count people; `mean` and `sd` are for numbers."""

    name: str
    mean: Figure = Figure()
    sd: Figure = Figure()
    missing: Figure = Figure()
    levels: tuple[Figure, ...] = ()  # in the order of the column's levels


@dataclass(frozen=True)
class Estimate:
    """With a 95% interval, from noise and sampling together."""

    name: str  # "R²", "Brier score" or "AUC"
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class CalibrationBin:
    """People with similar predictions: their mean prediction and their mean outcome."""

    people: float
    predicted: float
    observed: float
    margin: float  # of `observed`, at 95%, from noise and sampling together


@dataclass(frozen=True, eq=False)
class Findings:
    people: Figure  # its `public` is the number of public rows
    sites: int
    rounds: int
    rho: float  # spent; 0 without noise
    outcome: ColumnSummary
    columns: tuple[ColumnSummary, ...]
    accuracy: tuple[Estimate, ...]  # for new people like these; empty if it was not measured
    calibration: tuple[CalibrationBin, ...]  # may be empty
    eigenvalues: Vector  # λ_i of each feature asked for, largest first
    coefficients: Vector  # c_i of the same features, 0 for those not kept
    plain: bool  # the totals showed nothing beyond their noise, so the model predicts the mean
    notes: tuple[str, ...]
    reference: Table  # rows that stand for the cohort, as `predict` takes them; none is private

    @property
    def kept(self) -> int:
        return int((self.coefficients != 0).sum())

    @classmethod
    def from_message(
        cls, message: summary_pb2.Findings, outcome: Column, predictors: tuple[Column, ...]
    ) -> Self:
        found = from_fields(cls, message)
        declared = [len(column.levels) for column in (outcome, *predictors)]
        if (
            [len(column.levels) for column in (found.outcome, *found.columns)] != declared
            or found.reference.shape[1] != len(predictors)
            or len(found.eigenvalues) != len(found.coefficients)
        ):
            raise InputError("its findings do not fit its columns or features")
        return found
