"""What analysts may ask of an aggregator."""

from dataclasses import dataclass

from fedss.errors import InputError

MAX_POOLS = 1000
MAX_UPLOADS = 5000  # in one pool
MAX_UPLOAD_BYTES = 2**32
MAX_START_BYTES = 2**21  # an upload's first message, which names its columns
MAX_PREDICTED_ROWS = 100_000  # in one call
MAX_LABEL = 200  # and the longest key
MAX_OPEN_CALLS = 8  # uploads and predictions of one analyst
SILENCE_SECONDS = 120  # within an upload
SPARE_DISK_BYTES = 2**27  # left free for the study's own records

MAX_FIT_REQUEST_BYTES = 2**17
MAX_JOBS = 10_000  # of one analyst
MAX_UNFINISHED_JOBS = 20  # of one analyst
MAX_PROGRESS_LINES = 2000
FITS_AT_ONCE = 2
CHORES_AT_ONCE = 2  # checks of uploads, and predictions: these never wait behind a fit


@dataclass(frozen=True)
class Allowance:
    """What the operator grants each worker process."""

    seconds: float = 3600
    megabytes: float = 4000
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not (self.seconds > 0 and self.megabytes > 0):
            raise InputError("--job-seconds and --job-megabytes need numbers above 0.")
