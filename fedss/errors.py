"""Failures that a user can cure. Each message gives the place, the cause and the cure."""


class FedssError(Exception):
    """The commands print this without a traceback, and exit with its code."""

    exit_code = 1


class InputError(FedssError, ValueError):
    """A file, an option or a message that cannot be used as it is."""

    exit_code = 65


class ConnectionFailed(FedssError):
    """The aggregator turned this machine away, or is not the one that the invite names."""

    exit_code = 69


class StillWaiting(FedssError):
    """There is nothing to do yet. The same command goes on from here."""

    exit_code = 75


class Refusal(FedssError):
    """The site's own policy forbids what the study asks."""

    exit_code = 77


class Cancelled(FedssError):
    """The study or the job was ended before it had a result."""

    exit_code = 79
