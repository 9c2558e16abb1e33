"""`fedss counts design`: from a prior or a pilot to the best scheme, beside its rivals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedss.counts import questionnaire
from fedss.counts.families import FAMILIES
from fedss.counts.groups import check_groups, labels
from fedss.counts.pilots import pilot_in
from fedss.counts.priors import Prior, point_prior, uniform_prior
from fedss.errors import InputError
from fedss.models import AnyModel, model_of
from fedss.options import one_of
from fedss.results import Row, Tabular
from fedss.text import aligned

Span = float | tuple[float, float]


@dataclass(frozen=True, repr=False)
class Design(Tabular):
    groups: tuple[int, ...]  # each group's lowest count
    text: str  # for people
    summary: dict[str, Any]  # for --json

    @property
    def rows(self) -> list[Row]:
        schemes = {"best": self.summary, "given": self.summary.get("compare")}
        return [
            {
                "scheme": name,
                "answers": ", ".join(own["labels"]),
                "value": own["value"],
                "efficiency": own["efficiency"],
            }
            for name, own in schemes.items()
            if own
        ]

    @property
    def notes(self) -> list[str]:
        return list(self.summary["notes"])


def design(
    answers: int,
    *,
    mu: Span | None = None,
    p_zero: Span | None = None,
    prior: Any = None,
    pilot: AnyModel | None = None,
    question: str | None = None,
    criterion: str = "D",
    zero_alone: bool = False,
    compare: Sequence[int] | None = None,
) -> Design:
    """Find the best grouping into `answers` groups. Give one of `mu`, `prior` and `pilot`.

    answers: how many answers to offer.
    mu: (low, high), a uniform prior on the mean; or one number.
    p_zero: with `mu`, the same for P(structural zero). The design is then for "zip".
    prior: a table of points, with the columns mu and, if wanted, p_zero and weight.
    pilot: a result of `fit`, or a study's model, or its file. Its fitted rows are the prior.
    question: the name of the answer that is the pilot, where several of a study's can be.
    criterion: minimise the sum of the variances ("A"), their determinant ("D") or the most ("E").
    zero_alone: keep "0" as an answer of its own.
    compare: a scheme to set beside the best, by its lowest counts. By default, the pilot's.

    >>> design(4, mu=(1, 10), zero_alone=True).groups
    (0, 1, 3, 7)
    """
    one_of(criterion, "criterion", questionnaire.CRITERIA)
    given = None if compare is None else check_groups(compare, "--compare")
    if given and given[0]:
        raise InputError("--compare must start at 0: a design is for everyone who is asked.")
    if sum(each is not None for each in (mu, prior, pilot)) != 1:
        raise InputError("Give exactly one of --mu LOW:HIGH, --prior FILE and --pilot MODEL.")
    if question is not None and pilot is None:
        raise InputError("--question goes with --pilot.")
    notes: list[str] = []
    if mu is not None:
        belief = uniform_prior(_ends(mu), None if p_zero is None else _ends(p_zero))
    elif p_zero is not None:
        raise InputError("--p-zero goes with --mu. A prior's file or a pilot brings its own.")
    elif pilot is None:
        belief = _read_prior(prior)
    else:
        result = pilot_in(model_of(pilot), question)
        belief, given = (
            result.prior,
            given or (result.groups and tuple(sorted({0, *result.groups}))),
        )
        if result.lowest:
            notes.append("The pilot was truncated, so the share of lower counts is extrapolated.")
        if result.fits_poorly:
            notes.append("The pilot's family fits its answers poorly, so this design may mislead.")
    best = questionnaire.best_scheme(belief, answers, criterion, zero_alone)
    summary = _summary(belief, criterion, best, given) | {"notes": notes}
    return Design(best, _text(summary), summary)


def _ends(span: Span) -> tuple[float, float]:
    ends = np.ravel(span)
    if len(ends) not in (1, 2) or ends.dtype.kind not in "iuf":
        raise InputError("A prior's range is one number, or a pair (low, high).")
    return float(ends[0]), float(ends[-1])


def _read_prior(source: Any) -> Prior:
    from fedss.tables.columns import column_names, read_columns
    from fedss.tables.spelling import name_key

    known = {name_key(name): name for name in ("mu", "p_zero", "weight")}
    header = [name for name in column_names(source, ["mu"]) if name]
    # A misspelt p_zero must not pass for a Poisson prior.
    for stranger in [name for name in header if name_key(name) not in known][:1]:
        raise InputError(
            f'The prior has a column "{stranger}". Its columns are mu and, if wanted, p_zero and '
            "weight. Rename or remove it."
        )
    names = [known[name_key(name)] for name in header]
    table: Any = read_columns([source], names, numbers=names)
    weights = table.get("weight", np.ones_like(table["mu"]))
    return point_prior(table["mu"], weights, table.get("p_zero"))


def _summary(
    prior: Prior, criterion: str, best: tuple[int, ...], given: tuple[int, ...] | None
) -> dict[str, Any]:
    def value(groups: Sequence[int] | None) -> float:
        if groups is not None and len(groups) < (3 if prior.family == "zip" else 2):
            return 0.0  # J is singular, and rounding would hide that
        information = questionnaire.scheme_information(prior, groups)
        return float(questionnaire.criterion_value(information, criterion))

    def scheme(groups: Sequence[int]) -> dict[str, Any]:
        found = value(groups)
        share = questionnaire.efficiency(found, exact, prior, criterion)
        return {
            "groups": list(groups),
            "labels": labels(groups),
            "value": found,
            "efficiency": share,
        }

    exact = value(None)
    summary = {"family": prior.family, "criterion": criterion, **scheme(best), "exact_value": exact}
    summary["exhaustive"] = bool(
        np.diff(questionnaire.candidate_cuts(prior, len(best))[:-1]).max() == 1
    )
    if given:
        rival = scheme(given)
        ratio = questionnaire.efficiency(rival["value"], summary["value"], prior, criterion)
        summary["compare"] = rival | {"efficiency_against_best": ratio}
    return summary


def _text(summary: dict[str, Any]) -> str:
    def row(name: str, scheme: dict[str, Any]) -> list[str]:
        answers = ", ".join(scheme["labels"])
        return [f"{name}: {answers}", f"{scheme['value']:.7g}", f"{scheme['efficiency']:.1%}"]

    rows = [["", "Criterion", "Efficiency"], row("Best", summary)]
    notes = ["Efficiency: 80% means that 100 such answers tell as much as 80 exact counts."]
    if rival := summary.get("compare"):
        rows.append(row("Given", rival))
        notes.append(
            f"The given scheme is {rival['efficiency_against_best']:.1%} as efficient as the best."
        )
    if summary["family"] == "negbin":
        notes.append("The design is for the mean, with alpha taken as known from the pilot.")
    if not summary["exhaustive"]:
        notes.append("Counts run high, so above 300 the groups' bounds were tried on a fine grid.")
    rows.append(["Exact counts", f"{summary['exact_value']:.7g}", "100.0%"])
    title = (
        f"{summary['criterion']}-optimal grouping into {len(summary['groups'])} answers "
        f"({FAMILIES[summary['family']]}): --groups {','.join(map(str, summary['groups']))}"
    )
    return "\n".join([title, "", *aligned(rows), "", *notes, *summary["notes"]])
