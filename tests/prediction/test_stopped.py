"""Studies that fedss 0.1.0 ran on these synthetic rows, stopped while a round was open.

The archive has a folder for each: the frozen study, the queries so far, the open round's state and
features, and the R² that 0.1.0 went on to reach. Never regenerate it.
"""

from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from sklearn.metrics import r2_score

from fedss.analyses.answers import Results
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.prediction.upgrade import upgrade_run
from fedss.queries.features import Features
from fedss.queries.query import Query
from fedss.queries.reading import parse_query
from fedss.reports.terminal import study_text
from fedss.simulation import noised_total, snapshot_of
from fedss.study.frozen import Study
from fedss.tables.rows import Rows


def rows(kind, count, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (count, 2))
    score = x[:, 0] + np.cos(x[:, 1])
    if kind == "number":
        return np.column_stack([x, (score + 0.5 * rng.standard_normal(count)).clip(-6, 6)])
    if kind == "binary":
        return np.column_stack([x, rng.logistic(size=count) < 2 * score - 1])
    return np.column_stack([x, rng.poisson(np.exp(score - 1)).clip(0, 40)])


def finished(archive, folder, number):
    """The results, once today's code has gone on from that round."""
    study, rng = Study.from_bytes(archive.read(f"{folder}/study")), np.random.default_rng(number)
    terms, features = study.terms, None
    queries = [archive.read(f"{folder}/query-{at:02}") for at in range(1, number + 1)]
    run = upgrade_run(study, terms.sites, archive.read(f"{folder}/state-{number:02}"), queries)
    if (name := f"{folder}/features-{number:02}") in archive.namelist():
        features = Features.parse(archive.read(name), terms.columns)
    query = Query.from_message(parse_query(queries[-1], terms.columns, 1), 3, features)
    own = Rows(rows(folder.split("-")[0], 3000, 0), None)
    with closing(snapshot_of(terms, terms.sites[0], [own])) as snapshot:
        while query:
            query = run.receive(noised_total(run, query, [snapshot], rng))
    return Results.from_message(run.results)


@pytest.mark.parametrize(
    ("folder", "number"),
    [
        ("number-1-0", 2),
        ("number-1-1", 1),
        ("binary-1-0", 12),
        ("count-1-0", 18),
        ("binary-0-2", 2),
    ],
    ids=["early", "one round", "late", "log link, evaluating", "no noise, last round"],
)
def test_a_study_keeps_its_spending_and_ends_as_well_as_it_would_have(folder, number):
    with ZipFile(Path(__file__).with_name("stopped-0.1.0.zip")) as archive:
        results, expected = finished(archive, folder, number), float(archive.read(f"{folder}/r2"))
    test, model = rows(folder.split("-")[0], 4000, 2), SummaryModel.parse(results.answers[0].model)
    assert r2_score(test[:, 2], model.predict(test[:, :2])) > expected - 0.03
    assert results.spent == pytest.approx(1 if results.terms.budget else 0, abs=1e-6)
    assert number <= results.rounds <= results.terms.rounds
    assert "a model of 2 columns" in " ".join(study_text(results).split())
