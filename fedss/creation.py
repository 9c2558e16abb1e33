"""`init`: from a dictionary, public rows or both, to a study's folder."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fedss.analyses.planning import drafted, plan_text
from fedss.errors import InputError
from fedss.files import PathLike, write_file
from fedss.formulas.tokens import Tokens
from fedss.privacy.accounting import DEFAULT_CEILING, epsilon_of, epsilons, is_usual
from fedss.progress import say
from fedss.study import declaring
from fedss.study.columns import with_public_rows
from fedss.study.config import PrivacyConfig, column_settings, parse_config
from fedss.study.epsilon import rounded_up
from fedss.study.folder import StudyFolder
from fedss.study.frozen import Study
from fedss.study.invites import DEFAULT_ADDRESS, split_address
from fedss.study.names import check_distinct, split_names
from fedss.study.template import config_text
from fedss.tables.filemap import load_map
from fedss.tables.public import require_scale
from fedss.tables.schema import Column
from fedss.tables.spelling import name_key

PUBLIC_COPY = "public-rows.csv"


def init(
    folder: PathLike = ".",
    *,
    sites: Sequence[str],
    dictionary: Any = None,
    public: Any = None,
    map: PathLike | None = None,
    columns: Sequence[str] | None = None,
    where: str | Sequence[str] = (),
    derive: str | Sequence[str] = (),
    person: str | None = None,
    weights: str | None = None,
    by_site: bool = False,
    reserve: float | None = None,
    outcome: str | None = None,
    range: tuple[float, float] | None = None,
    levels: Sequence[str] | None = None,
    address: str = DEFAULT_ADDRESS,
    epsilon: float | None = None,
    no_noise: bool = False,
    rounds: int | None = None,
    expected_rows: int | None = None,
    title: str | None = None,
) -> Path:
    """Write FOLDER/study.toml, and return its path. Then add questions with `ask`.

    folder: the study's folder. It is made if need be.
    sites: the sites' names.
    dictionary: a table of the columns, with name, min, max, levels and type. A path or a frame.
    public: rows that anyone may see, likewise. Give either, or both.
    map: a map file, for the public rows' own names, codes and units.
    columns: the columns to keep. By default all, but for public ones that look like identifiers.
    where: a condition, or several, that the cohort's rows meet.
    derive: "NAME = EXPRESSION", or several.
    person: rows that share a value of this column are one person.
    weights: a column of sampling weights, with a range in the dictionary.
    by_site: add the column "site", which makes each site's own aggregates learnable.
    reserve: the share of the budget to keep for later questions.
    outcome: plan one prediction of this column. `range` or two `levels` can declare it.
    address: HOST:PORT, where the sites reach the aggregator.
    epsilon: the privacy budget, 1 by default. Or `no_noise`, for masks alone.
    rounds: the most queries that a site answers. By default it follows from the plan.
    expected_rows: the people at all sites together, to forecast what the noise will cost.
    title: the study's name, for the sites and the report.
    """
    place = StudyFolder(Path(folder))
    _check_options(place, public, dictionary, no_noise, epsilon)
    split_address(address, "--address")
    if reserve is not None and not 0 <= reserve <= 1:
        raise InputError(f"--reserve is {reserve:g}. Give a share from 0 to 1, such as 0.2.")
    conditions, pairs = _texts(where), [_derivation(text) for text in _texts(derive)]
    check_distinct((name for name, _ in pairs), "among the derived columns")
    derived = dict(pairs)
    chosen, target = split_names(columns), _outcome(outcome, range, split_names(levels))
    texts = [*conditions, *derived.values(), *(f"`{name}`" for name in (outcome, weights) if name)]
    own, narrowed = _columns(dictionary, public, map, chosen, texts, list(derived), person, target)
    values = np.empty((0, len(own)))
    if public is not None:
        own, values = with_public_rows(public, own, load_map(map), _spelt(outcome, own))
        require_scale(public, values)
    outcome, weights = (_spelt(name, own) for name in (outcome, weights))
    privacy = PrivacyConfig.model_construct(
        noise=not no_noise, epsilon=1.0 if epsilon is None else float(epsilon)
    )
    if len(conditions) > 1:
        conditions = [f"({text})" for text in conditions]
    settings = privacy.model_dump() | {
        "title": title or (f"Predicting {' '.join(outcome.split())}"[:200] if outcome else "Study"),
        "address": address,
        "sites": split_names(sites),
        "public": None if public is None else PUBLIC_COPY,
        "person": person,
        "weights": weights,
        "where": " and ".join(conditions) or None,
        "by_site": by_site or None,
        "reserve": reserve,
        "rounds": rounds,
        "expected_rows": expected_rows,
    }
    question = {"kind": "prediction", "name": "prediction", "outcome": outcome}
    text = config_text(
        settings,
        columns=[column_settings(column) for column in own],
        derived=[
            {"name": name, "expression": text} | narrowed.get(name_key(name), {}) | {"name": name}
            for name, text in derived.items()
        ],
        questions=[question | ({"columns": chosen} if chosen else {})] if outcome else [],
    )
    study = drafted(parse_config(text, "The study"), place.config, (own, values))
    place.path.mkdir(parents=True, exist_ok=True)
    if public is not None:
        _write_public(place.path / PUBLIC_COPY, own, values)
    write_file(place.config, text.encode())
    _advise(study, expected_rows)
    return place.config


def _check_options(
    place: StudyFolder, public: Any, dictionary: Any, no_noise: bool, epsilon: float | None
) -> None:
    if place.config.exists():
        raise InputError(f"{place.config} exists already. Edit it, or choose another folder.")
    if public is None and dictionary is None:
        raise InputError("Give --dictionary FILE, --public FILE, or both.")
    if no_noise and epsilon is not None:
        raise InputError("--epsilon and --no-noise contradict each other. Give one of them.")


def _texts(given: str | Sequence[str] | None) -> list[str]:
    return [text for text in ([given] if isinstance(given, str) else given or ()) if text]


def _derivation(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"(`[^`]+`\s*|[^=<>!`]+)=(?!=)(.+)", text.strip(), re.DOTALL)):
        raise InputError(
            f'--derive is "{text[:80]}". Give NAME = EXPRESSION, as in "old = age >= 75".'
        )
    name, expression = found[1].strip().strip("`"), found[2].strip()
    if name_key(name) in _used([expression]):
        raise InputError(f'--derive makes "{name}" from itself. Give the new column a new name.')
    return name, expression


def _used(texts: Sequence[str]) -> set[str]:
    """The keys of the words that may be columns."""
    each = (Tokens(text, "an expression", keywords=True).all() for text in texts)
    pairs = (pair for words in each for pair in pairwise([*words, ""]))
    return {name_key(word.strip("`")) for word, after in pairs if after != "("}


def _outcome(
    name: str | None, bounds: tuple[float, float] | None, levels: tuple[str, ...]
) -> Column | None:
    """With neither a range nor levels, the dictionary or --derive has yet to declare it."""
    if (bounds or levels) and (not name or (bounds and levels)):
        raise InputError("Describe --outcome with either --range LO:HI or --levels NO,YES.")
    if name and bounds:
        return Column(name, (), float(bounds[0]), float(bounds[1]), declared=True)
    return Column(name, levels, declared=bool(levels)) if name else None


def _columns(
    dictionary: Any,
    public: Any,
    file_map: PathLike | None,
    chosen: Sequence[str],
    texts: list[str],
    derived: list[str],
    person: str | None,
    outcome: Column | None,
) -> tuple[list[Column], dict[str, dict[str, Any]]]:
    """The file's own columns, with any outcome last; and what is declared of derived ones."""
    used = _used(texts)
    made, target = set(map(name_key, derived)), name_key(outcome.name) if outcome else None
    for name in chosen:
        if name_key(name) in (target, name_key(person or "")):
            raise InputError(f'"{name}" is the outcome or the person. Take it out of --columns.')
    chosen = [name for name in chosen if name_key(name) not in made]
    others = [person] if person else []
    given = [outcome] if outcome and outcome.declared else []
    if dictionary is not None:
        barred = [*others, *(column.name for column in given)]
        found = declaring.from_dictionary(dictionary, chosen, used | made, barred)
    else:
        barred = [*others, *derived, *([outcome.name] if outcome else [])]
        found = declaring.from_public(public, chosen, used, barred, load_map(file_map))
    found = sorted([*found, *given], key=lambda column: name_key(column.name) == target)
    if target and target not in made | {name_key(column.name) for column in found}:
        raise InputError(
            f'Nothing declares the outcome "{outcome and outcome.name}". Describe it with either '
            "--range LO:HI or --levels NO,YES, or with a row in the dictionary."
        )
    narrowed = {name_key(c.name): column_settings(c) for c in found if name_key(c.name) in made}
    return [column for column in found if name_key(column.name) not in made], narrowed


def _spelt(name: str | None, columns: Sequence[Column]) -> str | None:
    return next((c.name for c in columns if name and name_key(c.name) == name_key(name)), name)


def _write_public(path: Path, columns: Sequence[Column], values: np.ndarray) -> None:
    places = np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()
    content = declaring.public_copy([columns[at] for at in places], values[:, places])
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists, and init would replace it. Move it, and try again.")
    write_file(path, content)


def _advise(study: Study, expected_rows: int | None) -> None:
    terms, budget = study.terms, study.terms.budget
    known = [not np.isnan(cells).all() for cells in study.public.T]
    if names := [column.name for column, seen in zip(terms.columns, known, strict=True) if seen]:
        shown = ", ".join(names[:30]) + (f" and {len(names) - 30} more" if names[30:] else "")
        say(f"{len(study.public):,} public rows of these columns will be open to all: {shown}.")
    if terms.plan:
        say(plan_text(study, expected_rows))
    if budget is None:
        say("This study adds no noise. Each site must opt in with --allow-no-noise.")
        return
    if not is_usual(budget, len(terms.sites)):
        say(
            "These terms pass the usual figures, so each site must opt in with "
            f"--allow-epsilon {rounded_up(epsilons(budget, len(terms.sites))[1]):g}."
        )
    if (charge := epsilon_of(budget.rho_alone(len(terms.sites)))) > DEFAULT_CEILING:
        say(
            f"Warning: a site would be charged ε = {charge:.2f}, past the default ceiling of "
            f"{DEFAULT_CEILING:g}, and would refuse this study. Lower epsilon, or have each site "
            "raise its ceiling with `fedss ledger --set-ceiling`."
        )
