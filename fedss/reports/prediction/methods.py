"""A methods paragraph to paste into a paper. Each sentence is said only where it is true."""

from fedss.analyses.answers import Answer
from fedss.analyses.prediction.model import SummaryModel
from fedss.phrases import counted
from fedss.reports import accuracy
from fedss.reports.prediction import wording


def methods(answer: Answer, model: SummaryModel, *, has_effects: bool) -> str:
    outcome = model.outcome
    sentences = [
        f"We used fedss to model {wording.target(model)} from "
        f"{counted(len(model.predictors), 'predictor')}, among {wording.cohort(answer, model)}."
    ]
    if outcome.declared and not outcome.levels:
        sentences.append(f"The outcome was limited to the range {wording.ends(outcome)}.")
    sentences += _fitting(answer, model)
    if accuracy.headline_row(answer):
        errors = "noise and sampling error" if model.terms.budget else "sampling error"
        sentences.append(
            "Accuracy was estimated from sums over the same people, with a correction for "
            f"optimism; its 95% intervals allow for {errors}. There was no external validation."
        )
    sentences.append(accuracy.tail_sentence(answer))
    if has_effects:
        sentences.append(
            "Associations were described by partial dependence over "
            f"{reference_kind(answer, model)} rows, and have no causal interpretation."
        )
    return " ".join(filter(None, sentences))


def reference_kind(answer: Answer, model: SummaryModel) -> str:
    if model.findings is None:
        return "public"
    return "public and synthetic" if wording.public_rows(answer, model) else "synthetic"


def _fitting(answer: Answer, model: SummaryModel) -> list[str]:
    found, kept = model.findings, len(model.coefficients)
    if found and not kept:
        return ["The totals supported no association, so the model predicts the same for everyone."]
    public = wording.public_rows(answer, model)
    rows = counted(public, "unlabelled public row") if public else "synthetic public rows"
    if found:
        rows += ", shaped to resemble the cohort"
    link = f", with a {model.link} link" * (model.link != "identity")
    how = "by soft-thresholding one summary statistic (Wang 2021)"
    if found and answer.rounds > 1:
        how = "from the summary statistic of Wang (2021), applied to the model's residuals"
    total = f" of {len(found.coefficients):,}" if found else ""
    return [
        f"The model is a sparse expansion in the eigenfunctions of a {wording.kernel_name(model)} "
        f"kernel{link}. These features were computed on {rows}.",
        f"Their coefficients were estimated {how}, and {kept:,}{total} "
        f"{'was' if kept == 1 else 'were'} kept.",
        "A missing predictor was replaced by its median, or its levels' shares, in the "
        f"{reference_kind(answer, model)} rows.",
    ]
