"""The section of a validation."""

from fedss.analyses.answers import Answer, Results
from fedss.phrases import number, quoted, short
from fedss.reports import accuracy
from fedss.reports.blocks import Block, Facts, Methods, Result
from fedss.reports.figures import Interval, forest
from fedss.reports.people import people_facts, people_text


def blocks(answer: Answer, results: Results) -> list[Block]:
    noisy, binary = results.terms.budget is not None, answer.details["event"] is not None
    errors = "sampling error" + " and the noise" * noisy
    return [
        Result(_headline(answer, noisy)),
        Facts(people_facts(answer, noisy=noisy)),
        *accuracy.accuracy_table(answer, f"Intervals allow for {errors}."),
        *_by_group(answer, "auc" if binary else "r2"),
        *accuracy.calibration_blocks(answer, binary=binary),
        Methods(
            _methods(
                answer, binary, errors + ", clustered by person" * bool(results.terms.schema.person)
            )
        ),
    ]


def _target(answer: Answer) -> str:
    outcome, event = quoted(answer.details["outcome"]), answer.details["event"]
    return outcome if event is None else f"{outcome} = {quoted(event)}"


def _headline(answer: Answer, noisy: bool) -> str:
    start = f"Among {people_text(answer, noisy=noisy)}, {answer.details['candidate']}"
    if (row := accuracy.headline_row(answer)) is None:
        return f"{start} could not be judged as a prediction of {_target(answer)}."
    chance = 0.5 if row["measure"] == "auc" else 0
    rival = "chance" if chance else "the mean"
    verdict = (
        "better"
        if row["low"] > chance
        else "worse"
        if row["high"] < chance
        else "not clearly better"
    )
    text = (
        f"{start} predicted {_target(answer)} {verdict} than {rival} ({accuracy.figure_text(row)})."
    )
    for one in answer.rows:
        level = one["group"] is None and one["measure"] == "observed_over_expected"
        if level and one["estimate"] is not None and not one["low"] <= 1 <= one["high"]:
            side = "low" if one["low"] > 1 else "high"
            ratio = number(one["estimate"], 0.1)
            text += f" Its predictions were too {side}: observed over expected was {ratio}."
    return text


def _by_group(answer: Answer, measure: str) -> list[Block]:
    rows, name = (
        [row for row in answer.rows if row["measure"] == measure],
        accuracy.MEASURES[measure][0],
    )
    if len(rows) < 2:
        return []
    lines = [
        Interval(
            accuracy.EVERYONE if row["group"] is None else short(row["group"]),
            *(row["estimate"], row["low"], row["high"]),
            "not given" if row["estimate"] is None else number(row["estimate"], 0.1),
        )
        for row in rows
    ]
    caption = f"{name} by {quoted(answer.question.by)}, with 95% intervals."
    return [forest(caption, name, lines, null=0.5 if measure == "auc" else 0)]


def _methods(answer: Answer, binary: bool, errors: str) -> str:
    how = (
        "AUC, the Brier score and the slope of a logistic regression on the prediction's logit "
        "were computed from counts of people in narrow cells of prediction."
        if binary
        else "R² was one less the mean squared error over the outcome's variance, and the slope "
        "was that of least squares."
    )
    sentences = [
        f"We used fedss to validate {answer.details['candidate']} as a prediction of "
        f"{_target(answer)}, with no refitting. Rows with no outcome or prediction were left out.",
        how,
        accuracy.tail_sentence(answer),
        f"The 95% intervals allow for {errors}.",
    ]
    return " ".join(filter(None, sentences))
