"""A formula and tables in, a fitted model out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedss.arrays import Vector
from fedss.counts import families, report
from fedss.counts.groups import Answers, check_groups, shown_groups
from fedss.counts.likelihood import TILE
from fedss.counts.model import Coefficient, Equation, Result, to_message
from fedss.counts.places import BadValue, located
from fedss.counts.priors import pilot_points
from fedss.counts.regression import Estimates, check_family, covariance_kind, estimate
from fedss.counts.sample import Sample, Specification, read_sample, specify
from fedss.errors import InputError
from fedss.formulas.terms import Product, expand, numeric_factor
from fedss.models import Fitted, new_model
from fedss.tables.filemap import FileMap
from fedss.threads import threaded
from fedss.v1.counts_pb2 import CountsOptions

MAX_CELLS = 500_000_000


def fit_tables(
    given: CountsOptions, sources: Sequence[Any], file_map: FileMap | None = None
) -> Fitted:
    options = _checked(given)
    if not sources:
        raise InputError("There is no table to fit. Give the rows with --data FILE.")
    spec = specify(options, sources, file_map)
    try:
        sample = read_sample(spec, sources, options, file_map)
        equation, found = _equation(options, spec, sample)
    except BadValue as error:
        raise located(error, sources, spec.answer, file_map) from None
    answers, sampling = found.answers, sample.sampling
    groups, weights = shown_groups(answers, sampling.frequencies), sampling.row_weights
    eta, second = equation.predictors(sample.cells)
    observed, expected = _shares(options.family, answers, weights, groups, eta, second)
    result = Result(
        options,
        equation,
        groups,
        answers.waves or groups != answers.groups,
        tuple(observed.tolist()),
        tuple(expected.tolist()),
        sampling.people(sample.cells.rows),
        found.log_likelihood,
        found.null_log_likelihood,
        (*sample.notes, *_truncation_notes(answers, options)),
        pilot_points(eta, second if options.family == "zip" else None, weights),
        covariance_kind(answers, sampling),
        sampling.cluster_count,
    )
    return Fitted(report.text(result), report.summary(result), new_model(counts=to_message(result)))


def _truncation_notes(answers: Answers, options: CountsOptions) -> list[str]:
    if not answers.floor.any():
        return []
    where = "Some waves have" if np.ptp(answers.floor) else "There is"
    note = (
        f"{where} no answer below {answers.floor.max():.0f}, so the likelihood is truncated, as "
        "when only users are asked. The estimates are of the mean before truncation."
    )
    told = options.HasField("lowest") or (options.groups and options.groups[0])
    return [note if told else f"{note} If 0 could have been answered, give --lowest 0."]


def _checked(given: CountsOptions) -> CountsOptions:
    options = CountsOptions(family="poisson")
    options.MergeFrom(given)
    check_family(options.family)
    if options.zero and options.family != "zip":
        raise InputError("Only the zip family has a zero part. Add --family zip, or drop --zero.")
    if options.groups:
        check_groups(options.groups)
    if options.groups and options.wave:
        raise InputError("With --wave, each wave's groups are read from it. Leave out --groups.")
    if options.weights and options.sampling_weights:
        raise InputError("Give --weights or --sampling-weights, not both.")
    options.weights = options.weights or options.sampling_weights
    return options


def _equation(
    options: CountsOptions, spec: Specification, sample: Sample
) -> tuple[Equation, Estimates]:
    family, cells = options.family, sample.cells
    count, zero = expand(spec.count, cells.columns), expand(spec.zero, cells.columns)
    if cells.rows * (widest := max(len(count), len(zero))) > MAX_CELLS:
        raise InputError(
            f"{cells.rows:,} rows by {widest} coefficients is over the limit of {MAX_CELLS:,} "
            "values. Use fewer terms or rows."
        )
    offsets = tuple(numeric_factor(variable, cells.columns) for variable in spec.offsets)
    found = estimate(
        family,
        sample.answers,
        cells.predictors(count),
        None if zero == count else cells.predictors(zero),
        sample.sampling,
        cells.offset(offsets),
        detect_truncation=not options.HasField("lowest"),
    )
    second = {"poisson": [], "zip": zero, "negbin": [Product("log(alpha)", ())]}[family]
    numbers = np.append(found.count, found.second), np.sqrt(np.diag(found.covariance))
    both = tuple(map(Coefficient, count + second, *(each.tolist() for each in numbers)))
    equation = Equation(
        family, tuple(cells.columns), both[: len(count)], offsets, both[len(count) :]
    )
    return equation, found


def _shares(
    family: str,
    answers: Answers,
    weights: Vector | None,
    groups: tuple[int, ...],
    eta: Vector,
    second: Any,
) -> tuple[Vector, Vector]:
    """The share of each group, as observed and as the model expects."""
    each = np.ones(len(eta)) if weights is None else weights
    group = np.searchsorted(groups, answers.low, side="right") - 1
    observed = np.bincount(group[answers.codes], each, len(groups))

    def work(start: int) -> Vector:
        total, floors = np.zeros(len(groups)), answers.floor[answers.codes[start : start + TILE]]
        for floor in np.unique(answers.floor):
            rows = start + np.flatnonzero(floors == floor)
            other = second[rows] if family == "zip" else second
            total += families.probabilities(family, eta[rows], other, groups, floor) @ each[rows]
        return total

    expected = np.sum(list(threaded(work, range(0, len(eta), TILE))), axis=0)
    return observed / each.sum(), expected / each.sum()
