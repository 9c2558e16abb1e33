"""A methods paragraph to paste into a paper. Each sentence is said only where it is true."""

from fedss.analyses.prediction.model import SummaryModel
from fedss.phrases import counted, declared, quoted
from fedss.reports.prediction import wording


def methods(model: SummaryModel, *, has_effects: bool) -> str:
    sentences = [*_design(model), *_fitting(model)]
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
    schema = model
    sentences = [
        f"We used fedss to model {wording.target(model)} from "
        f"{counted(len(schema.predictors), 'predictor')}, among {wording.cohort(model)}.",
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
