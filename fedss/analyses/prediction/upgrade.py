"""A study of format 1 as a plan of one prediction: its model, and its state in mid-run."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fedss.analyses.prediction.analysis import answer_of
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.runner import Run
from fedss.study.frozen import Study
from fedss.v1.format1_pb2 import Format1Part, Format1Query
from fedss.v1.results_pb2 import Results
from fedss.v1.summary_pb2 import AnalysisState
from fedss.v1.summary_pb2 import SummaryModel as SummaryMessage


def upgrade_model(message: SummaryMessage) -> Results:
    model = SummaryModel.from_message(message)
    terms, found = model.terms, model.findings
    if terms.format_version != 1:
        return Results()
    sites, rounds = (found.sites, found.rounds) if found else (len(terms.sites), 1)
    spent = 0 if not terms.budget else found.rho / terms.budget.rho if found else 1
    answer = replace(answer_of(model), question=terms.plan[0], sites=terms.sites)
    return Results(
        terms=terms.content,
        answers=[replace(answer, rounds=rounds, spent=spent).to_message()],
        simulated=message.simulated,
        sites=terms.sites,
        rounds=rounds,
        spent=spent,
        spent_alone=spent * terms.budget.honest(sites) if terms.budget else 0,
    )


def upgrade_run(study: Study, sites: Sequence[str], state: bytes, queries: Sequence[bytes]) -> Run:
    """The last of `queries` is still open. Read its total through `format1.upgrade_query`."""
    run, budget = Run.start(study, sites), study.terms.budget
    asked = [Format1Query.FromString(query).parts for query in queries]
    honest, spent = budget.honest(len(sites)) if budget else 0, 0.0
    if budget:
        costs = (_copies(part) / 2 / part.noise_multiplier**2 for parts in asked for part in parts)
        spent = math.fsum(costs) / budget.rho
    current = run.state.waiting[0]
    current.allowed_share, current.allowed_rounds, current.state = 1, study.terms.rounds, state
    current.spent = current.attempt_share = run.results.spent = spent
    current.rounds = current.attempt_rounds = run.results.rounds = len(queries)
    run.results.spent_alone = spent * honest
    names = [one.name for one in AnalysisState.FromString(state).progress.asked] or ["m", "d"]
    for name, part in zip(names, asked[-1], strict=True):
        noise = part.noise_multiplier * part.bound * math.sqrt(len(sites) / (honest or 1))
        current.names.extend([name] * _copies(part))
        current.noises.extend([noise] * _copies(part))
    return run


def _copies(part: Format1Part) -> int:
    return part.residuals.models.coefficients.rows or 1
