"""A query as 0.1.0 wrote it, in today's form.

A converted query is an ordinary one, as the aggregator could have sent it. So nothing here can
weaken the guarantee.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fedss.arrays import Matrix, unpack, unpack_vector
from fedss.errors import InputError
from fedss.formulas import building
from fedss.formulas.building import ONE, Expression, apply, constant, logistic, stack
from fedss.messages import parse_strictly
from fedss.queries.query import Part, Query
from fedss.queries.statistics import Cells, Products, Statistic
from fedss.queries.writing import query_message
from fedss.tables.schema import Column
from fedss.v1 import format1_pb2, query_pb2

MAX_PARTS, MAX_COPIES = 64, 1024


def is_format1(content: bytes) -> bool:
    """Today's queries have no field 3."""
    try:
        return bool(parse_strictly(format1_pb2.Format1Query, content).parts)
    except InputError:
        return False


def upgrade_query(content: bytes, columns: Sequence[Column]) -> query_pb2.Query:
    """It gives the same numbers in the same order. Each copy of a statistic becomes a part."""
    old = parse_strictly(format1_pb2.Format1Query, content)
    if len(old.parts) > MAX_PARTS:
        raise InputError(f"it has {len(old.parts)} parts")
    parts = (
        Part(statistic, part.bound, part.noise_multiplier)
        for part in old.parts
        for statistic in _statistics(part, columns)
    )
    message = query_message(Query(tuple(parts)), old.round)
    message.features_hash = old.features_hash
    return message


def _statistics(part: format1_pb2.Format1Part, columns: Sequence[Column]) -> Iterator[Statistic]:
    count, kind = len(columns) - 1, part.WhichOneof("statistic")
    outcome = building.columns(count)
    outcome = outcome if columns[-1].levels else outcome.clip(columns[-1].low, columns[-1].high)
    counted = 1 + 0 * outcome  # rows without an outcome had no place in a snapshot
    if kind == "count":
        yield Products(counted)
    elif kind == "tallies":
        yield Products(counted, _tallies(columns, range(count)))
    elif kind == "numbers":
        asked = part.numbers
        centre, weight = (unpack_vector(m, "a vector", count) for m in (asked.centre, asked.weight))
        yield Products(counted, _numbers(range(count), centre, weight, asked.squared))
    elif kind == "moment" and len(part.moment.powers) == 2 and sum(part.moment.powers) <= 2:
        one = part.moment
        for prediction in _predictions(one.model):
            yield _moment(outcome, prediction, one.powers, one.centre, one.edges)
    elif kind == "residuals":
        models = part.residuals.models
        phi = building.features(models.coefficients.columns)
        for prediction in _predictions(models):
            scalar = _residual(outcome, prediction, models.link, phi, part.residuals.reach)
            yield Products(scalar, phi)
    else:
        raise InputError("it asks for a statistic that this version of fedss does not have")


def _predictions(models: format1_pb2.Models) -> Iterator[Expression]:
    coefficients = unpack(models.coefficients, "the coefficients")
    intercepts = unpack_vector(models.intercepts, "the intercepts", len(coefficients))
    if len(intercepts) > MAX_COPIES or models.link not in ("identity", "logistic", "log"):
        raise InputError("it has too many models, or an unknown link")
    for at in range(len(intercepts)):
        yield _predicted(models.link, intercepts[at : at + 1], coefficients[at : at + 1])


def _tallies(columns: Sequence[Column], places: Sequence[int]) -> Expression:
    marks = []
    for at in places:
        value, levels = building.columns(at), np.arange(len(columns[at].levels), dtype=float)
        marks += [value.equals(levels).fill(0)] if len(levels) else []
        marks.append(apply("missing", value))
    return stack(marks)


def _numbers(places: Sequence[int], centre: Matrix, weight: Matrix, squared: bool) -> Expression:
    z = (building.columns(*places) - centre) * weight
    return (z * z - 1.0 * (weight != 0) if squared else z).fill(0)


def _predicted(link: str, intercepts: Matrix, coefficients: Matrix) -> Expression:
    score = constant(intercepts)
    if coefficients.size:
        score += building.features(coefficients.shape[1]) @ coefficients.T
    return (
        score
        if link == "identity"
        else logistic(score)
        if link == "logistic"
        else apply("exp", score)
    )


def _moment(
    outcome: Expression,
    prediction: Expression,
    powers: Sequence[int],
    centre: float,
    edges: Sequence[float],
) -> Statistic:
    value = (outcome - prediction) ** powers[0] * (prediction - centre) ** powers[1] + 0 * outcome
    return Cells(prediction.bin(edges), len(edges) + 1, value=value) if edges else Products(value)


def _residual(
    outcome: Expression, prediction: Expression, link: str, phi: Expression, reach: float
) -> Expression:
    root = apply("sqrt", prediction)
    largest = root if link == "log" else apply("max", prediction, 1 - prediction)
    weight = reach / apply("max", phi.length() * largest, reach) if reach else ONE
    return ((outcome - prediction) / root if link == "log" else outcome - prediction) * weight
