"""What `fedss show` and the report both say about a study's model."""

import math
from collections.abc import Sequence

from fedss.analyses.prediction.effects import Effect
from fedss.analyses.prediction.findings import SMALL_COUNT, Estimate, Findings
from fedss.analyses.prediction.model import SummaryModel
from fedss.phrases import (
    counted,
    declared,
    listed,
    margin,
    number,
    percent,
    quoted,
    short,
)

MOST_NAMES = 12
ASSOCIATIONS = (
    "These are associations, not causes: they do not show what changing a column would do."
)
_EXACT = (
    "The exact method releases no description of the cohort and no measure of accuracy. It takes "
    "the private rows to be spread as the public rows are, and can predict very badly if they are "
    "not. Test this model on other rows before you use it."
)
_FEW_EVENTS = (
    f"The outcome's figures would give away a count below {SMALL_COUNT}, so accuracy, calibration "
    "and effects are hidden too."
)


def site_count(model: SummaryModel) -> int:
    return model.findings.sites if model.findings else len(model.terms.sites)


def cohort(model: SummaryModel) -> str:
    """Such as "about 11,066 people at 3 sites"."""
    sites = counted(site_count(model), "site")
    if model.findings is None:
        return f"the people at up to {sites}"
    people = model.findings.people
    if people.hidden:
        return f"fewer than {SMALL_COUNT} people at {sites}"
    if not people.value > people.margin:
        return f"people at {sites}, too few to count through the noise"
    return f"{'about ' * (people.margin > 0)}{number(people.value, 10)} people at {sites}"


def target(model: SummaryModel) -> str:
    outcome = model.outcome
    if outcome.levels:
        return f"the probability that {quoted(outcome.name)} is {quoted(outcome.levels[1])}"
    return quoted(outcome.name)


def accuracy(model: SummaryModel) -> tuple[Estimate, ...]:
    """With a handful of events, a Brier score is all but their count over the people's."""
    found = model.findings
    return found.accuracy if found and not found.outcome.mean.hidden else ()


def estimate_figures(estimate: Estimate) -> tuple[str, str]:
    """The value, and its interval."""
    scale = 0.1 if estimate.high - estimate.low > 0.05 else 0.01
    if estimate.name == "Brier score":  # a rare outcome's is tiny
        scale = min(estimate.high / 2, 0.01)
    value, low, high = (number(x, scale) for x in (estimate.value, estimate.low, estimate.high))
    return value, f"{low} to {high}"


def estimate_text(estimate: Estimate) -> str:
    value, interval = estimate_figures(estimate)
    return f"{estimate.name} {value}, 95% interval {interval}"


def headline(model: SummaryModel, ranked: Sequence[Effect]) -> str:
    """The result in a sentence, and the columns behind it in another."""
    schema, start = model, f"Among {cohort(model)}"
    name = quoted(schema.outcome.name)
    if not len(model.coefficients):
        rival = "noise" if model.terms.budget else "chance"
        return (
            f"{start}, the study could not tell any column's association with {name} from {rival}. "
            "That does not show that there is none."
        )
    start += f", a model of {counted(len(schema.predictors), 'column')}"
    if _diverged(model, ranked):
        return (
            f"{start} predicts values far outside the range of {name}. Do not use it: a larger "
            "gamma, or the default method, would help."
        )
    scores = {estimate.name: estimate for estimate in accuracy(model)}
    score = scores.get("R²") or scores.get("AUC")
    if score is None:
        text = f"{start} was fitted to predict {target(model)}, with no figure for its accuracy."
    elif not score.low > (0.5 if schema.outcome.levels else 0):
        text = f"{start} did not clearly predict {name} better than chance"
    elif schema.outcome.levels:
        text = (
            f"{start} ranked a person with {name} = {quoted(schema.outcome.levels[1])} above a "
            f"person without it {percent(score.value, 10)} of the time"
        )
    else:
        text = f"{start} explained {percent(score.value, 10)} of the variation in {name}"
    if score:
        text += f" ({estimate_text(score)})."
    leading = [quoted(e.column.name) for e in ranked[:3] if e.importance > ranked[0].importance / 5]
    if leading and len(schema.predictors) > 1:
        text += f" Its predictions depend most on {listed(leading, 3)}."
    return text


def facts(model: SummaryModel) -> dict[str, str]:
    outcome, found = model.outcome, model.findings
    values = " or ".join(map(quoted, outcome.levels))
    values = values or f"{declared(outcome.low)} to {declared(outcome.high)}"
    return {
        "Outcome": f"{short(outcome.name)} ({values})",
        "Columns": listed([short(column.name) for column in model.predictors], MOST_NAMES),
        "People": _people(found) if found else "not reported by the exact method",
        "Public rows": f"{public_rows(model):,}, without the outcome"
        if public_rows(model)
        else "none: synthetic public rows stood in",
        "Model": _model(model),
    }


def public_rows(model: SummaryModel) -> int:
    return int(model.findings.people.public) if model.findings else len(model.features.centres)


def kernel_name(model: SummaryModel) -> str:
    kernel = model.features.kernel
    return kernel.name.capitalize() if kernel.bounded else kernel.name


def notes(model: SummaryModel) -> list[str]:
    if (found := model.findings) is None:
        return [_EXACT]
    return [*found.notes, *[_FEW_EVENTS] * (found.outcome.mean.hidden and not found.plain)]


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


def _people(found: Findings) -> str:
    people = found.people
    if people.hidden or math.isnan(people.value):
        return f"fewer than {SMALL_COUNT}"
    noise = f" {margin(people.margin, 10)} (the noise's 95% margin)" if people.margin else ""
    return number(people.value, 10) + noise


def _model(model: SummaryModel) -> str:
    kept, found = len(model.coefficients), model.findings
    if not kept:
        return "the same prediction for everyone"
    if found is None:
        return f"exact method, {kernel_name(model)} kernel, {counted(kept, 'feature')} kept"
    asked = counted(len(found.coefficients), "feature")
    return f"{kernel_name(model)} kernel, {kept:,} of {asked} kept"
