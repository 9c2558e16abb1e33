"""What `fedss show` and the report both say about a study's model."""

from collections.abc import Sequence

from fedss.analyses.answers import Answer
from fedss.analyses.prediction.effects import Effect
from fedss.analyses.prediction.model import SummaryModel
from fedss.phrases import counted, declared, listed, number, percent, quoted, short, tidy
from fedss.reports import accuracy
from fedss.reports.people import people_facts, people_text
from fedss.tables.schema import Column

MOST_NAMES = 12
ASSOCIATIONS = (
    "These are associations, not causes: they do not show what changing a column would do."
)


def cohort(answer: Answer, model: SummaryModel) -> str:
    """Such as "11,066 ±40 people at 3 sites"."""
    people = people_text(answer, noisy=model.terms.budget is not None)
    return f"{people} at {counted(len(answer.sites), 'site')}"


def target(model: SummaryModel) -> str:
    outcome = model.outcome
    if outcome.levels:
        return f"the probability that {quoted(outcome.name)} is {quoted(model.outcome.levels[1])}"
    return quoted(outcome.name)


def ends(column: Column) -> str:
    return f"{declared(tidy(column.low))} to {declared(tidy(column.high))}"


def headline(answer: Answer, model: SummaryModel, ranked: Sequence[Effect]) -> str:
    """The result in a sentence, and the columns behind it in another."""
    start = f"Among {cohort(answer, model)}"
    name = quoted(model.outcome.name)
    if not len(model.coefficients):
        rival = "noise" if model.terms.budget else "chance"
        return (
            f"{start}, the study could not tell any column's association with {name} from {rival}. "
            "That does not show that there is none."
        )
    start += f", a model of {counted(len(model.predictors), 'column')}"
    if _diverged(model, ranked):
        return (
            f"{start} predicts values far outside the range of {name}. Do not use it: a larger "
            "gamma, or the default method, would help."
        )
    score = accuracy.headline_row(answer)
    if score is None:
        text = f"{start} was fitted to predict {target(model)}, with no figure for its accuracy."
    elif not score["low"] > (0.5 if model.outcome.levels else 0):
        text = f"{start} did not clearly predict {name} better than chance"
    elif model.outcome.levels:
        text = (
            f"{start} ranked a person with {name} = {quoted(model.outcome.levels[1])} above a "
            f"person without it {percent(score['estimate'], 10)} of the time"
        )
    else:
        text = f"{start} explained {percent(score['estimate'], 10)} of the variation in {name}"
    if score:
        text += f" ({accuracy.figure_text(score)})."
    leading = [quoted(e.column.name) for e in ranked[:3] if e.importance > ranked[0].importance / 5]
    if leading and len(model.predictors) > 1:
        text += f" Its predictions depend most on {listed(leading, 3)}."
    return text


def facts(answer: Answer, model: SummaryModel) -> dict[str, str]:
    outcome, public = model.outcome, public_rows(answer, model)
    values = " or ".join(map(quoted, outcome.levels)) or ends(outcome)
    return {
        "Outcome": f"{short(outcome.name)} ({values})",
        "Columns": listed([short(column.name) for column in model.predictors], MOST_NAMES),
        **people_facts(answer, noisy=model.terms.budget is not None),
        "Public rows": f"{public:,}" if public else "none: synthetic public rows stood in",
        "Model": _model(model),
    }


def public_rows(answer: Answer, model: SummaryModel) -> int:
    return int(answer.details["public_rows"]) if model.findings else len(model.features.centres)


def kernel_name(model: SummaryModel) -> str:
    kernel = model.features.kernel
    return kernel.name.capitalize() if kernel.bounded else kernel.name


def importance_text(model: SummaryModel, effect: Effect, largest: float) -> str:
    """In the outcome's unit, or in percentage points."""
    unit = 100 if model.outcome.levels else 1
    return number(unit * effect.importance, unit * largest / 5)


def importance_unit(model: SummaryModel) -> str:
    outcome = model.outcome
    return "percentage points" if outcome.levels else f"the units of {quoted(outcome.name)}"


def _diverged(model: SummaryModel, ranked: Sequence[Effect]) -> bool:
    """The exact method divides by tiny eigenvalues, and does not keep to the outcome's range."""
    outcome = model.outcome
    middle, width = (outcome.low + outcome.high) / 2, outcome.high - outcome.low
    return not outcome.levels and any(abs(e.predictions - middle).max() > width for e in ranked)


def _model(model: SummaryModel) -> str:
    kept, found = len(model.coefficients), model.findings
    if not kept:
        return "the same prediction for everyone"
    if found is None:
        return f"exact method, {kernel_name(model)} kernel, {counted(kept, 'feature')} kept"
    asked = counted(len(found.coefficients), "feature")
    return f"{kernel_name(model)} kernel, {kept:,} of {asked} kept"
