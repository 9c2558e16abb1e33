"""A methods paragraph to paste into a paper. Each sentence is said only where it is true."""

from fedss.summary import wording
from fedss.summary.findings import SMALL_COUNT
from fedss.summary.model import SummaryModel
from fedss.summary.phrases import counted, declared, quoted


def methods(model: SummaryModel, *, has_effects: bool) -> str:
    sentences = [*_design(model), *_fitting(model), *_privacy(model)]
    if names := [estimate.name for estimate in wording.accuracy(model)]:
        errors = "noise and sampling error" if model.terms.budget else "sampling error"
        sentences.append(
            f"Accuracy ({' and '.join(names)}) was estimated from sums over the same people, with "
            f"a correction for optimism; its 95% intervals allow for {errors}. The model was not "
            "validated externally."
        )
    if has_effects:
        sentences.append(
            f"Associations were described by partial dependence over {reference_kind(model)} rows, "
            "and have no causal interpretation."
        )
    return " ".join(sentences)


def reference_kind(model: SummaryModel) -> str:
    if model.findings is None:
        return "public"
    return "public and synthetic" if wording.public_rows(model) else "synthetic"


def _design(model: SummaryModel) -> list[str]:
    schema, found = model.terms.schema, model.findings
    rounds = counted(found.rounds if found else 1, "round")
    sentences = [
        f"We used fedss to model {wording.target(model)} from "
        f"{counted(len(schema.predictors), 'predictor')}, among {wording.cohort(model)}.",
        f"The analysis was simulated in one process, in {rounds}, and gave no privacy protection."
        if model.simulated
        else f"No row left its site: in {rounds}, each site sent sums over its people, masked so "
        "that the aggregator learnt only their total.",
    ]
    if schema.person:
        sentences.append(
            f"Rows with the same {quoted(schema.person)} were averaged, so that each person "
            "counted once."
        )
    if not schema.outcome.levels:
        low, high = declared(schema.outcome.low), declared(schema.outcome.high)
        sentences.append(f"The outcome was limited to the range {low} to {high}.")
    return sentences


def _fitting(model: SummaryModel) -> list[str]:
    found, kept = model.findings, len(model.coefficients)
    if found and not kept:
        return [
            "The totals supported no association, so the model makes the same prediction for "
            "everyone."
        ]
    public = wording.public_rows(model)
    rows = counted(public, "unlabelled public row") if public else "synthetic public rows"
    if found:
        rows += ", with synthetic rows," * bool(public) + " shaped to resemble the cohort"
    link = ", with a logistic link" * (model.link == "logistic")
    how = "by soft-thresholding one summary statistic (Wang 2021)"
    if found and found.rounds > 1:
        how = "from the summary statistic of Wang (2021), applied to the model's residuals"
    total = f" of {len(found.coefficients):,}" if found else ""
    return [
        f"The model is a sparse expansion in the eigenfunctions of a {wording.kernel_name(model)} "
        f"kernel{link}. These features were computed on {rows}.",
        f"Their coefficients were estimated {how}, and {kept:,}{total} "
        f"{'was' if kept == 1 else 'were'} kept.",
        f"A missing predictor was replaced by its median, or its levels' shares, in the "
        f"{reference_kind(model)} rows.",
    ]


def _privacy(model: SummaryModel) -> list[str]:
    if (terms := wording.privacy(model)) is None:
        hidden = f"Counts below {SMALL_COUNT}, and figures that would reveal them, were suppressed."
        return [
            "No noise was added, so the results are not differentially private.",
            *[hidden] * (model.findings is not None),
        ]
    if model.simulated:
        return [
            f"Gaussian noise was added as a real study would add it for ε = {terms.limit[0]} at "
            f"δ = {terms.delta}."
        ]
    return [
        "Each site bounded every person's contribution and added discrete Gaussian noise (OpenDP), "
        "accounted for by zero-concentrated differential privacy.",
        f"All results together are differentially private for adding or removing one person, with "
        f"ε = {terms.limit[0]} at δ = {terms.delta}; against an aggregator that swaps keys or "
        f"controls all other sites, ε = {terms.limit[1]}.",
    ]
