"""Which columns make up a point. The workers look, so that no file has to be read here."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fedss.arrays import Vector
from fedss.distributions.bags import MAX_COLUMNS
from fedss.distributions.tables import path_of, width
from fedss.distributions.workers import Task, Workers
from fedss.errors import InputError
from fedss.tables import identifiers, inference
from fedss.tables.columns import Labels
from fedss.tables.inference import Mapped
from fedss.tables.schema import Column
from fedss.tables.spelling import quoted


def point_columns(
    sources: Sequence[Mapped],
    bag: str,
    outcome: str,
    names: Sequence[str],
    workers: Workers,
) -> tuple[list[Column], list[str]]:
    """The named columns, or all that can be used; and notes on those left out."""
    look = Task(partial(_kinds, sources[0], bag, outcome, names), path_of(sources[0][0]))
    ((categorical, notes),) = workers.results([look])
    text = [name for name in categorical if categorical[name]]
    tasks = [Task(partial(inference.spellings, s, text), path_of(s[0])) for s in sources if text]
    levels = inference.joined_levels(workers.results(tasks))
    columns = []
    for name in categorical:
        if len(own := levels.get(name, ())) == 1 and not names:
            notes.append(inference.left_out(name, "it has one value"))
        else:
            columns.append(Column(name, own))
    if not columns:
        raise inference.no_predictor("The table", notes)
    if width(columns) > MAX_COLUMNS:
        raise InputError(
            f"A point would have {width(columns):,} coordinates, one for each number or level, and "
            f"the limit is {MAX_COLUMNS:,}. Name fewer columns with --columns."
        )
    return columns, notes


def _kinds(
    source: Mapped, bag: str, outcome: str, names: Sequence[str]
) -> tuple[dict[str, bool], list[str]]:
    """For each column to use, whether it is categorical, by the top of one table."""
    tables, rows = inference.opened([source], [bag, outcome, *names])
    if len(set(tables[0].find([bag, outcome]))) < 2:
        raise InputError(f"{quoted(bag)} is both the bag and the outcome. Give it one role.")
    found, notes = inference.predictors(tables, names or None, [bag, outcome], rows)
    reasons: dict[str, str] = {}
    if not names:
        bags = inference.loaded(tables, [bag], rows)[bag].labels()
        reasons = {name: why for name in found if (why := _names_bags(found[name], bags))}
        reasons |= _too_gappy({name: found[name] for name in found if name not in reasons})
    kinds = {name: isinstance(found[name], Labels) for name in found if name not in reasons}
    return kinds, notes + [inference.left_out(name, why) for name, why in reasons.items()]


def _names_bags(values: Vector | Labels, bags: Labels) -> str | None:
    if isinstance(values, Labels):
        same = len(bags.levels) > 3 and np.array_equal(values.codes, bags.codes)
        return "it is another name for the bag" if same else None
    _, first, which = np.unique(bags.codes, return_index=True, return_inverse=True)
    each = values[first]
    numbering = np.array_equal(values, each[which], equal_nan=True) and identifiers.by_numbers(each)
    return "it numbers the bags" if numbering else None


def _too_gappy(columns: dict[str, Vector | Labels]) -> dict[str, str]:
    """A gap costs its whole row, so the emptiest columns go until half the rows are complete."""
    gaps = {n: v.codes < 0 if isinstance(v, Labels) else np.isnan(v) for n, v in columns.items()}
    lost, reasons = np.zeros(1, bool), {}
    for name in sorted(gaps, key=lambda name: gaps[name].sum()):
        if (lost | gaps[name]).mean() <= 0.5:
            lost = lost | gaps[name]
        elif gaps[name].mean() > 0.5:
            reasons[name] = "it is mostly empty"
        else:
            reasons[name] = "with its gaps too, most rows would be incomplete"
    return reasons
