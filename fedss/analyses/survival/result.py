"""The answer to a survival question."""

import math
from dataclasses import dataclass
from statistics import median
from typing import Any

from fedss.analyses.answers import Z95, Answer, Row
from fedss.analyses.people import with_margins
from fedss.analyses.seam import Subject
from fedss.analyses.survival.estimates import Estimates
from fedss.analyses.survival.followup import FollowUp
from fedss.analyses.survival.rows import HIDDEN, TOO_FEW, Rows, is_small
from fedss.arrays import Vector
from fedss.formulas.conditions import parse_value
from fedss.phrases import declared, quoted
from fedss.tables.schema import Column


@dataclass(frozen=True)
class Tally:
    """People, unweighted, as they were measured."""

    analysed: float
    events: float
    missing: float
    noise: float  # on the missing; and with a load, on those with an event and those without
    effective: float = math.nan
    load: float = math.nan  # the bound on a person's weights or rows, where there is one


def answer(
    follow: FollowUp,
    subject: Subject,
    levels: tuple[str, ...],
    found: Estimates,
    effects: list[Vector],
    tally: Tally,
) -> Answer:
    question, grid = subject.question, found.grid
    by = subject.columns[subject.find(question.by, "--by")] if question.by else None
    decimals = 4 if subject.study.terms.schema.weights else 0
    maker = Rows(found, (None, *levels), follow.causes, decimals)
    own = dict(zip(found.curves, effects, strict=False))
    causes = range(len(follow.causes) + 1 if len(follow.causes) > 1 else 1)
    keys = [(place, cause) for place in range(len(found.tables)) for cause in causes]
    rows = [row for key in keys for row in maker.of_curve(key, own.get(key, effects[-1]))]
    rows += maker.counts()
    people = _people(tally, rows, subject)
    widenings = [
        curve.band(own[key]).widening[grid.at(found.horizon)]
        for key, curve in found.curves.items()
        if subject.noisy
        and bool(key[0]) == bool(by)
        and 0 < grid.at(found.horizon) < found.end(key[0])
    ]
    details = {
        "causes": follow.causes,
        "times": grid.asked or [tick for tick in grid.ticks if grid.at(tick) < found.end(0)],
        "ticks": grid.ticks,
        "cells": len(grid.edges),
        "censored_at": follow.limit,
        "load_capped_at": tally.load if subject.noisy else None,
        "widening": median(widenings or [math.nan]),
    }
    tests = [_test(by.name, found, effects[-1], len(causes) > 1)] if by else []
    return Answer(people, rows, tests, _notes(follow, subject, found), details)


def _people(tally: Tally, rows: list[Row], subject: Subject) -> dict[str, Any]:
    analysed = max(round(tally.analysed), 0)
    people: dict[str, float] = {
        "analysed": analysed,
        "missing": max(round(tally.missing), 0),
        "events": min(max(round(tally.events), 0), analysed),
    }
    sds = {"analysed": math.sqrt(2) * tally.noise, "events": tally.noise, "missing": tally.noise}
    if math.isnan(tally.load):  # the table counts people, and the two should agree
        counts = {(row["measure"], row["time"]): row for row in rows if row["group"] is None}
        for name, row in ("analysed", counts["at_risk", 0]), ("events", counts["events", None]):
            people[name], sds[name] = row["estimate"], (row["high"] - row["estimate"]) / Z95
    if not subject.noisy:
        hidden = [name for name, count in people.items() if is_small(count)]
        hidden += ["events"] * bool(is_small(tally.analysed - tally.events))
        people |= dict.fromkeys(hidden, math.nan)
    if subject.study.terms.schema.weights:
        people["effective"] = min(people["analysed"], round(tally.effective))
    whole = {name: count if math.isnan(count) else round(count) for name, count in people.items()}
    return with_margins(whole, **sds)


def _test(column: str, found: Estimates, effects: Vector, competing: bool) -> Row:
    result, note = found.test(effects), None
    if found.people is not None and is_small(found.people[:, 1].sum()):
        result, note = result | {"statistic": math.nan, "p": math.nan}, HIDDEN
    elif math.isnan(result["p"]):
        note = TOO_FEW
    return {
        "column": column,
        "test": "cause-specific " * competing + "log-rank",
        **result,
        "note": note,
    }


def _notes(follow: FollowUp, subject: Subject, found: Estimates) -> list[str]:
    notes = []
    if not found.curves:
        cure = " Give the question more of the budget, or fewer groups." * subject.noisy
        notes.append(f"Too few people were found to draw a curve.{cure}")
    if found.grid.at(follow.limit) < found.end(0) and _has_own_max(follow.column, subject):
        notes.append(
            f"{quoted(follow.column.name)} is declared to end at {declared(follow.limit)}. A time "
            "there or later counts as censored, so the curves give the value just before it. If "
            "events at that very time should count, declare a larger max."
        )
    return notes


def _has_own_max(column: Column, subject: Subject) -> bool:
    """Not one that merely follows from the ranges of a derived column's inputs."""
    variables = subject.study.terms.variables
    texts = [one.text for one in variables.derived if one.column.name == column.name]
    return all(parse_value(x, variables.scope, column.name).kind.high != column.high for x in texts)
