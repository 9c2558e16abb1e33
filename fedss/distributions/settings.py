"""What a fit may be told. None means that the fit chooses."""

from dataclasses import dataclass
from numbers import Integral, Real

from fedss.errors import InputError

MAX_LANDMARKS = 4096
SMALLEST, LARGEST = 1e-30, 1e12


@dataclass(frozen=True)
class DistributionSettings:
    outer: str = "gaussian"
    inner_gamma: float | None = None
    outer_gamma: float | None = None
    lambda1: float | None = None
    lambda2: float | None = None
    laplacian: bool = False
    schedule: tuple[float, float] | None = None
    parts: int | None = None
    embedding: str = "auto"
    landmarks: int = 512
    standardize: bool = True

    def __post_init__(self) -> None:
        _check_choice("outer", self.outer, ("gaussian", "linear"))
        _check_choice("embedding", self.embedding, ("auto", "exact", "nystrom"))
        for name in ("inner_gamma", "outer_gamma", "lambda1", "lambda2"):
            value = getattr(self, name)
            if value is None or (name == "lambda2" and value == 0):
                continue
            if not (isinstance(value, Real) and SMALLEST <= float(value) <= LARGEST):
                raise InputError(
                    f"{name} is {value}. Give a number from {SMALLEST:g} to {LARGEST:g}, "
                    "or leave it out to have it chosen."
                )
        if self.parts is not None and not _is_count(self.parts):
            raise InputError(f"parts is {self.parts}. Give a whole number, 1 or more.")
        if not _is_count(self.landmarks) or self.landmarks > MAX_LANDMARKS:
            raise InputError(f"landmarks is {self.landmarks}. Give 1 to {MAX_LANDMARKS}.")
        if self.outer == "linear" and self.outer_gamma is not None:
            raise InputError("The linear outer kernel has no outer_gamma. Leave one of them out.")
        if self.schedule is not None:
            if not isinstance(self.schedule, tuple | list) or len(self.schedule) != 2:
                raise InputError(f"schedule is {self.schedule}. Give two numbers, r and beta.")
            if self.lambda1 is not None or self.lambda2 is not None:
                raise InputError("A schedule sets lambda1 and lambda2. Give it or them, not both.")


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f'{name} is "{value}". Choose from {", ".join(choices)}.')
