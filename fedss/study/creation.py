"""`init`: from a public file or a dictionary to a study's folder."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.files import PathLike, write_file
from fedss.privacy.accounting import DEFAULT_CEILING, epsilon_of
from fedss.progress import say
from fedss.study.config import ColumnConfig, Config, PrivacyConfig, checked, parse_config
from fedss.study.folder import StudyFolder
from fedss.study.frozen import Settings, Study
from fedss.study.invites import DEFAULT_ADDRESS, split_address
from fedss.study.template import config_text
from fedss.study.terms import Terms
from fedss.summary import analysis
from fedss.tables.public import infer_columns, read_dictionary, read_public
from fedss.tables.schema import Column, Schema
from fedss.tables.spelling import name_key

PUBLIC_COPY = "public-rows.csv"
_NO_MAP = "\ninit takes no map: change the file itself, or name the predictors with --columns."


def init(
    folder: PathLike = ".",
    *,
    outcome: str,
    sites: Sequence[str],
    public: Any = None,
    dictionary: Any = None,
    range: tuple[float, float] | None = None,
    levels: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    person: str | None = None,
    address: str = DEFAULT_ADDRESS,
    epsilon: float | None = None,
    no_noise: bool = False,
    rounds: int | None = None,
    expected_rows: int | None = None,
    title: str | None = None,
) -> Path:
    """Write FOLDER/study.toml, and return its path. `public` is a file or a data frame."""
    place = StudyFolder(Path(folder))
    if place.config.exists():
        raise InputError(f"{place.config} exists already. Edit it, or choose another folder.")
    if (public is None) == (dictionary is None):
        raise InputError("Give either --public FILE or --dictionary FILE.")
    if no_noise and epsilon is not None:
        raise InputError("--epsilon and --no-noise contradict each other. Give one of them.")
    split_address(address, "--address")
    others = [outcome, person] if person else [outcome]
    try:
        predictors, values = _predictors(public, dictionary, _names(columns), others)
    except InputError as error:
        raise InputError(f"{error}{_NO_MAP * ('--map' in str(error))}") from None
    target = _outcome(outcome, range, _names(levels), dictionary)
    draft = Config.model_construct(
        title=title or f"Predicting {' '.join(outcome.split())}"[:200],
        address=address,
        sites=tuple(_names(sites) or ()),
        public=None if public is None else PUBLIC_COPY,
        person=person,
        rounds=analysis.default_rounds(not no_noise) if rounds is None else rounds,
        outcome=_declared(target, with_range=True),
        privacy=PrivacyConfig.model_construct(
            noise=not no_noise, epsilon=1.0 if epsilon is None else float(epsilon)
        ),
        columns=tuple(_declared(column, with_range=public is None) for column in predictors),
    )
    text = config_text(draft)
    config = parse_config(text, "The study")
    schema = Schema(tuple(predictors), target, person)
    terms = Terms.new(
        config.title, schema, config.sites, config.rounds, config.privacy.budget(), b""
    )
    study = checked(Study(terms, values, Settings()), "The study")
    place.path.mkdir(parents=True, exist_ok=True)
    if public is not None:
        _copy_public(place.path / PUBLIC_COPY, predictors, values)
    write_file(place.config, text.encode())
    _advise(study, expected_rows)
    return place.config


def _names(given: Sequence[Any] | None) -> list[str] | None:
    if given is None:
        return None
    return [str(name).strip() for name in (given.split(",") if isinstance(given, str) else given)]


def _predictors(
    public: Any, dictionary: Any, names: list[str] | None, others: list[str]
) -> tuple[list[Column], Matrix]:
    """The predictors and their public rows."""
    hidden = set(map(name_key, others))
    for name in names or ():
        if name_key(name) in hidden:
            raise InputError(f'"{name}" is the outcome or the person. Take it out of --columns.')
    if dictionary is None:
        columns, notes = infer_columns(public, names, exclude=others)
        for note in notes:
            say(note)
        return read_public(public, columns)
    chosen = set(map(name_key, names or ()))
    rows = read_dictionary(
        dictionary, lambda name: name_key(name) in chosen if names else name_key(name) not in hidden
    )
    listed = {name_key(column.name): column for column in rows}
    for name in names or ():
        if name_key(name) not in listed:
            raise InputError(f'The dictionary has no row for "{name}". Add one, or mend --columns.')
    columns = [listed[key] for key in map(name_key, names or listed)]
    return columns, np.empty((0, len(columns)))


def _outcome(
    name: str,
    bounds: tuple[float, float] | None,
    levels: list[str] | None,
    dictionary: Any,
) -> Column:
    if bounds is None and levels is None and dictionary is not None:
        for column in read_dictionary(dictionary, lambda own: name_key(own) == name_key(name)):
            return column
    if (bounds is None) == (levels is None):
        raise InputError("Describe the outcome with either --range LO:HI or --levels NO,YES.")
    if bounds is None:
        return Column(name, tuple(levels or ()))
    return Column(name, (), float(bounds[0]), float(bounds[1]))


def _declared(column: Column, *, with_range: bool) -> ColumnConfig:
    bounds = (column.low, column.high) if with_range and not column.levels else None
    return ColumnConfig.model_construct(name=column.name, levels=column.levels, range=bounds)


def _copy_public(path: Path, columns: Sequence[Column], values: Matrix) -> None:
    """Keep the declared columns alone, so that the folder holds exactly what may be broadcast."""

    def cell(column: Column, value: float) -> str:
        if math.isnan(value):
            return "NA"  # with empty cells, a row could pass for spacing or for a note
        return column.levels[int(value)] if column.levels else repr(value)

    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(column.name for column in columns)
    writer.writerows(map(cell, columns, row) for row in values.tolist())
    content = text.getvalue().encode()
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists, and init would replace it. Move it, and try again.")
    write_file(path, content)


def _advise(study: Study, expected_rows: int | None) -> None:
    terms, budget = study.terms, study.terms.budget
    names = [column.name for column in terms.schema.predictors]
    shown = ", ".join(names[:30]) + (f" and {len(names) - 30} more" if names[30:] else "")
    origin = f"{len(study.public):,} public rows of" if len(study.public) else "Synthetic rows of"
    say(f"{origin} these predictors will be open to every site: {shown}.")
    if budget is None:
        say("This study adds no noise. Each site must opt in with --allow-no-noise.")
        return
    charge = epsilon_of(budget.rho_alone(len(terms.sites)))
    if charge > DEFAULT_CEILING:
        say(
            f"Warning: a site would be charged ε = {charge:.2f}, past the default ceiling of "
            f"{DEFAULT_CEILING:g}, and would refuse this study. Lower epsilon, or have each site "
            "raise its ceiling with `fedss ledger --set-ceiling`."
        )
    if expected_rows is not None:
        say(analysis.noise_outlook(study, expected_rows))
