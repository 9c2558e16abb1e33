"""Reading study.toml."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fedss import limits
from fedss.errors import InputError
from fedss.files import read_file
from fedss.kernels import MAX_DEGREE
from fedss.study.frozen import Settings, Study
from fedss.study.invites import DEFAULT_ADDRESS, split_address
from fedss.study.terms import DELTA, MAX_DELTA, MIN_DELTA, Budget, Terms, check_schema
from fedss.tables.schema import Column, Schema

MAX_CONFIG_BYTES = 2**24


class _Table(BaseModel):
    # A misspelt key must not fall back to a default in silence.
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


class ColumnConfig(_Table):
    name: str
    levels: tuple[str, ...] = ()
    range: tuple[float, float] | None = None

    def declared(self) -> Column:
        if self.range is None:
            return Column(self.name, self.levels)
        if self.levels or self.range[0] > self.range[1]:
            raise InputError(f'"{self.name}" needs either levels, or a range from low to high.')
        return Column(self.name, (), *self.range)


class PrivacyConfig(_Table):
    noise: Annotated[bool, Field(strict=True)] = True
    epsilon: Annotated[float, Field(ge=0.01, le=1000)] = 1.0
    delta: Annotated[float, Field(ge=MIN_DELTA, le=MAX_DELTA)] = DELTA
    honest_sites: Annotated[int, Field(ge=1, le=limits.MAX_SITES)] = 9

    def budget(self) -> Budget | None:
        if not self.noise:
            return None
        from fedss.privacy.accounting import rho_for

        return Budget(rho_for(self.epsilon, self.delta), self.delta, self.honest_sites)


class ModelConfig(_Table):
    method: Literal["rounds", "exact"] = "rounds"
    kernel: Literal["gaussian", "laplacian", "polynomial", "linear"] = "gaussian"
    degree: Annotated[int, Field(ge=1, le=MAX_DEGREE)] = 3
    bandwidth: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None
    gamma: Annotated[float, Field(ge=0)] | None = None


class Config(_Table):
    format: Literal[1]
    title: str
    address: str = DEFAULT_ADDRESS
    sites: tuple[str, ...]
    public: str | None = None
    person: str | None = None
    rounds: Annotated[int, Field(ge=1, le=limits.MAX_ROUNDS)]
    outcome: ColumnConfig
    privacy: PrivacyConfig = Field(default_factory=PrivacyConfig)
    model: ModelConfig = Field(default_factory=ModelConfig)
    columns: tuple[ColumnConfig, ...]


def read_config_text(path: Path) -> str:
    if not path.exists():
        raise InputError(f"There is no {path}. Give the study's folder, or run `fedss init` first.")
    try:
        return read_file(path, "a study.toml", MAX_CONFIG_BYTES).decode("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_config(text: str, place: object) -> Config:
    try:
        config = Config.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{place} is not valid TOML: {error}. Correct that line.") from None
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(k + 1) if isinstance(k, int) else k for k in first["loc"])
        cause = "No such setting exists" if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f'{place}, "{key}": {cause}. Correct it, and try again.') from None
    split_address(config.address, f"The address in {place}")
    return config


def load_study(path: Path) -> Study:
    return study_from(parse_config(read_config_text(path), path), path)


def study_from(config: Config, path: Path) -> Study:
    """Read the declared columns of the public file, and no others."""
    from fedss.tables.public import read_public

    declared = _schema(config, path)
    columns, public = list(declared.predictors), np.empty((0, len(declared.predictors)))
    if config.public:
        columns, public = read_public(path.parent / config.public, columns)
    schema = Schema(tuple(columns), declared.outcome, declared.person)
    budget = config.privacy.budget()
    terms = Terms.new(config.title, schema, config.sites, config.rounds, budget, os.urandom(16))
    return checked(Study(terms, public, Settings(**config.model.model_dump())), path)


def checked(study: Study, place: object) -> Study:
    rows = len(study.public)
    if rows > limits.MAX_PUBLIC_ROWS:
        raise InputError(f"{rows:,} public rows are too many. Keep {limits.MAX_PUBLIC_ROWS:,}.")
    if study.settings.method == "exact" and study.settings.gamma is None:
        raise InputError(f'{place}: method = "exact" needs a threshold. Set gamma under [model].')
    if study.settings.method == "exact" and not 1 <= rows <= limits.MAX_CENTRES:
        raise InputError(
            f'{place}: method = "exact" needs 1 to {limits.MAX_CENTRES:,} public rows, and the '
            f'study has {rows:,}. Give such a file, or use method = "rounds".'
        )
    return study


def _schema(config: Config, path: Path) -> Schema:
    try:
        predictors = tuple(column.declared() for column in config.columns)
        schema = Schema(predictors, config.outcome.declared(), config.person or None)
        check_schema(schema)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for column in config.columns:
        if not (config.public or column.levels or column.range):
            raise InputError(
                f'{path}: with no public rows, "{column.name}" needs a range or levels. Add one.'
            )
    return schema
