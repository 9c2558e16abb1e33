"""Reading study.toml."""

import tomllib
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from fedss import limits
from fedss.errors import InputError
from fedss.files import read_file
from fedss.kernels import MAX_DEGREE
from fedss.privacy.budget import DELTA, MAX_DELTA, MIN_DELTA, Budget
from fedss.study.invites import DEFAULT_ADDRESS, split_address
from fedss.tables.schema import Column

EPOCH = date(1970, 1, 1)
Share = Annotated[float, Field(gt=0, le=1)]
MAX_CONFIG_BYTES = 2**24


class _Table(BaseModel):
    # A misspelt key must not fall back to a default in silence.
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


class ColumnConfig(_Table):
    name: str
    type: Literal["date"] | None = None
    levels: tuple[str, ...] = ()
    range: tuple[float, float] | tuple[date, date] | None = None

    def declared(self) -> Column:
        dated = self.type == "date"
        if self.levels and not (self.range or dated):
            return Column(self.name, self.levels, 0, len(self.levels) - 1, declared=True)
        if not (self.range or self.levels):
            return Column(self.name, declared=dated, date=dated)
        ends = [(end - EPOCH).days if isinstance(end, date) else end for end in self.range or ()]
        if self.levels or ends[0] > ends[1] or not isinstance(self.range, tuple):
            raise InputError(f'"{self.name}" needs either levels, or a range from low to high.')
        return Column(self.name, (), ends[0], ends[1], declared=True, date=dated)


def column_settings(column: Column) -> dict[str, Any]:
    """What study.toml says of a column."""
    found: dict[str, Any] = {"name": column.name} | ({"type": "date"} if column.date else {})
    if column.levels:
        found["levels"] = column.levels
    elif column.declared and column.high - column.low < float("inf"):
        ends = column.low, column.high
        found["range"] = [EPOCH + timedelta(end) for end in ends] if column.date else ends
    return found


class DerivedConfig(ColumnConfig):
    expression: str


class QuestionConfig(_Table):
    kind: str
    name: str
    share: Share | None = None
    where: str = ""
    columns: tuple[str, ...] = ()
    by: str = ""
    formula: str = ""
    family: str = ""
    focus: str = ""
    time: str = ""
    event: str = ""
    times: tuple[float, ...] = ()
    outcome: str = ""
    score: str = ""
    model: str = ""  # a path, from the study's folder


class PrivacyConfig(_Table):
    noise: Annotated[bool, Field(strict=True)] = True
    epsilon: Annotated[float, Field(ge=0.01, le=1000)] = 1.0
    delta: Annotated[float, Field(ge=MIN_DELTA, le=MAX_DELTA)] = DELTA
    honest_sites: Annotated[int, Field(ge=1, le=limits.MAX_SITES)] = 9

    def budget(self) -> Budget | None:
        if not self.noise:
            return None
        from fedss.study.epsilon import rho_for

        return Budget(rho_for(self.epsilon, self.delta), self.delta, self.honest_sites)


class ModelConfig(_Table):
    method: Literal["rounds", "exact"] = "rounds"
    kernel: Literal["gaussian", "laplacian", "polynomial", "linear"] = "gaussian"
    degree: Annotated[int, Field(ge=1, le=MAX_DEGREE)] = 3
    bandwidth: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None
    gamma: Annotated[float, Field(ge=0)] | None = None


class Config(_Table):
    format: Literal[2]
    title: str
    address: str = DEFAULT_ADDRESS
    sites: tuple[str, ...]
    public: str | None = None
    person: str | None = None
    weights: str | None = None
    where: str = ""
    by_site: Annotated[bool, Field(strict=True)] = False
    reserve: Annotated[float, Field(ge=0, le=1)] = 0
    rounds: Annotated[int, Field(ge=1, le=limits.MAX_ROUNDS)] | None = None
    expected_rows: Annotated[int, Field(ge=1)] | None = None
    drop_after_hours: Annotated[float, Field(gt=0)] | None = None
    privacy: PrivacyConfig = Field(default_factory=PrivacyConfig)
    model: ModelConfig = Field(default_factory=ModelConfig)
    columns: tuple[ColumnConfig, ...]
    derived: tuple[DerivedConfig, ...] = ()
    questions: tuple[QuestionConfig, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, given: Any) -> Any:
        """Format 1 has an outcome in place of the plan."""
        outcome, lists = given.get("outcome"), [given.get(k, []) for k in ("columns", "questions")]
        if given.get("format") != 1 or [*map(type, [outcome, *lists])] != [dict, list, list]:
            return given
        first = {"kind": "prediction", "name": "prediction", "outcome": outcome.get("name")}
        new = {"format": 2, "columns": [*lists[0], outcome], "questions": [first, *lists[1]]}
        return {key: value for key, value in given.items() if key != "outcome"} | new


# These say nothing to the sites, so they may change after the study is frozen.
UNFROZEN = ("address", "expected_rows", "drop_after_hours")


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
        path = [k for k in first["loc"] if "[" not in str(k)]  # without the names of types
        key = ".".join(str(k + 1) if isinstance(k, int) else k for k in path)
        cause = "No such setting exists" if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f'{place}, "{key}": {cause}. Correct it, and try again.') from None
    split_address(config.address, f"The address in {place}")
    return config
