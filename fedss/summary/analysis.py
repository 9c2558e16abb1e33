"""An analysis as pure steps. It knows nothing of sites, masks or gRPC.

The aggregator, `fedss simulate` and the tests all drive these functions.
"""

from fedss.study.frozen import Study
from fedss.summary import exact, rounds
from fedss.summary.model import SummaryModel
from fedss.summary.outlook import noise_outlook
from fedss.summary.query import Query, Total
from fedss.summary.records import from_fields, to_fields
from fedss.v1.summary_pb2 import AnalysisState

__all__ = ["begin", "default_rounds", "noise_outlook", "step"]


def default_rounds(noisy: bool) -> int:
    """The limit that `fedss init` writes. It counts every query."""
    return 24 if noisy else 8


def begin(study: Study, sites: int) -> tuple[bytes, Query]:
    """The first state and query, for a cohort of this many sites."""
    if study.settings.method == "exact":
        state, query = exact.begin(study, sites)
        return state.SerializeToString(), query
    progress, query = rounds.begin(study.tamed, sites)
    return _stored(progress), query


def step(study: Study, state: bytes, total: Total) -> tuple[bytes, Query | SummaryModel]:
    """The state after a round's total, with the next query or the finished model."""
    message = AnalysisState.FromString(state)
    if study.settings.method == "exact":
        return state, exact.step(study, message, total)
    progress, result = rounds.step(
        study.tamed, from_fields(rounds.Progress, message.progress), total
    )
    return _stored(progress), result


def _stored(progress: rounds.Progress) -> bytes:
    return AnalysisState(progress=to_fields(progress)).SerializeToString()
