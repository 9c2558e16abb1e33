"""The default estimator, against a pooled kernel model and against its own promises."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from benchmarks.accuracy_pooled import pooled_scores, score, share
from benchmarks.accuracy_tables import (
    FAMILIES,
    SITES,
    answer_of,
    as_dictionary,
    clinic,
    events,
    family,
    normal,
    predictions,
    risk,
    rows_of,
    study_of,
    with_error,
)
from fedss.analyses.answers import Answer
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.runner import Run
from fedss.analyses.seam import Context, Subject, prepare
from fedss.kernels import KERNELS
from fedss.queries.query import Query
from fedss.queries.writing import query_message
from fedss.simulation import noised_total
from fedss.study.epsilon import rho_for
from fedss.tables.schema import Column

RHO = rho_for(1)
NUMERIC = clinic(with_error(risk, 1), (-10, 15), people=4000)(1)
BINARY = clinic(events(risk), people=4000)(1)
SKEWED = FAMILIES["skewed, in dollars"](1)
BOTH = pytest.mark.parametrize("table", [NUMERIC, BINARY], ids=["numeric", "binary"])
EITHER_NOISE = pytest.mark.parametrize("rho", [0, RHO], ids=["exact", "noisy"])


def scored(table, answer):
    return score(table.columns, table.test, predictions(table, answer))


def model_of(table, rho, **options):
    return SummaryModel.parse(answer_of(table, rho, **options).model)


def transcript(table, rho, rounds=None, spoil=lambda sums: sums):
    """The study, each (state, query, total), and the answer."""
    study, rng, steps = study_of(table, rho, rounds), np.random.default_rng(0), []
    query = (run := Run.start(study, SITES)).ask()
    with rows_of(table, study) as snapshot:
        while query:
            total = list(map(spoil, noised_total(run, query, [snapshot], rng)))
            steps.append((run.to_bytes(), query, total))
            query = run.receive(total)
    return study, steps, Answer.from_message(run.results.answers[0])


@pytest.mark.parametrize("name", FAMILIES)
def test_awkward_tables_score_nearly_as_pooled_rows_do(name):
    table = FAMILIES[name](20)
    pooled = pooled_scores(table.columns, table.rows, table.test)["kernel"]
    exact, noisy = answer_of(table, 0), answer_of(table, RHO)
    assert exact.rounds <= 8
    assert share(table.columns, scored(table, exact), pooled) > 0.97
    # From seed to seed, the weakest family has .81 to .98.
    assert share(table.columns, scored(table, noisy), pooled) > 0.8


@EITHER_NOISE
def test_a_dictionary_does_nearly_as_well_as_public_rows(rho):
    public, dictionary = answer_of(NUMERIC, rho), answer_of(as_dictionary(NUMERIC), rho)
    assert scored(NUMERIC, dictionary) > 0.95 * scored(NUMERIC, public)
    assert any("Synthetic rows" in note for note in dictionary.notes)


@EITHER_NOISE
def test_probabilities_are_calibrated(rho):
    predicted = predictions(BINARY, answer_of(BINARY, rho))
    for fifth in np.array_split(np.argsort(predicted), 5):
        assert BINARY.test[fifth, -1].mean() == pytest.approx(predicted[fifth].mean(), abs=0.06)


def test_clipping_leaves_a_skewed_outcome_its_mean():
    predicted = predictions(SKEWED, answer_of(SKEWED, RHO))
    assert predicted.mean() == pytest.approx(SKEWED.test[:, -1].mean(), rel=0.04)


@pytest.mark.parametrize("rounds", [1, 2, 3, 5, 24])
@BOTH
def test_any_limit_on_rounds_is_kept_with_the_budget_and_gives_a_useful_model(table, rounds):
    _, steps, answer = transcript(table, RHO, rounds)
    cost = sum(0.5 / multiplier**2 for _, query, _ in steps for multiplier in query.multipliers)
    assert cost <= RHO
    assert answer.spent * RHO == pytest.approx(cost)
    assert answer.rounds == len(steps) <= rounds
    exact = answer_of(table, 0, rounds=rounds)
    assert exact.rounds <= rounds
    assert share(table.columns, scored(table, answer), scored(table, exact)) > 0.4
    assert scored(table, exact) > (0.73 if table is BINARY else 0.48)


@pytest.mark.parametrize(("table", "rho"), [(BINARY, 0), (SKEWED, RHO)], ids=["exact", "noisy"])
def test_each_step_repeats_from_its_stored_state_and_a_site_accepts_its_query(table, rho):
    study, steps, _ = transcript(table, rho)
    for (state, _, total), (after, query, _) in reversed(list(pairwise(steps))):
        asked = (run := Run.parse(study, state)).receive(total)
        assert run.to_bytes() == after
        assert (message := query_message(asked, 1)) == query_message(query, 1)
        assert Query.from_message(message, len(table.columns), asked.features).size == query.size
    assert len({query.features.hash for _, query, _ in steps if query.features}) <= 2


@pytest.mark.parametrize("scale", [0, -1, 1e4])
@EITHER_NOISE
@BOTH
def test_absurd_totals_still_give_a_finite_model(table, rho, scale):
    rng, few = np.random.default_rng(0), table._replace(rows=table.rows[:50])
    answer = transcript(few, rho, 8, lambda sums: scale * rng.exponential(size=sums.shape))[2]
    assert np.isfinite(predictions(table, answer)).all()


def test_a_linear_kernel_without_noise_is_least_squares():
    table = family(normal(4), with_error(lambda x: x @ [1, -2, 0.5, 1], 1), (-30, 30))(0)
    oracle = (
        LinearRegression().fit(table.rows[:, :-1], table.rows[:, -1]).predict(table.test[:, :-1])
    )
    predicted = predictions(table, answer_of(table, 0, kernel="linear", gamma=0))
    assert predicted == pytest.approx(oracle, abs=0.01)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_kernel_and_the_bandwidth_are_as_given(kernel):
    answer = answer_of(NUMERIC, RHO, kernel=kernel, bandwidth=8)
    found = SummaryModel.parse(answer.model).features.kernel
    assert (found.name, found.gamma) == (
        kernel,
        {"gaussian": 1 / 128, "laplacian": 1 / 8}.get(kernel, 1 / 64),
    )
    assert scored(NUMERIC, answer) > 0.42


def test_a_larger_gamma_keeps_fewer_features_and_the_default_drops_many():
    models = [model_of(NUMERIC, 0, gamma=gamma) for gamma in (0, 0.003, 0.03, 100, None)]
    asked, kept = len(models[0].findings.eigenvalues), [len(one.coefficients) for one in models]
    assert asked == kept[0] > kept[1] > kept[2] > kept[3] == 0
    assert 0 < kept[4] < 0.7 * asked


@pytest.mark.parametrize("people", [0, 30, 300])
def test_a_study_too_small_for_its_noise_is_plain_and_says_what_it_would_take(people):
    table = clinic(events(risk), people=people)(0)
    answers = [answer_of(table, rho_for(0.05), seed) for seed in range(5)]
    assert all("too small" in one.notes[0] and "people or more" in one.notes[0] for one in answers)
    plain = [one for one in answers if np.ptp(predictions(table, one)) == 0]
    assert len(plain) >= 4
    assert all("mean for everyone" in one.notes[0] and not one.rows for one in plain)
    assert people or all("mean far off" in one.notes[1] for one in plain)


@pytest.mark.parametrize(("people", "span"), [(500, (0, 3000)), (2000, (0, 30_000))])
def test_an_outcome_in_a_sliver_of_its_range_is_found(people, span):
    signal = with_error(lambda x: 1950 + 5 * x[:, 0], 10)
    table = family(normal(2), signal, span, people=people)(0)
    scores = [scored(table, answer_of(table, RHO, seed)) for seed in range(8)]
    assert min(scores) > -0.1
    assert np.median(scores) > 0.08


@EITHER_NOISE
def test_an_outcome_of_pure_chance_is_predicted_by_its_mean(rho):
    table = clinic(with_error(lambda x: 3, 1), (-5, 10), people=4000)(0)
    assert scored(table, answer_of(table, rho)) > -0.01


@EITHER_NOISE
@pytest.mark.filterwarnings("error")
def test_constant_and_empty_columns_and_a_distant_origin_do_no_harm(rho):
    def spoiled(rng, count):
        values = normal(4)(rng, count)
        values[:, 1], values[:, 2], values[:, 3] = 7, np.nan, values[:, 3] + 1e9
        return values

    signal = with_error(lambda x: x[:, 0] + x[:, 3], 0.5)
    table = family(spoiled, signal, (1e9 - 20, 1e9 + 20), people=4000)(0)
    table = table._replace(columns=(*table.columns[:2], Column("x2"), *table.columns[3:]))
    assert scored(table, answer_of(table, rho)) > 0.88


@EITHER_NOISE
def test_where_nearly_everyone_has_an_event_in_some_row_the_risk_is_still_a_rows(rho):
    table = clinic(events(lambda x: risk(x) - 2), people=30_000)(0)
    table = table._replace(persons=np.arange(30_000) // 50)
    rates = [predictions(table, answer_of(table, rho, seed)).mean() for seed in range(3)]
    assert np.mean(rates) == pytest.approx(table.test[:, -1].mean(), abs=0.05)


def test_without_noise_few_people_with_many_unlike_rows_get_the_model_of_the_rows():
    wave = events(lambda x: np.sin(2.5 * x[:, 0]) + x[:, 1] * x[:, 2] / 2)
    rows = family(normal(3), wave, None, people=20_000)(0)
    people = rows._replace(persons=np.arange(20_000) // 100)
    assert scored(people, answer_of(people, 0)) > scored(rows, answer_of(rows, 0)) - 0.005


@EITHER_NOISE
def test_with_persons_the_estimate_is_that_of_all_rows(rho):
    chosen = np.concatenate([np.arange(4000), np.flatnonzero(NUMERIC.rows[:, -1] > 1).repeat(2)])
    pooled = NUMERIC._replace(rows=NUMERIC.rows[chosen])
    answer, exact = answer_of(pooled._replace(persons=chosen), rho), answer_of(pooled, 0)
    assert answer.people["analysed"] == pytest.approx(4000, abs=300 * bool(rho))
    gaps = predictions(pooled, answer) - predictions(pooled, exact)
    assert abs(gaps.mean()) < (0.15 if rho else 0.03)  # counting each person once gives −0.6
    assert gaps.std() < (0.45 if rho else 0.25)


@EITHER_NOISE
@pytest.mark.parametrize("make", [clinic(with_error(risk, 1), (-10, 15)), clinic(events(risk))])
def test_weights_undo_a_sample_that_favours_high_outcomes(make, rho):
    table = make(0)
    weights = np.where(table.rows[:, -1] > 0.5, 100, 400)
    kept = np.random.default_rng(0).random(len(weights)) < 100 / weights
    table = table._replace(
        columns=(Column("w", (), 0, 1000, declared=True), *table.columns),
        rows=np.column_stack([weights, table.rows])[kept],
        **{name: np.insert(getattr(table, name), 0, 100, axis=1) for name in ("public", "test")},
        weights="w",
    )
    answer, outcome = answer_of(table, rho), table.test[:, -1]
    assert predictions(table, answer).mean() == pytest.approx(outcome.mean(), abs=outcome.std() / 8)
    assert answer.rows[0]["low"] - 0.01 < scored(table, answer) < answer.rows[0]["high"] + 0.01
    effective = weights[kept].sum() ** 2 / np.sum(weights[kept] ** 2)
    assert answer.people["effective"] == pytest.approx(effective, rel=0.1)


@pytest.mark.parametrize("people", [20, 4000])
def test_the_exact_method_does_not_magnify_noise(people):
    table = clinic(with_error(risk, 1), (-5, 7), people=people, public=150)(0)
    for seed in range(3):
        assert scored(table, answer_of(table, RHO, seed, method="exact", gamma=0)) > -0.5


def test_the_forecast_improves_with_more_people():
    study = study_of(NUMERIC, RHO)
    analysis, context = prepare(Subject(study, study.terms.plan[0])), Context(5.5, 24, SITES)
    words = {50: "hide", 500: "much", 3000: "some", 100_000: "little"}
    assert all(word in analysis.forecast(context, people) for people, word in words.items())


def test_a_study_loads_neither_scipy_nor_scikit_learn():
    script = (
        "import sys; from benchmarks.accuracy_tables import *;"
        "answer_of(clinic(events(risk), people=3000)(0), 0.02);"
        "assert not {'scipy', 'sklearn'} & set(sys.modules)"
    )
    root = __file__.rsplit("tests", 1)[0]
    subprocess.run([sys.executable, "-c", script], cwd=root, check=True)
