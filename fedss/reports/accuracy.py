"""Accuracy and calibration, as a prediction's section and a validation's both show them."""

from collections.abc import Sequence

from fedss.analyses.answers import Answer, Row
from fedss.phrases import UNKNOWN, declared, number, percent, short
from fedss.reports.axes import as_percent, axis
from fedss.reports.blocks import Block, Drawing, Table

MOST_PLOTS = 13
EVERYONE = "Everyone"
MEASURES = {
    "r2": ("R²", "R² is the share of the variance explained: 0 is no better than the mean."),
    "auc": ("AUC", "AUC is how often a person with the outcome ranks above one without."),
    "brier": ("Brier score", "The Brier score is the probabilities' mean squared error."),
    "observed_over_expected": (
        "Observed / expected",
        "Where observed / expected is above 1, the predictions are too low.",
    ),
    "slope": ("Calibration slope", "With a slope below 1, the predictions are too extreme."),
}


def headline_row(answer: Answer) -> Row | None:
    """Everyone's R² or AUC, if it is known."""
    rows = [row for row in answer.rows if row["group"] is None and row["estimate"] is not None]
    return next((row for row in rows if row["measure"] in ("r2", "auc")), None)


def figure_text(row: Row) -> str:
    estimate, interval = _figures(row)
    return f"{MEASURES[row['measure']][0]} {estimate}, 95% interval {interval}"


def accuracy_table(answer: Answer, legend: str) -> list[Block]:
    if not answer.rows:
        return []
    grouped, lines = any(row["group"] is not None for row in answer.rows), list[list[str]]()
    for group in dict.fromkeys(row["group"] for row in answer.rows):
        lines += [[_label(group)]] * grouped
        lines += [
            [" " * grouped + MEASURES[row["measure"]][0], *_figures(row)]
            for row in answer.rows
            if row["group"] == group
        ]
    known = [row for row in answer.rows if row["estimate"] is not None]
    meanings = dict.fromkeys(MEASURES[row["measure"]][1] for row in known)
    reasons = dict.fromkeys(f"{UNKNOWN} {row['note']}" for row in answer.rows if row["note"])
    text = " ".join([*meanings, legend, *filter(None, [tail_sentence(answer)]), *reasons])
    return [Table("Accuracy.", ["Measure", "Estimate", "95% interval"], lines, text)]


def tail_sentence(answer: Answer) -> str:
    if not (cap := max((row.get("capped_at") or 0 for row in answer.rows), default=0)):
        return ""
    return (
        f"Errors were capped at {number(cap, cap)}. The part beyond was extrapolated from their "
        "tail, so a few far larger ones would lower R²."
    )


def calibration_blocks(answer: Answer, *, binary: bool) -> list[Block]:
    """Everyone's bins in a table, and each group's in a plot."""
    bins = answer.details.get("calibration", [])
    if not bins:
        return []
    centres = [x for row in bins for x in (row["predicted"], row["observed"]) if x is not None]
    spread = max(centres) - min(centres)

    def text(value: float | None) -> str:
        return (
            UNKNOWN if value is None else percent(value) if binary else number(value, spread / 10)
        )

    lines = [
        [
            str(at),
            percent(row["share"], 10),
            text(row["predicted"]),
            text(row["observed"]),
            f"{text(row['low'])} to {text(row['high'])}",
        ]
        for at, row in enumerate((row for row in bins if row["group"] is None), 1)
    ]
    caption = (
        "Calibration: people in bins from the lowest predictions to the highest, with their means."
    )
    legend = "The observed means are of capped errors, and so understate a long tail." * bool(
        tail_sentence(answer)
    )
    header = ["Bin", "People", "Predicted", "Observed", "95% interval"]
    tables: list[Block] = [Table(caption, header, lines, legend)] if lines else []
    drawn = [row for row in bins if row["predicted"] is not None]
    return tables + ([_plots(drawn, spread, binary)] if drawn else [])


def _plots(bins: Sequence[Row], spread: float, binary: bool) -> Drawing:
    # One very wide interval may run off the chart, so that it does not squash the rest.
    ends = [max(row["low"], row["observed"] - spread / 2) for row in bins]
    ends += [min(row["high"], row["observed"] + spread / 2) for row in bins]
    scale = axis([*ends, *(row["predicted"] for row in bins)], as_percent if binary else declared)
    groups = []
    for group in list(dict.fromkeys(row["group"] for row in bins))[:MOST_PLOTS]:
        own = [row for row in bins if row["group"] == group]
        held = sum(row["low"] <= row["predicted"] <= row["high"] for row in own)
        words = f"Observed against predicted: they agree in {held} of {len(own)} bins"
        groups.append((_label(group), words, own))
    caption = (
        "Calibration, with 95% intervals. Each dot is a bin, and should lie on the dashed line."
    )
    return Drawing("calibration.html", {"scale": scale, "groups": groups}, caption)


def _label(group: str | None) -> str:
    return EVERYONE if group is None else short(group)


def _figures(row: Row) -> tuple[str, str]:
    """The estimate, and its interval."""
    if row["estimate"] is None:
        return UNKNOWN, ""
    scale = 0.1 if row["high"] - row["low"] > 0.05 else 0.01
    if row["measure"] == "brier":  # a rare outcome's is tiny
        scale = min(row["high"] / 2, 0.01)
    estimate, low, high = (number(row[key], scale) for key in ("estimate", "low", "high"))
    return estimate, f"{low} to {high}"
