"""`simulate`: a study's rounds in one process, on open data.

The sums are the sites' own code. Masks would cancel, so there are none, and the noise is seeded,
so it protects nobody.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Any

import numpy as np

from fedss.analyses.runner import Run
from fedss.errors import InputError
from fedss.files import PathLike, check_output
from fedss.models import new_model, save_model
from fedss.progress import say
from fedss.queries.query import Query
from fedss.queries.records import write_snapshot
from fedss.queries.snapshot import IN_MEMORY_BYTES, Snapshot
from fedss.queries.totals import Total, read_total
from fedss.study.frozen import Study
from fedss.study.terms import Terms
from fedss.v1.results_pb2 import Results

if TYPE_CHECKING:
    from fedss.tables.rows import Rows


def simulate(
    folder: PathLike = ".",
    *,
    data: Sequence[Any],
    map: PathLike | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
) -> Path:
    """Run a study's plan on open data, and return the model's path.

    folder: the study's folder.
    data: a file or a data frame for each site, in the order of the study's sites.
    map: a map file, with the tables' own names, codes and units.
    seed: repeat the same noise.
    out: where to write the model.
    """
    from fedss.analyses.planning import load_study
    from fedss.study.folder import StudyFolder
    from fedss.tables.filemap import load_map
    from fedss.tables.rows import RowReader

    if not isinstance(data, list | tuple) or not data:
        raise InputError("Give the data as a list of files or data frames, one for each site.")
    place = StudyFolder(Path(folder))
    check_output(out, *data, map, place.config, place.store)
    study, file_map = load_study(place.config), load_map(map)
    terms = study.terms
    if not terms.plan:
        raise InputError("The plan has no question. Add one with `fedss ask`, then try again.")
    if terms.variables.sites and len(data) != len(terms.sites):
        raise InputError(
            f"A study with --by-site needs --data once for each of its {len(terms.sites)} sites, "
            "in the order of --sites."
        )
    with ExitStack() as stack:
        snapshots = []
        for at, source in enumerate(data):
            reader = RowReader(source, terms.schema, file_map)
            site = terms.sites[at % len(terms.sites)]
            snapshots.append(stack.enter_context(closing(snapshot_of(terms, site, reader))))
            for note in reader.findings.notes:
                say(note)
        results = run_plan(study, snapshots, np.random.default_rng(seed))
    path = Path(out) if out else place.place_of_simulation()
    save_model(new_model(study=results), path)
    return path


def snapshot_of(terms: Terms, site: str, blocks: "Iterable[Rows]") -> Snapshot:
    file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115 (the snapshot closes it)
    write_snapshot(file, terms.variables, site, blocks)
    return Snapshot(file, len(terms.columns), noisy=terms.budget is not None)


def run_plan(study: Study, snapshots: Sequence[Snapshot], rng: np.random.Generator) -> Results:
    """With too few tables for a cohort, they stand for all of the study's sites together."""
    sites = study.terms.sites
    run = Run.start(study, sites[: len(snapshots)] if len(snapshots) > 2 else sites)
    query = run.ask()
    while query is not None:
        query = run.receive(noised_total(run, query, snapshots, rng))
    run.results.simulated = True
    return run.results


def noised_total(
    run: Run, query: Query, snapshots: Sequence[Snapshot], rng: np.random.Generator
) -> Total:
    total = read_total(query, np.sum([snapshot.sums(query) for snapshot in snapshots], axis=0))
    noises = run.state.waiting[0].noises
    return [sums + rng.normal(0, sd, sums.shape) for sums, sd in zip(total, noises, strict=True)]
