"""What a fit may be told. None means that the fit chooses."""

from dataclasses import dataclass, replace

from fedss.distributions.bags import MAX_BAGS
from fedss.errors import InputError
from fedss.options import number, one_of, whole_number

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
        one_of(self.outer, "outer kernel", ("gaussian", "linear"))
        one_of(self.embedding, "embedding", ("auto", "exact", "nystrom", "means"))
        for name in ("inner_gamma", "outer_gamma", "lambda1", "lambda2"):
            value = getattr(self, name)
            if value is not None and not (name == "lambda2" and value == 0):
                number(value, name, SMALLEST, LARGEST)
        if self.parts is not None:
            whole_number(self.parts, "number of parts", 1, MAX_BAGS)
        whole_number(self.landmarks, "number of landmarks", 1, MAX_LANDMARKS)
        if self.outer == "linear" and self.outer_gamma is not None:
            raise InputError("The linear outer kernel has no outer_gamma. Leave one of them out.")
        if self.embedding == "means" and self.inner_gamma is not None:
            raise InputError("The bags' means have no inner_gamma. Leave one of them out.")
        check_schedule(self.schedule)
        if self.schedule and (self.lambda1 is not None or self.lambda2 is not None):
            raise InputError("A schedule sets lambda1 and lambda2. Give it or them, not both.")

    @property
    def chooses_freely(self) -> bool:
        """Whether nothing about the model itself was asked for."""
        free = replace(self, parts=None, landmarks=DistributionSettings.landmarks, standardize=True)
        return free == DistributionSettings()


def check_schedule(schedule: object) -> None:
    if schedule is not None and not (isinstance(schedule, tuple | list) and len(schedule) == 2):
        raise InputError(f"The schedule is {schedule}. Give two numbers, r and beta.")
