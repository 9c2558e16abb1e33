"""A formula and tables in, a fitted model out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedss.arrays import Vector
from fedss.counts import families, report
from fedss.counts.groups import check_groups, shown_groups
from fedss.counts.likelihood import TILE
from fedss.counts.model import Coefficient, Equation, Result, to_message
from fedss.counts.places import BadValue, located
from fedss.counts.priors import pilot_points
from fedss.counts.regression import check_family, estimate
from fedss.counts.sample import Sample, Specification, read_sample, specify
from fedss.counts.terms import Product, expand, numeric_factor
from fedss.errors import InputError
from fedss.files import PathLike
from fedss.models import Fitted, new_model, save_model
from fedss.tables.filemap import FileMap
from fedss.threads import threaded
from fedss.v1.counts_pb2 import CountsOptions

MAX_CELLS = 500_000_000


def fit(
    data: Any,
    formula: str,
    *,
    family: str = "poisson",
    zero: str | None = None,
    groups: Sequence[int] | None = None,
    weights: str | None = None,
    exposure: str | None = None,
    out: PathLike | None = None,
) -> Fitted:
    """`fedss counts fit` on a path, a data frame, or a list of them.

    The result has the table as `.text`, the JSON as `.summary`, and a `.model` for `fedss.predict`.
    """
    texts: dict[str, Any] = {
        "formula": formula,
        "zero": zero,
        "weights": weights,
        "exposure": exposure,
    }
    for name, value in texts.items():
        if not isinstance(value, str | None):
            raise InputError(
                f"`{name}` is a {type(value).__name__}. Give the table first, and name its columns "
                'in text, as in fit(frame, "answer ~ age", weights="weight").'
            )
    bounds = None if groups is None else check_groups(groups)
    options = CountsOptions(family=family, groups=bounds, **texts)
    fitted = fit_tables(options, data if isinstance(data, list | tuple) else [data])
    if out is not None:
        save_model(fitted.model, out)
    return fitted


def fit_tables(
    given: CountsOptions, sources: Sequence[Any], file_map: FileMap | None = None
) -> Fitted:
    options = _checked(given)
    if not sources:
        raise InputError("There is no table to fit. Give the rows with --data FILE.")
    spec = specify(options, sources, file_map)
    try:
        sample = read_sample(spec, sources, options.groups, file_map)
        equation, log, null_log = _equation(options.family, spec, sample)
    except BadValue as error:
        raise located(error, sources, spec.answer, file_map) from None
    groups = shown_groups(sample.answers)
    eta, second = equation.predictors(sample.cells)
    observed, expected = _shares(options.family, sample, groups, eta, second)
    result = Result(
        options,
        equation,
        groups,
        groups != sample.answers.groups,
        tuple(observed.tolist()),
        tuple(expected.tolist()),
        sample.cells.rows,
        log,
        null_log,
        tuple(sample.notes),
        pilot_points(eta, second if options.family == "zip" else None, sample.weights),
    )
    return Fitted(report.text(result), report.summary(result), new_model(counts=to_message(result)))


def _checked(given: CountsOptions) -> CountsOptions:
    options = CountsOptions(family="poisson")
    options.MergeFrom(given)
    check_family(options.family)
    if options.zero and options.family != "zip":
        raise InputError("Only the zip family has a zero part. Add --family zip, or drop --zero.")
    if options.groups:
        check_groups(options.groups)
    return options


def _equation(family: str, spec: Specification, sample: Sample) -> tuple[Equation, float, float]:
    cells = sample.cells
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
        sample.weights,
        cells.offset(offsets),
    )
    second = {"poisson": [], "zip": zero, "negbin": [Product("log(alpha)", ())]}[family]
    numbers = np.append(found.count, found.second), np.sqrt(np.diag(found.covariance))
    both = tuple(map(Coefficient, count + second, *(each.tolist() for each in numbers)))
    equation = Equation(
        family, tuple(cells.columns), both[: len(count)], offsets, both[len(count) :]
    )
    return equation, found.log_likelihood, found.null_log_likelihood


def _shares(
    family: str, sample: Sample, groups: tuple[int, ...], eta: Vector, second: Any
) -> tuple[Vector, Vector]:
    """The share of each group, as observed and as the model expects."""
    weights = np.ones(len(eta)) if sample.weights is None else sample.weights
    group = np.searchsorted(groups, sample.answers.low, side="right") - 1
    observed = np.bincount(group[sample.answers.codes], weights, len(groups))

    def work(start: int) -> Vector:
        rows = slice(start, start + TILE)
        other = second[rows] if family == "zip" else second
        return families.probabilities(family, eta[rows], other, groups) @ weights[rows]

    expected = np.sum(list(threaded(work, range(0, len(eta), TILE))), axis=0)
    return observed / weights.sum(), expected / weights.sum()
