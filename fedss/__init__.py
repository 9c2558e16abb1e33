"""Federated summary statistics. Each command is also a function here, such as `fedss.predict`."""

from importlib import import_module
from typing import Any

# Named, not imported: a site loads none of the aggregator's code, and the library loads neither.
_VERBS = {
    "init": "fedss.study.creation",
    "simulate": "fedss.simulation",
    "demo": "fedss.demonstration",
    "predict": "fedss.prediction",
    "show": "fedss.prediction",
    "serve": "fedss_server.serving",
    "status": "fedss_server.coordination",
    "invite": "fedss_server.coordination",
    "revoke": "fedss_server.coordination",
    "start": "fedss_server.coordination",
    "cancel": "fedss_server.coordination",
    "report": "fedss_server.report",
    "contribute": "fedss_client.contributing",
    "check": "fedss_client.checking",
    "ledger": "fedss_client.statement",
    "Analyst": "fedss_client.analyst",
    "FedssError": "fedss.errors",
}

__all__ = list(_VERBS)


def __getattr__(name: str) -> Any:
    if name not in _VERBS:
        raise AttributeError(f"module 'fedss' has no attribute {name!r}")
    return getattr(import_module(_VERBS[name]), name)


def __dir__() -> list[str]:
    return __all__
