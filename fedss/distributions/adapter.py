"""From tables to a model and its text, and from a model to predictions."""

from collections.abc import Iterator, Sequence
from typing import Any

from fedss.distributions import stored
from fedss.distributions.columns import point_columns
from fedss.distributions.settings import DistributionSettings
from fedss.distributions.tables import TableShard, read_operator, skipped_note, width
from fedss.distributions.training import Trained, train
from fedss.distributions.workers import connected
from fedss.errors import InputError
from fedss.models import Fitted, Tables, new_model, reading_model
from fedss.phrases import counted
from fedss.progress import Progress, say
from fedss.results import Row
from fedss.tables import cells
from fedss.tables.filemap import FileMap
from fedss.tables.schema import Column
from fedss.tables.spelling import folded
from fedss.tables.writing import origin_of
from fedss.text import aligned
from fedss.v1.distributions_pb2 import DistributionsFit, DistributionsModel, DistributionsOptions
from fedss.v1.model_pb2 import Model

FEW_BAGS = 20


def fit(
    options: DistributionsOptions,
    tables: Tables,
    progress: Progress,
    file_map: FileMap | None = None,
    scheduler: str | None = None,
) -> Fitted:
    """The scheduler is no option, since the options may come from a remote analyst."""
    bag, outcome = options.bag, options.outcome
    trained, columns, notes = train_on_tables(
        tables,
        bag,
        outcome,
        list(options.columns),
        _settings(options),
        scheduler,
        progress,
        file_map,
    )
    message = stored.to_message(trained.predictor)
    message.bag, message.outcome = bag, outcome
    message.columns.extend(column.to_message() for column in columns)
    message.fit.CopyFrom(_fit_message(trained))
    text = "\n".join([_text(message), *notes])
    notes = [*_verdict(message), *notes]
    return Fitted(text, _summary(message) | {"notes": notes}, new_model(distributions=message))


def train_on_tables(
    tables: Tables,
    bag: str,
    outcome: str,
    names: Sequence[str],
    settings: DistributionSettings,
    cluster: Any,
    progress: Progress,
    file_map: FileMap | None = None,
) -> tuple[Trained, list[Column], list[str]]:
    """The fit, the points' columns, and notes on what was left out."""
    data, unlabeled = list(tables.get("data", ())), list(tables.get("unlabeled", ()))
    if not (data and bag.strip() and outcome.strip()):
        raise InputError("A fit needs a table, its bag column and its outcome. Give all three.")
    operator = read_operator(list(tables["operator"])) if tables.get("operator") else None
    if unlabeled and not settings.laplacian and operator is None:
        raise InputError("Unlabeled bags need a second penalty. Give --laplacian or --operator.")
    mapped = [(source, file_map) for source in data] + [(source, None) for source in unlabeled]
    with connected(cluster) as workers:
        columns, notes = point_columns(mapped, bag, outcome, names, workers)
        shards = [TableShard(source, bag, columns, outcome, file_map) for source in data]
        shards += [TableShard(source, bag, columns) for source in unlabeled]
        trained = train(shards, width(columns), settings, operator, workers, progress)
    return trained, columns, notes + _notes(trained)


def predict(model: Model, source: Any, file_map: Any) -> Iterator[Any]:
    """A row for each bag, in order of first appearance."""
    import pyarrow as pa

    message = model.distributions
    columns = [Column(column.name, tuple(column.levels)) for column in message.columns]
    with reading_model():
        predictor = stored.from_message(message, width(columns))
    names, values = predictor.predict(TableShard(source, message.bag, columns, None, file_map, say))
    bag = message.bag + "_1" * (folded(message.bag) == "prediction")
    yield pa.RecordBatch.from_arrays(
        [cells.from_texts(names), cells.from_numbers(values)],
        names=[bag, "prediction"],
        metadata=origin_of(source),
    )


def rows(summary: dict[str, Any]) -> list[Row]:
    return [
        {"model": "distribution regression", "rmse": summary["distribution_rmse"]},
        {"model": "kernel ridge on bag means", "rmse": summary["baseline_rmse"]},
    ]


def describe(model: Model) -> str:
    return _text(model.distributions)


def _settings(options: DistributionsOptions) -> DistributionSettings:
    given = {field.name: value for field, value in options.ListFields()}
    if "schedule" in given:
        given["schedule"] = options.schedule.r, options.schedule.beta
    return DistributionSettings(
        **{name: given[name] for name in given.keys() - {"bag", "outcome", "columns"}}
    )


def _fit_message(trained: Trained) -> DistributionsFit:
    return DistributionsFit(
        lambda1=trained.lambda1,
        lambda2=trained.lambda2,
        parts=trained.parts,
        bags=trained.bags,
        unlabeled_bags=trained.unlabeled_bags,
        points=trained.points,
        rmse=trained.error,
        baseline_rmse=trained.baseline_error,
        kernel_baseline=True,
        distribution_rmse=trained.distribution_error,
    )


def _notes(trained: Trained) -> list[str]:
    notes = []
    if trained.skipped_rows:
        notes.append(skipped_note(trained.skipped_rows))
    if trained.unused_bags:
        notes.append(
            f"Left out {counted(trained.unused_bags, 'bag')} with no label or no complete row."
        )
    if trained.bags < FEW_BAGS:
        notes.append("With so few labeled bags, the error on new bags may be far larger.")
    return notes


def _summary(message: DistributionsModel) -> dict[str, Any]:
    fields = DistributionsFit.DESCRIPTOR.fields
    return {
        "bag": message.bag,
        "outcome": message.outcome,
        "columns": [column.name for column in message.columns],
        "embedding": message.WhichOneof("support"),
        "inner_gamma": message.inner_gamma or None,
        "outer": message.outer.name,
        "outer_gamma": message.outer.gamma if message.outer.name == "gaussian" else None,
        **{field.name: getattr(message.fit, field.name) for field in fields},
        "distribution_rmse": _distribution_rmse(message),
    }


def _distribution_rmse(message: DistributionsModel) -> float | None:
    if message.fit.HasField("distribution_rmse"):
        return message.fit.distribution_rmse
    return None if message.HasField("means") else message.fit.rmse


def _verdict(message: DistributionsModel) -> list[str]:
    if message.fit.HasField("distribution_rmse"):
        return [
            "The whole distributions do not clearly beat the means, so the model uses the means."
        ]
    return []


def _text(message: DistributionsModel) -> str:
    found = message.fit
    unlabeled = f" and {found.unlabeled_bags:,} unlabeled" if found.unlabeled_bags else ""
    embedding = {
        "exact": "exact (the model holds every training point)",
        "means": "the bags' means (the model holds those of the training bags)",
    }.get(
        str(message.WhichOneof("support")),
        f"Nyström (the model holds {message.nystrom.landmarks.rows:,} of the training points)",
    )
    gamma = f", gamma {message.outer.gamma:.3g}" if message.outer.name == "gaussian" else ""
    facts = [
        ("columns", ", ".join(column.name for column in message.columns)),
        ("bags", f"{found.bags:,} labeled{unlabeled}, with {found.points:,} points"),
        ("parts", f"{found.parts:,}"),
        ("embeddings", embedding),
        (
            "inner kernel",
            f"gaussian, gamma {message.inner_gamma:.3g}" if message.inner_gamma else "none",
        ),
        ("outer kernel", f"{message.outer.name}{gamma}"),
        ("penalties", f"lambda1 {found.lambda1:.3g}, lambda2 {found.lambda2:.3g}"),
    ]
    whole = _distribution_rmse(message)
    errors = [
        ("this model", f"{found.rmse:.4g}")
        if whole is None
        else ("distribution regression", f"{whole:.4g}"),
        ("kernel " * found.kernel_baseline + "ridge on bag means", f"{found.baseline_rmse:.4g}"),
    ]
    return "\n".join(
        [
            f"Distribution regression of {message.outcome}, for each {message.bag}",
            *aligned(facts, "<"),
            "",
            "Cross-validated RMSE, leaving out one bag at a time",
            *aligned(errors, "<"),
            *_verdict(message),
        ]
    )
