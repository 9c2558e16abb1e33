"""Federated summary statistics. Each command is also a function here, such as `fedss.predict`."""

from fedss.lazy import lazy_names

# Named, not imported: a site loads none of the aggregator's code, and the library loads neither.
_VERBS = {
    "init": "fedss.study.creation",
    "simulate": "fedss.simulation",
    "demo": "fedss.demonstration",
    "predict": "fedss.prediction",
    "show": "fedss.prediction",
    "serve": "fedss_server.serving",
    "status": "fedss_server.studies.coordination",
    "invite": "fedss_server.studies.coordination",
    "revoke": "fedss_server.studies.coordination",
    "start": "fedss_server.studies.coordination",
    "cancel": "fedss_server.studies.coordination",
    "report": "fedss_server.report",
    "contribute": "fedss_client.site.contributing",
    "check": "fedss_client.site.checking",
    "ledger": "fedss_client.site.statement",
    "Analyst": "fedss_client.analyst.client",
    "FedssError": "fedss.errors",
}

__all__ = list(_VERBS)
__getattr__ = lazy_names(__name__, _VERBS)


def __dir__() -> list[str]:
    return __all__
