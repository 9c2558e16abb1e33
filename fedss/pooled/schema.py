"""The columns of a pooled fit."""

from dataclasses import dataclass

from fedss.queries.variables import Variables
from fedss.study.checks import check_variables
from fedss.study.spectrum import check_columns
from fedss.tables.schema import Column, Schema


@dataclass(frozen=True)
class PooledSchema:
    predictors: tuple[Column, ...]
    outcome: Column
    person: str | None = None

    @property
    def table(self) -> Schema:
        return Schema((*self.predictors, self.outcome), self.person, outcome=self.outcome.name)


def check_schema(schema: PooledSchema) -> None:
    check_variables(Variables(schema.table))
    check_columns(schema.predictors, schema.outcome)
