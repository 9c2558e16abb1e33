"""From a fit to the rows, tests and details that are published."""

import math
from typing import Any

import numpy as np

from fedss.analyses.answers import SMALL_COUNT, Z95, Answer, Row
from fedss.analyses.distributions import two_sided_p, wald_test
from fedss.analyses.people import with_margins
from fedss.analyses.regression.engine import focus_of
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.likelihood import Extra
from fedss.arrays import Matrix, Vector
from fedss.phrases import counted

MAX_EXPONENT = 700
FIGURES = ("estimate", "low", "high", "se", "p", "ratio", "ratio_low", "ratio_high", "widening")


def answer_of(frame: Frame, fit: Fit) -> Answer:
    likelihood, formula, to_reported = frame.likelihood, frame.likelihood.formula, frame.to_reported
    names = [Extra(one.name, "mean") for one in formula.products] + list(likelihood.extras)
    given = np.array([math.nan if reason else 1 for reason in fit.reasons])
    estimates = given * (to_reported @ fit.theta)
    covariance = np.outer(given, given) * (to_reported @ fit.covariance @ to_reported.T)
    pooled = (to_reported @ fit.sampling @ to_reported.T).diagonal()
    shown = [at for at, name in enumerate(names) if name.part]
    rows: list[Row] = [
        {"term": names[at].term, "part": names[at].part}
        | figures(estimates[at], covariance[at, at], pooled[at], _has_ratio(frame, names[at]))
        | {"note": fit.reasons[at] or None}
        for at in shown
    ]
    tests = [
        _joint_test(formula.term_name(term), estimates[own], covariance[np.ix_(own, own)])
        for term, own in formula.terms.items()
        if term
    ]
    widenings = [row["widening"] for row in rows if row["widening"] > 0]
    details: dict[str, Any] = {
        "family": likelihood.family,
        "title": likelihood.title,
        "ratio": likelihood.ratio or None,
        "outcome": formula.outcome,
        "event": likelihood.event_name or None,
        "focus": [names[at].term for at in focus_of(frame.subject, likelihood)],
        "covariance": covariance[np.ix_(shown, shown)],
        "knots": dict(frame.knots),
        "widening": float(np.median(widenings)) if widenings else None,
    }
    lost = sum(bool(row["note"]) for row in rows)
    notes = [f"{counted(lost, 'term')} of {len(rows)} could not be estimated."] * bool(lost)
    return Answer(_people(frame), rows, tests, notes, details)


def figures(estimate: float, variance: float, pooled: float, ratio: bool) -> Row:
    """`pooled` is the variance that it would have with no noise."""
    if not (math.isfinite(estimate) and variance >= 0):
        return dict.fromkeys(FIGURES, math.nan)
    se = math.sqrt(variance)
    ends = estimate, estimate - Z95 * se, estimate + Z95 * se
    p = two_sided_p(estimate / se) if se else math.nan
    ratios = [math.exp(x) if ratio and abs(x) < MAX_EXPONENT else math.nan for x in ends]
    widening = max(se / math.sqrt(pooled), 1) if pooled > 0 else math.nan
    return dict(zip(FIGURES, map(float, (*ends, se, p, *ratios, widening)), strict=True))


def _has_ratio(frame: Frame, name: Extra) -> bool:
    return bool(frame.likelihood.ratio) and name.part != "threshold"


def _joint_test(name: str, estimates: Vector, covariance: Matrix) -> Row:
    """Of those of the term's coefficients that have an estimate."""
    known = np.isfinite(estimates)
    found = wald_test(estimates[known], covariance[np.ix_(known, known)])
    note = None if known.all() else "It leaves out the coefficients that have no estimate."
    return {"term": name, "test": "Wald", **found, "note": note}


def _people(frame: Frame) -> dict[str, Any]:
    census = frame.census
    analysed = max(round(census.analysed), 0)
    people = {"analysed": analysed, "missing": max(round(census.missing), 0)}
    if frame.likelihood.event:
        people["events"] = min(max(round(census.events), 0), analysed)
    if frame.subject.study.terms.schema.weights:
        share = frame.weights.mean() ** 2 / (frame.weights**2).mean()
        people["effective"] = round(census.effective or analysed * share)
    if noise := census.noise:  # those analysed are two counts: with the event, and without
        return with_margins(people, analysed=math.sqrt(2) * noise, events=noise, missing=noise)
    small = {name for name, count in people.items() if 0 < count < SMALL_COUNT}
    if 0 < analysed - people.get("events", 0) < SMALL_COUNT:
        small.add("events")
    return {name: None if {name, "analysed"} & small else count for name, count in people.items()}
