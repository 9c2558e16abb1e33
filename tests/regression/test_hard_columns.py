"""At ε = 1 with a dictionary alone: calendar years, long tails, and ranges far too wide."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.populations import RHO, Population
from fedss.tables.schema import Column
from tests.regression.asking import by_term, fitted, table


def errors(population, formula, term, runs=4, **options):
    """Each run's distance from the fit without noise in its own errors, and its relative width."""
    exact = by_term(fitted(population, formula, **options))[term]
    rows = [
        by_term(fitted(population, formula, rho=RHO, seed=seed, **options))[term]
        for seed in range(runs)
    ]
    assert not any(row["note"] for row in rows)
    return (
        np.array([(row["estimate"] - exact["estimate"]) / row["se"] for row in rows]),
        np.array([row["se"] / exact["se"] for row in rows]),
    )


def survey(*columns):
    frame = table("stevedata/gss_wages")[["realrinc", "gender", "year", "prestg10"]].dropna()
    return Population(frame[::4], columns=columns)


@pytest.mark.parametrize(
    ("formula", "term"),
    [
        ("log(realrinc) ~ gender * year", "gender[T.Male]:year"),
        ("prestg10 ~ year + I(year^2)", "I(year^2)"),
    ],
)
def test_a_calendar_year_needs_no_centring(formula, term):
    distances, widths = errors(survey(), formula, term)
    assert np.abs(distances).max() < 2.5
    assert np.median(widths) < 2


def test_a_predictors_range_may_be_a_hundred_times_too_wide():
    population = survey(Column("year", (), 0, 2e5, declared=True))
    distances, widths = errors(population, "prestg10 ~ gender + year", "year")
    assert np.abs(distances).max() < 2.5
    assert np.median(widths) < 1.6


def test_an_outcomes_range_that_is_far_too_wide_costs_little():
    frame = table("Ecdat/Computers")[["price", "speed", "hd", "premium", "trend"]]
    population = Population(frame, columns=[Column("price", (), 0, 6e5, declared=True)])
    distances, widths = errors(population, "price ~ speed + hd + premium + trend", "trend", 8)
    assert np.abs(distances).max() < 2.5
    assert np.median(widths) < 4


@pytest.mark.parametrize(
    ("outcome", "term", "family"),
    [("funded_amnt", "annual_inc", "linear"), ("num_il_tl", "total_bal_il", "poisson")],
)
def test_a_long_tailed_predictors_slope_is_as_a_rule_within_its_interval(outcome, term, family):
    frame = table("modeldata/lending_club")[[outcome, term, "term", "int_rate"]]
    formula = f"{outcome} ~ {term} + term + int_rate"
    assert abs(errors(Population(frame), formula, term, 6, family=family)[0].mean()) < 2


def test_a_large_study_holds_those_far_out_in_a_predictor():
    frame = table("Ecdat/PSID")[["hours", "earnings", "age"]].dropna()
    population = Population(pd.concat([frame] * 20))
    distances, widths = errors(population, "hours ~ earnings + age", "earnings", 6)
    assert np.abs(distances).max() < 1.5
    assert np.median(widths) < 3


def test_a_large_study_allows_for_clipped_people_who_gather_in_one_level():
    rng, places = np.random.default_rng(0), np.arange(60_000)
    x, y = rng.normal(size=(2, len(places)))
    frame = pd.DataFrame({"x": x, "group": 1 * (places < 6000), "y": y + 10 * (places < 70)})
    distances, widths = errors(Population(frame), "y ~ x + group", "group")
    assert np.abs(distances).max() < 2
    assert np.median(widths) < 2.5


def test_an_almost_exact_outcome_allows_for_the_rounding_of_rows():
    rng, people = np.random.default_rng(0), 40_000
    frame = pd.DataFrame({"age": rng.integers(80, size=people), "g": rng.integers(2, size=people)})
    frame["y"] = 2 * frame.age + 7 * frame.g + 1e-4 * rng.normal(size=people)
    assert np.abs(errors(Population(frame), "y ~ age + g", "g", 2)[0]).max() < 2


@pytest.mark.parametrize("seed", [5, 28, 79])
def test_a_bound_does_not_tighten_past_the_noise_of_the_last_step(seed):
    """The table is synthetic, and its charge is the minutes times a rate, rounded."""
    names = ["total_day_charge", "total_day_minutes", "international_plan"]
    frame, formula = table("modeldata/mlc_churn")[names], "total_day_charge ~ ."
    exact = by_term(fitted(frame, formula))
    for term, row in by_term(fitted(frame, formula, rho=RHO, seed=seed)).items():
        assert abs(row["estimate"] - exact[term]["estimate"]) < 3 * row["se"]


def test_a_splines_knots_lie_among_the_people():
    frame = table("modeldata/wa_churn")[["churn", "tenure"]]
    population = Population(frame, columns=[Column("tenure", (), 0, 1000, declared=True)])
    answer = fitted(population, "churn ~ ns(tenure, 3)", rho=RHO)
    assert answer.details["knots"]["ns(tenure, 3)"][-1] < 1.2 * frame.tenure.max()
