"""`simulate`: a study's rounds in one process, on open data.

The sums are the sites' own code. Masks would cancel, so there are none, and the noise is seeded,
so it protects nobody.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from fedss import limits
from fedss.errors import InputError
from fedss.files import PathLike, check_output
from fedss.models import new_model, save_model
from fedss.progress import say
from fedss.study.frozen import Study
from fedss.summary import analysis
from fedss.summary.asking import total_noise
from fedss.summary.model import SummaryModel
from fedss.summary.query import Query
from fedss.summary.snapshot import IN_MEMORY_BYTES, Snapshot, write_snapshot


def simulate(
    folder: PathLike = ".",
    *,
    data: Sequence[Any],
    map: PathLike | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
) -> Path:
    """Run the study in `folder` with each of `data` as a site, and return the model's path."""
    from fedss.study.config import load_study
    from fedss.study.folder import StudyFolder
    from fedss.tables.filemap import load_map
    from fedss.tables.rows import RowReader

    if not isinstance(data, list | tuple) or not data:
        raise InputError("Give the data as a list of files or data frames, one for each site.")
    place = StudyFolder(Path(folder))
    check_output(out, *data, map, place.config, place.store)
    study, file_map = load_study(place.config), load_map(map)
    with ExitStack() as stack:
        snapshots = []
        for source in data:
            file = stack.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES))
            reader = RowReader(source, study.terms.schema, file_map)
            write_snapshot(file, study.terms.schema, reader)
            for note in reader.findings.notes:
                say(note)
            snapshots.append(stack.enter_context(closing(Snapshot(file, study.terms.schema))))
        model = run_rounds(study, snapshots, np.random.default_rng(seed))
    path = Path(out) if out else place.place_of_simulation()
    save_model(new_model(summary=model.to_message()), path)
    return path


def run_rounds(study: Study, sites: Sequence[Snapshot], rng: np.random.Generator) -> SummaryModel:
    """With too few tables for a cohort, they stand for all of the study's sites together."""
    count = len(sites) if len(sites) >= limits.MIN_SITES else len(study.terms.sites)
    result: Query | SummaryModel
    state, result = analysis.begin(study, count)
    while isinstance(result, Query):
        total = result.read(np.sum([site.sums(result) for site in sites], axis=0))
        for part, sums in zip(result.parts, total, strict=True):
            sums += rng.normal(0, total_noise(part, study.terms.budget, count), sums.shape)
        state, result = analysis.step(study, state, total)
    return replace(result, simulated=True)
