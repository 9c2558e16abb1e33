"""The statistics that a table's figures are made from. `State` lists their names."""

import math

import numpy as np

from fedss.analyses.seam import Request, scaled
from fedss.analyses.table.allocation import BESIDE_JOINT, HIGHER, SQUARED, SQUARES, UNWEIGHTED
from fedss.analyses.table.design import SLACK, Design
from fedss.analyses.table.joint import Joint
from fedss.analyses.table.layout import Layout
from fedss.analyses.table.variables import Variable
from fedss.formulas.building import ONE, Expression, stack
from fedss.queries.statistics import Cells, Products


def size_requests(layout: Layout, design: Design, share: float) -> list[Request]:
    """A cell for each group, and a last one for the rows that have none."""
    groups = layout.groups
    cell = layout.group.fill(groups) + 0 / layout.condition
    requests = [
        Request(f"{name} sizes", Cells(cell, groups + 1, value=value), bound, share * part)
        for name, value, bound, part in _weightings(layout, design)
    ]
    if design.clustered and not layout.subject.noisy:
        requests.append(_people("sizes", [cell.equals(np.arange(groups + 1.0))]))
    return requests


def tally_requests(layout: Layout, design: Design, one: Variable, share: float) -> list[Request]:
    fine = one.cell(layout), one.cells
    coarse = fine if one.levels else (one.presence(layout), 2)
    requests = []
    for name, value, bound, part in _weightings(layout, design):
        if name == "counts":
            cells = layout.by_group(*coarse, value)
        else:
            cells = layout.by_group(*fine, value, one.matrix)
        part *= BESIDE_JOINT if one.joint and name == "weights" else 1
        requests.append(Request(f"{name} {one.place}", cells, bound, share * part))
    if design.clustered and not layout.subject.noisy:
        (cell, count), groups = coarse, layout.groups
        within = layout.index(cell, count).equals(np.arange(1.0 * groups * count))
        requests.append(_people(str(one.place), [within, cell.equals(np.arange(1.0 * count))]))
    return requests


def joint_requests(joint: Joint, design: Design, bound: float, share: float) -> list[Request]:
    layout, weight = joint.layout, joint.layout.subject.weight
    requests = [Request("sums", joint.sums(weight), bound * SLACK, 1)]
    if joint.numbers:
        shorter = min(bound, joint.longest_numbers * design.weight) * SLACK
        unequal, cost = layout.weighted or design.clustered, (shorter / bound) ** 2
        powers = (1, 2, 3, 4) if unequal else (3, 4)
        higher = joint.sums(_squared(layout, design), *powers)
        longer = shorter * design.weight * math.sqrt(len(powers))
        requests += [
            Request("squared", joint.sums(weight, 2), shorter, cost * SQUARED),
            Request("higher", higher, longer, cost * HIGHER * len(powers) / 2),
        ]
    return scaled(requests, share / spent(requests))


def spent(requests: list[Request]) -> float:
    return math.fsum(request.share for request in requests)


def _weightings(layout: Layout, design: Design) -> list[tuple[str, Expression, float, float]]:
    """Each way to count a row: its name, value, bound, and part of a tally's share."""
    found = [("counts", ONE, design.rows * SLACK, UNWEIGHTED)] * layout.weighted
    if layout.weighted or design.clustered:
        found.append(("squares", _squared(layout, design), design.weight**2 * SLACK, SQUARES))
    rest = 1 - sum(part for *_, part in found)
    return [("weights", layout.subject.weight, design.weight * SLACK, rest), *found]


def _squared(layout: Layout, design: Design) -> Expression:
    weight = layout.subject.weight
    return weight * (layout.weight.person_sum() if design.clustered else weight)


def _people(name: str, cells: list[Expression]) -> Request:
    """Without noise: the people in each cell, so that one person's many rows stay a small count."""
    inside = stack(cells)
    rows = (1 + 0 * inside.take([0])).person_sum()
    once = Products((1 + 0 * inside.take([0])) / rows, inside.person_sum() > 0)
    return Request(f"people {name}", once, 2 * math.sqrt(inside.width), 1e-6)
