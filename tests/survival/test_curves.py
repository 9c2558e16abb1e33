"""The figures of R 4's survfit, survdiff and svylogrank are written in."""

from contextlib import ExitStack, closing
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fedss
from benchmarks import survival
from benchmarks.populations import RHO, Population
from benchmarks.survival_cohorts import COHORTS
from fedss.analyses.answers import Z95, Answer, Results
from fedss.analyses.planning import load_study
from fedss.analyses.runner import Run
from fedss.errors import InputError
from fedss.reports.page import study_page
from fedss.reports.terminal import study_text
from fedss.simulation import noised_total, snapshot_of
from fedss.study.questions import Question
from fedss.synthetic import DICTIONARY
from fedss.tables.rows import Rows
from fedss.tables.schema import Column
from fedss_client.site.wording import terms_text
from tests.report.studies import read_report


@cache
def cohort(name):
    return COHORTS[name].population()


def asked(population, *, rho=None, rounds=None, seed=0, **options):
    question = Question("survival", "curve", **{"time": "t", "event": "d", **options})
    rng = np.random.default_rng(seed)
    results = population.run([question], rng, resample=False, public=0, rho=rho, rounds=rounds)[0]
    assert "nan" not in (study_text(results) + study_page(results)).replace(",", " ").split()
    return results.answers[0]


def rows(answer, measure, group=None, times=None, cause=None):
    return [
        row
        for row in answer.rows
        if (row["measure"], row["group"], row["cause"]) == (measure, group, cause)
        and (times is None or row["time"] in times)
    ]


def estimates(*where, **more):
    return [row["estimate"] for row in rows(*where, **more)]


def errors(*where, **more):
    return [(row["high"] - row["low"]) / 2 / Z95 for row in rows(*where, **more)]


def synthetic(t, d, g=None, high=100):
    frame = pd.DataFrame({"t": t, "d": d, "g": g or ["a"] * len(t)})
    declared = [Column("t", (), 0, high, declared=True), Column("d", (), 0, 1, declared=True)]
    return Population(frame, columns=[*declared, Column("g", ("a", "b", "c"), 0, 2, declared=True)])


def test_without_noise_a_cohort_in_days_equals_survfit():
    answer = asked(cohort("rotterdam"), by="g", times=(times := (365, 1826, 3652)))
    assert answer.people == {"analysed": 2982, "missing": 0, "events": 1272}
    assert estimates(answer, "at_risk", "1", times) == [329, 185, 25]
    assert estimates(answer, "survival", "0", times) == approx([0.9810, 0.7562, 0.5675], abs=5e-4)
    assert estimates(answer, "survival", "1", times) == approx([0.9734, 0.6410, 0.3920], abs=5e-4)
    assert errors(answer, "survival", "0", times) == approx([0.002655, 0.008413, 0.01085], rel=0.02)
    assert estimates(answer, "restricted_mean", "0") == approx([2822.48], abs=1)
    assert errors(answer, "restricted_mean", "0") == approx([22.54], rel=0.01)
    (median,) = rows(answer, "median", "0")
    assert [median[key] for key in ("estimate", "low", "high")] == approx([4118, 3988, 4614], 0.01)
    assert answer.tests[0]["statistic"] == approx(23.6867, rel=0.005)


def test_without_noise_whole_years_in_a_far_too_wide_range_equal_survfit():
    answer = asked(cohort("prostate, years"), by="g", times=(times := (1, 4, 8)))
    assert estimates(answer, "at_risk", "poor", times) == [2498, 1020, 156]
    assert estimates(answer, "survival", "poor", times) == approx(
        [0.84848, 0.548366, 0.278004], 1e-5
    )
    assert estimates(answer, "median", "mode") + estimates(answer, "median", "poor") == [8, 5]
    assert estimates(answer, "restricted_mean", "poor") == approx([4.904], abs=0.003)
    assert answer.tests[0]["statistic"] == approx(273.421, rel=1e-5)


def test_a_third_code_is_a_competing_risk():
    answer = asked(cohort("prostate, causes"), times=(times := (24, 60, 96)))
    first, second = ((answer, "cumulative_incidence", None, times, cause) for cause in "12")
    assert estimates(*first) == approx([0.025066, 0.0728977, 0.1110269], rel=1e-5)
    assert estimates(*second) == approx([0.0937727, 0.2853441, 0.4588332], rel=1e-5)
    assert errors(*first) == approx([0.00148353, 0.0028869, 0.00418886], rel=0.005)


def test_weights_give_the_robust_errors_and_the_surveys_test():
    population = cohort("flchain, weights")
    answer, weights = asked(population, by="g", times=(times := (1000, 4000))), population.frame.w
    assert estimates(answer, "survival", "F", times) == approx([0.959066, 0.852501], abs=1e-4)
    assert errors(answer, "survival", "F", times) == approx([0.0035088, 0.00691571], rel=0.005)
    assert errors(answer, "restricted_mean", "F") != approx([9.57], rel=0.1)  # as if frequencies
    assert answer.tests[0]["statistic"] == approx(1.544056, rel=0.02)
    assert answer.people["analysed"] == 7874
    assert answer.people["effective"] == round(weights.sum() ** 2 / (weights**2).sum())


@pytest.mark.parametrize("unit", [1e-3, 1e5])
def test_the_unit_of_the_weights_changes_no_interval_and_no_test(unit):
    frame = cohort("flchain, weights").frame[::4]
    plain, scaled = (
        asked(Population(frame.assign(w=frame.w * factor), weights="w"), by="g", times=(2000,))
        for factor in (1, unit)
    )
    assert errors(scaled, "survival", "F", [2000]) == approx(
        errors(plain, "survival", "F", [2000]), 1e-3
    )
    assert scaled.tests[0]["statistic"] == approx(plain.tests[0]["statistic"], 1e-3)


def test_a_persons_rows_all_count_and_are_clustered():
    answer = asked(cohort("colon, by person"), by="g", times=(times := (500, 2000)))
    assert answer.people["analysed"] == 929
    assert estimates(answer, "survival", "Obs", times) == approx([0.752183, 0.475091], abs=5e-4)
    assert errors(answer, "survival", "Obs", times) == approx([0.020639, 0.0268038], rel=0.01)
    assert answer.tests[0]["statistic"] == approx(18.9334, rel=0.1)


def test_an_event_at_or_past_the_declared_maximum_is_censored_there():
    answer = asked(synthetic([10] * 20 + [30] * 40 + [45] * 40, [1] * 100, high=30), times=(30,))
    assert estimates(answer, "survival", times=[30]) == approx([0.8])
    assert answer.people["events"] == 20 and "counts as censored" in answer.notes[0]


def test_negative_times_and_unknown_codes_are_counted_as_missing():
    answer = asked(synthetic([-1] * 6 + [5] * 30, [1] * 16 + [0] * 10 + [7] * 5 + [np.nan] * 5))
    assert answer.people == {"analysed": 20, "missing": 16, "events": 10}


def test_without_noise_small_counts_are_hidden_with_what_would_reveal_them():
    t = [*np.linspace(1, 90, 200), *np.linspace(1, 90, 50), 20, 30, 40]
    answer = asked(synthetic(t, [1] * 253, ["a"] * 200 + ["b"] * 50 + ["c"] * 3), by="g")
    starts = [estimates(answer, "at_risk", group, [0])[0] for group in (None, "a", "b", "c")]
    assert starts == [253, 200, None, None]
    assert {row["estimate"] for row in answer.rows if row["group"] == "c"} <= {None, 0}
    left = [round(200 * value) for value in [1, *estimates(answer, "survival", "a")]]
    assert len(left) > 20 and not set(-np.diff(left)) & {1, 2, 3, 4}


@pytest.mark.parametrize("rounds", [1, 2, 3])
@pytest.mark.parametrize("name", ["nwtco", "prostate, causes", "flchain, weights"])
def test_with_noise_every_figure_is_possible_however_few_the_rounds(name, rounds):
    answer = asked(cohort(name), rho=RHO / 3, rounds=rounds, by="g")
    for group in dict.fromkeys(row["group"] for row in answer.rows):
        assert (np.diff(estimates(answer, "survival", group)) <= 0).all()
    given = [row for row in answer.rows if row["estimate"] is not None]
    assert len(given) > 30
    for row in given:
        assert 0 <= row["low"] <= row["estimate"] <= (row["high"] or np.inf)
        assert row["measure"] not in ("survival", "cumulative_incidence") or row["high"] <= 1


@pytest.mark.parametrize("rho", [None, RHO])
@pytest.mark.parametrize(
    ("t", "d"), [([np.nan], [1]), ([3], [1]), ([0] * 900, [1] * 900), ([100] * 900, [0] * 900)]
)
def test_a_degenerate_cohort_is_answered_and_each_null_says_why(t, d, rho):
    answer = asked(synthetic(t, d), rho=rho, by="g", times=(0, 50))
    nulls = [row for row in answer.rows if row["estimate"] is None]
    assert nulls and all(row["note"] for row in nulls)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"by": "age"}, "has no levels"),
        ({"time": "size"}, "no length of time"),
        ({"event": "age"}, "runs from"),
        ({"times": (1e6,)}, "outside the range"),
    ],
)
def test_what_cannot_be_asked_is_refused_with_the_cure(options, said):
    with pytest.raises(InputError, match=said):
        asked(cohort("rotterdam"), **options)


def test_intervals_hold_on_resamples_of_a_real_cohort():
    _, found = survival.study(COHORTS["rotterdam"], 60, np.random.default_rng(2))
    assert min(found["set times"], found["survival"]) > 0.91
    assert found["width"] < 1.3 and found["alarms"] < 0.15


def test_a_site_that_does_not_answer_is_no_group(tmp_path):
    frame = cohort("nwtco").frame[["t", "d"]]
    fedss.init(tmp_path, public=frame[::20], sites=["a", "b", "c"], by_site=True)
    fedss.ask("survival", tmp_path, time="t", event="d", by="site")
    study, rng = load_study(tmp_path / "study.toml"), np.random.default_rng(0)
    run = Run.start(study, ["a", "b", "c"])
    run.lose("a")
    with ExitStack() as stack:
        parts = {"b": frame[:1000], "c": frame[1000:]}
        snapshots = [
            stack.enter_context(
                closing(snapshot_of(study.terms, site, [Rows(part.to_numpy(), None)]))
            )
            for site, part in parts.items()
        ]
        query = run.ask()
        while query is not None:
            query = run.receive(noised_total(run, query, snapshots, rng))
    answer = Answer.from_message(run.results.answers[0])
    sizes = {row["group"]: row["estimate"] for row in answer.rows if row["time"] == 0}
    assert sizes == approx({None: 4028, "b": 1000, "c": 3028}, abs=100)
    assert answer.tests[0]["df"] == 1


def test_yes_is_the_event_even_where_it_is_declared_first():
    words = pd.Categorical(["yes"] * 10 + ["no"] * 30, ["yes", "no"])
    answer = asked(Population(pd.DataFrame({"t": range(40), "d": words})))
    assert answer.people["events"] == 10 and answer.details["causes"] == ["yes"]


@pytest.mark.parametrize("rho", [None, RHO])
@pytest.mark.parametrize("name", ["prostate, causes", "colon, by person", "flchain, weights"])
def test_no_totals_however_absurd_stop_the_study(name, rho):
    rng, cox = np.random.default_rng(0), "Surv(t / 2, t, d) ~ g + strata(t > 30)"
    plan = [
        Question("survival", "curve", time="t", event="d", by="g"),
        Question("regression", "cox", formula=cox),
    ]
    study = cohort(name).study(plan, rng, rho=rho)
    for _ in range(2):
        run = Run.start(study, study.terms.sites)
        query = run.ask()
        while query is not None:
            shapes = [part.statistic.shape for part in query.parts]
            sizes = rng.choice([0, -1, 1, 1e3, 1e7], len(shapes))
            totals = [size * rng.normal(0.5, 1, x) for size, x in zip(sizes, shapes, strict=True)]
            query = run.receive(totals)
        assert "curve" in study_page(Results.from_message(run.results))


def test_with_noise_a_count_of_nobody_is_printed_as_an_upper_limit():
    question = Question("survival", "curve", time="t", event="d", by="g")
    population, rng = synthetic([1, 2] * 500, [0, 1] * 500), np.random.default_rng(0)
    lines = study_text(population.run([question], rng, public=0)[0]).splitlines()
    full, empty = (next(x for x in lines if x.split()[:1] == [group]) for group in "ab")
    assert (full.count("≤"), empty.count("≤")) == (0, 2)


def test_yes_is_the_event_among_competing_ones():
    words = pd.Categorical(["yes"] * 10 + ["no"] * 30 + ["moved"] * 20, ["yes", "no", "moved"])
    answer = asked(Population(pd.DataFrame({"t": range(60), "d": words})))
    assert answer.people["events"] == 10 and answer.details["causes"] == ["yes", "moved"]


def test_people_who_leave_shortly_before_the_declared_maximum_raise_no_note():
    population = synthetic([10] * 2000 + [30.999] * 2000, [1] * 2000 + [0] * 2000, high=31)
    assert not asked(population).notes and not asked(population, rho=RHO).notes


@pytest.mark.parametrize(("own", "end"), [("", "6.998"), ("years,0,6.5,,\n", "6.5")])
def test_a_maximum_that_follows_from_dates_raises_no_note_and_is_rounded(tmp_path, own, end):
    (dictionary := tmp_path / "columns.csv").write_text(DICTIONARY + own, "utf-8")
    options = {"columns": "stroke", "derive": ["years = years(enrolled, last_seen)"]}
    fedss.init(tmp_path / "s", dictionary=dictionary, sites="a,b,c", no_noise=True, **options)
    fedss.ask("survival", tmp_path / "s", time="years", event="stroke")
    ends = {"last_seen": ["2017-01-01", "2021-12-31"] * 30, "stroke": ["yes", "no"] * 30}
    model = fedss.simulate(tmp_path / "s", data=[pd.DataFrame({"enrolled": "2015-01-01"} | ends)])
    assert len(fedss.answers(model)["survival"].notes) == bool(own)
    assert f"just before {end}." in read_report(model, tmp_path).text
    assert f"(0 to {end})" in terms_text(load_study(tmp_path / "s/study.toml").terms, "a")
