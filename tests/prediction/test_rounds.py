"""The default estimator, against a pooled kernel model and against its own promises."""

import io
import subprocess
import sys
from contextlib import closing
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

from benchmarks.accuracy_pooled import pooled_score, score, share
from benchmarks.accuracy_tables import (
    FAMILIES,
    as_dictionary,
    clinic,
    events,
    family,
    fit,
    normal,
    risk,
    snapshot_of,
    study_of,
    with_error,
)
from fedss.analyses.prediction import analysis
from fedss.kernels import KERNELS
from fedss.privacy.accounting import rho_for
from fedss.privacy.noise import query_cost
from fedss.queries.query import Query
from fedss.queries.snapshot import Snapshot, write_snapshot
from fedss.simulation import run_rounds
from fedss.tables.rows import Rows
from fedss.tables.schema import Schema

RHO = rho_for(1)
NUMERIC = clinic(with_error(risk, 1), (-10, 15), people=4000)(1)
BINARY = clinic(events(risk), people=4000)(1)
SKEWED = FAMILIES["skewed, in dollars"](1)


def scored(table, model):
    return score(table, model.predict(table.test_values))


def transcript(table, rho, rounds=None):
    """The study, each (state, query, total), and the model."""
    study, rng, steps = study_of(table, rho, rounds), np.random.default_rng(0), []
    state, result = analysis.begin(study, 3)
    with snapshot_of(table) as snapshot:
        while isinstance(result, Query):
            total = result.read(snapshot.sums(result))
            for part, sums in zip(result.parts, total, strict=True):
                sums += rng.normal(0, 1.5**0.5 * part.noise_multiplier * part.bound, sums.shape)
            steps.append((state, result, total))
            state, result = analysis.step(study, state, total)
    return study, steps, result


@pytest.mark.parametrize("name", FAMILIES)
def test_awkward_tables_score_nearly_as_pooled_rows_do(name):
    table = FAMILIES[name](20)
    pooled, exact = pooled_score(table), fit(table, 0)
    assert exact.findings.rounds <= 8
    assert share(table, scored(table, exact), pooled) > 0.97
    noisy = np.median([scored(table, fit(table, RHO, seed)) for seed in range(3)])
    assert share(table, noisy, pooled) > 0.9


@pytest.mark.parametrize("rho", [0, RHO])
def test_a_dictionary_does_nearly_as_well_as_public_rows(rho):
    public, dictionary = fit(NUMERIC, rho), fit(as_dictionary(NUMERIC), rho)
    assert scored(NUMERIC, dictionary) > 0.95 * scored(NUMERIC, public)
    assert any("Synthetic rows" in note for note in dictionary.findings.notes)


@pytest.mark.parametrize("rho", [0, RHO])
def test_probabilities_are_calibrated(rho):
    predicted = fit(BINARY, rho).predict(BINARY.test_values)
    for fifth in np.array_split(np.argsort(predicted), 5):
        assert BINARY.test_outcome[fifth].mean() == pytest.approx(predicted[fifth].mean(), abs=0.06)


def test_clipping_leaves_a_skewed_outcome_its_mean():
    predicted = fit(SKEWED, RHO).predict(SKEWED.test_values)
    assert predicted.mean() == pytest.approx(SKEWED.test_outcome.mean(), rel=0.04)


@pytest.mark.parametrize("rounds", [1, 2, 3, 5, 24])
@pytest.mark.parametrize("table", [NUMERIC, BINARY], ids=["numeric", "binary"])
def test_any_limit_on_rounds_is_kept_with_the_budget_and_gives_a_useful_model(table, rounds):
    _, steps, model = transcript(table, RHO, rounds)
    cost = sum(query_cost(query, honest=2) for _, query, _ in steps)
    assert cost <= RHO
    assert model.findings.rho == pytest.approx(cost)
    assert model.findings.rounds == len(steps) <= rounds
    exact = fit(table, 0, rounds=rounds)
    assert exact.findings.rounds <= rounds
    assert share(table, scored(table, model), scored(table, exact)) > 0.4
    assert scored(table, exact) > (0.73 if table is BINARY else 0.48)


@pytest.mark.parametrize(("table", "rho"), [(BINARY, 0), (SKEWED, RHO)], ids=["exact", "noisy"])
def test_each_step_repeats_from_its_stored_state_and_a_site_accepts_its_query(table, rho):
    study, steps, _ = transcript(table, rho)
    for (state, _, total), (after, query, _) in reversed(list(pairwise(steps))):
        again, asked = analysis.step(study, state, total)
        assert again == after
        read = Query.from_message(asked.to_message(1), table.schema.predictors, asked.features)
        assert read.to_message(1) == query.to_message(1)
    assert len({query.features.hash for _, query, _ in steps if query.features}) <= 2


def test_a_linear_kernel_without_noise_is_least_squares():
    table = family(normal(4), with_error(lambda x: x @ [1, -2, 0.5, 1], 1), (-30, 30))(0)
    oracle = LinearRegression().fit(table.values, table.outcome).predict(table.test_values)
    predicted = fit(table, 0, kernel="linear", gamma=0).predict(table.test_values)
    assert predicted == pytest.approx(oracle, abs=0.01)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_kernel_and_the_bandwidth_are_as_given(kernel):
    model = fit(NUMERIC, RHO, kernel=kernel, bandwidth=8)
    gamma = {"gaussian": 1 / 128, "laplacian": 1 / 8}.get(kernel, 1 / 64)
    assert (model.features.kernel.name, model.features.kernel.gamma) == (kernel, gamma)
    assert scored(NUMERIC, model) > 0.42


def test_a_larger_gamma_keeps_fewer_features():
    models = [fit(NUMERIC, 0, gamma=gamma) for gamma in (0, 0.003, 0.03, 100)]
    kept = [model.findings.kept for model in models]
    assert len(models[0].findings.eigenvalues) == kept[0] > kept[1] > kept[2] > kept[3] == 0
    assert [len(model.coefficients) for model in models] == kept


@pytest.mark.parametrize("people", [0, 30, 300])
def test_a_study_too_small_for_its_noise_is_plain_and_says_so(people):
    table = clinic(events(risk), people=people)(0)
    models = [fit(table, rho_for(0.05), seed) for seed in range(5)]
    for model in models:
        assert "too small" in model.findings.notes[0]
        assert model.findings.plain == (np.ptp(model.predict(table.test_values)) == 0)
    assert sum(model.findings.plain for model in models) >= 4


@pytest.mark.parametrize("rho", [0, RHO])
def test_an_outcome_of_pure_chance_is_predicted_by_its_mean(rho):
    table = clinic(with_error(lambda x: 3, 1), (-5, 10), people=4000)(0)
    assert scored(table, fit(table, rho)) > -0.01


@pytest.mark.parametrize("rho", [0, RHO])
@pytest.mark.filterwarnings("error")
def test_constant_and_empty_columns_and_a_distant_origin_do_no_harm(rho):
    def spoiled(rng, count):
        values = normal(4)(rng, count)
        values[:, 1], values[:, 2], values[:, 3] = 7, np.nan, values[:, 3] + 1e9
        return values

    signal = with_error(lambda x: x[:, 0] + x[:, 3], 0.5)
    table = family(spoiled, signal, (1e9 - 20, 1e9 + 20), people=4000)(0)
    assert scored(table, fit(table, rho)) > 0.88


def test_a_person_with_many_rows_counts_once():
    table = NUMERIC._replace(schema=Schema(NUMERIC.schema.predictors, NUMERIC.schema.outcome, "id"))
    chosen = np.concatenate([np.arange(4000), np.flatnonzero(table.outcome > 1).repeat(5)])
    rows = Rows(table.values[chosen], table.outcome[chosen], pa.array(chosen.astype(str)))
    write_snapshot(file := io.BytesIO(), table.schema, [rows])
    with closing(Snapshot(file, table.schema)) as snapshot:
        model = run_rounds(study_of(table, 0), [snapshot], np.random.default_rng(0))
    assert model.findings.people.value == 4000
    assert model.findings.outcome.mean.value == pytest.approx(table.outcome.mean(), abs=1e-6)
    assert scored(table, model) == pytest.approx(scored(NUMERIC, fit(NUMERIC, 0)), abs=0.003)


@pytest.mark.parametrize("people", [20, 4000])
def test_the_exact_method_does_not_magnify_noise(people):
    table = clinic(with_error(risk, 1), (-5, 7), people=people, public=150)(0)
    for seed in range(3):
        assert scored(table, fit(table, RHO, seed, method="exact", gamma=0)) > -0.5


def test_the_outlook_improves_with_more_people():
    study = study_of(NUMERIC, RHO)
    words = {50: "hide", 300: "much", 1000: "some", 100_000: "little"}
    assert all(word in analysis.noise_outlook(study, people) for people, word in words.items())
    assert "no noise" in analysis.noise_outlook(study_of(NUMERIC, 0), 50)


def test_a_study_loads_neither_scipy_nor_scikit_learn():
    script = (
        "import sys; from benchmarks.accuracy_tables import *;"
        "fit(clinic(events(risk), people=3000)(0), 0.02);"
        "assert not {'scipy', 'sklearn'} & set(sys.modules)"
    )
    root = __file__.rsplit("tests", 1)[0]
    subprocess.run([sys.executable, "-c", script], cwd=root, check=True)
