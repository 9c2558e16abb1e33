"""An analysis as pure steps. It knows nothing of sites, masks or gRPC.

The aggregator, `fedss simulate` and the tests all drive these functions.
"""

from fedss.study.frozen import Study
from fedss.summary import exact
from fedss.summary.model import SummaryModel
from fedss.summary.query import Query, Total
from fedss.v1.summary_pb2 import AnalysisState


def default_rounds(noisy: bool) -> int:
    """The limit that `fedss init` writes. It counts every query."""
    return 24 if noisy else 8


def begin(study: Study, sites: int) -> tuple[bytes, Query]:
    """The first state and query, for a cohort of this many sites."""
    state, query = exact.begin(study, sites)
    return state.SerializeToString(), query


def step(study: Study, state: bytes, total: Total) -> tuple[bytes, Query | SummaryModel]:
    """The state after a round's total, with the next query or the finished model."""
    after, result = exact.step(study, AnalysisState.FromString(state), total)
    return after.SerializeToString(), result
