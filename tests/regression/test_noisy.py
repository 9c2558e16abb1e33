"""At ε = 1, on real tables. benchmarks/regression.py is the whole study."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import regression
from benchmarks.populations import RHO, SITES, Population
from benchmarks.regression_tables import TABLES, load
from fedss.analyses.answers import Z95, Results
from fedss.analyses.regression import fit
from fedss.analyses.runner import Run
from fedss.reports.terminal import study_text
from fedss.simulation import noised_total
from fedss.study.questions import Question
from fedss.tables.schema import Column
from tests.regression.asking import by_term, fitted, lost, table


def test_intervals_cover_and_are_not_needlessly_wide():
    """Of 1,000 true 85% intervals, 920 or more would cover less than once in a thousand times."""
    found = pd.concat(
        regression.trials(TABLES[name], load(TABLES[name]), runs, dictionary=alone).assign(
            name=name
        )
        for name, runs, alone in [
            ("nhefs", 50, False),
            ("nhefs", 30, True),
            ("contacts", 15, False),
            ("default", 20, True),
            ("expenses", 20, False),
        ]
    )
    assert found.covered.count() > 1000
    assert found.covered.mean() >= 0.92
    widths = found.groupby("name").width.median()
    assert widths["nhefs"] < 2.7
    assert widths["contacts"] < 2.1


def test_a_focus_narrows_its_own_interval():
    own = TABLES["nhefs"]
    plain, focused = (
        regression.trials(own, load(own), 10, focus=focus).query("term == 'qsmk'").width.median()
        for focus in (False, True)
    )
    assert focused < 0.9 * plain


def crashes():
    frame = table("DAAG/nassCDS")[["dead", "seatbelt", "sex", "ageOFocc", "frontal"]]
    return frame.assign(young=frame.ageOFocc < 30, later=frame.ageOFocc + 5)


@pytest.mark.parametrize("public", [0, 500])
def test_terms_that_cannot_be_had_are_null_and_the_others_stand(public):
    frame = crashes().assign(group=lambda rows: np.where(rows.index % 9 == 0, "safe", "other"))
    frame.loc[frame.group == "safe", "dead"] = "alive"
    frame.loc[:5, "group"] = "tiny"
    formula = "dead ~ seatbelt + sex + group + ageOFocc + later"
    answer = fitted(frame, formula, rho=RHO, public=public)
    assert lost(answer).keys() >= {"group[T.safe]", "group[T.tiny]", "ageOFocc", "later"}
    exact = by_term(fitted(frame, formula))
    for term in ("seatbelt[T.none]", "sex[T.m]"):
        row = by_term(answer)[term]
        assert abs(row["estimate"] - exact[term]["estimate"]) < 1.5 * Z95 * row["se"]
        assert 1 < row["se"] / exact[term]["se"] < 2


def test_adjusted_risks_lie_near_those_without_noise():
    noisy, exact = (
        fitted(crashes(), "dead ~ seatbelt + sex + ageOFocc", focus="seatbelt", rho=rho).details
        for rho in (RHO, None)
    )
    for own, truth in zip(noisy["marginal"], exact["marginal"], strict=True):
        assert own["low"] < truth["estimate"] < own["high"]
        assert own["high"] - own["low"] < 1.6 * (truth["high"] - truth["low"])


def test_a_study_too_small_for_its_budget_says_so():
    answer = fitted(crashes()[:60], "dead ~ seatbelt + sex", rho=RHO)
    assert set(lost(answer).values()) <= {fit.TOO_SMALL, fit.TOO_NOISY}
    assert len(lost(answer)) == 3


@pytest.mark.parametrize("rho", [RHO, None])
@pytest.mark.parametrize("rounds", [1, 2, 3, 4, 5])
def test_few_rounds_give_a_true_interval_or_none(rho, rounds):
    formula = "dead ~ seatbelt + ageOFocc"
    truth = {"seatbelt[T.none]": 1.39, "ageOFocc": 0.0278}  # statsmodels
    answer = fitted(crashes(), formula, rho=rho, rounds=rounds, focus="seatbelt")
    assert answer.rounds <= rounds
    for term, value in truth.items():
        row = by_term(answer)[term]
        assert row["note"] or abs(row["estimate"] - value) < 3 * row["se"]


@pytest.mark.parametrize("gone", SITES[:2])
def test_a_dropped_site_is_no_level_of_site(gone):
    frame = table("AER/CPS1988")[["education", "experience"]]
    frame = frame.assign(site=np.resize([site for site in SITES if site != gone], len(frame)))
    population = Population(frame, columns=[Column("site", SITES, 0, 2, declared=True)])
    rng, question = (
        np.random.default_rng(0),
        Question("regression", "fit", formula="education ~ site"),
    )
    study = population.study([question], rng, public=0)
    with closing(population.snapshot(study, *population.draw(rng))) as snapshot:
        run = Run.start(study, SITES)
        run.lose(gone)
        query = run.ask()
        while query:
            query = run.receive(noised_total(run, query, [snapshot], rng))
    answer = Results.from_message(run.results).answers[0]
    assert (list(by_term(answer)), lost(answer)) == (["Intercept", "site[T.west]"], {})


@settings(max_examples=30)
@given(
    st.sampled_from(["dead ~ seatbelt * sex + ns(ageOFocc, 2)", "ageOFocc ~ seatbelt + frontal"]),
    st.sampled_from([RHO, None]),
    st.lists(st.sampled_from([0, 1e-9, -1, 1, 1e3, 1e8]), min_size=3, max_size=3),
    st.integers(0, 100),
)
def test_no_totals_stop_the_study(formula, rho, scales, seed):
    rng = np.random.default_rng(seed)
    question = Question("regression", "fit", formula=formula, focus="seatbelt")
    run = Run.start(Population(crashes()[:200]).study([question], rng, public=0, rho=rho), SITES)
    query = run.ask()
    while query:
        scale = scales[min(run.results.rounds, 3) - 1]
        shapes = [(part.bound, part.statistic.shape) for part in query.parts]
        query = run.receive([scale * bound * rng.normal(1, 1, shape) for bound, shape in shapes])
    assert "fit" in study_text(Results.from_message(run.results))
