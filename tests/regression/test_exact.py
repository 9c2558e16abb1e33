"""Without noise, against statsmodels. Figures of R 4 (`survey`, `splines`) are written in."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import fedss
from benchmarks.populations import Population
from fedss.analyses.regression import fit, predictor
from fedss.analyses.stored import results_of as results_in
from fedss.formulas.building import columns, evaluate
from fedss.formulas.splines import natural_spline
from fedss.models import load_model
from fedss.tables.schema import Column
from tests.regression.asking import by_term, fitted, lost, results_of, table

FAMILIES = {
    "linear": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}
SVYGLM = {
    "Intercept": (-3.4789285875, 0.2525033452),
    "gender[T.Male]": (0.3575877132, 0.1473659892),
    "importance[T.very]": (3.1952128785, 0.2612564643),
}


def oracle(formula, frame, family, offset=None, **options):
    model = smf.glm(formula.replace("^", "**"), frame, family=FAMILIES[family], offset=offset)
    return model.fit(tol=1e-12, **(options or {"cov_type": "HC0"}))


def assert_equal(answer, expected, terms=None):
    rows = by_term(answer)
    for name in terms or expected.params.index:
        row, se = rows[name.replace(" ** ", "^").replace("np.", "")], expected.bse[name]
        assert row["estimate"] == approx(expected.params[name], abs=1e-4 * se), name
        assert row["se"] == approx(se, rel=1e-4), name


def doctors():
    frame = table("AER/NMES1988")[["visits", "hospital", "age", "income", "chronic", "school"]]
    others = table("AER/NMES1988")[["health", "gender", "insurance"]]
    return frame.assign(admitted=(frame.hospital > 0) * 1, **others)


@pytest.mark.parametrize("public", [0, 100])
@pytest.mark.parametrize(
    ("family", "formula"),
    [
        ("linear", "visits ~ health * gender + age + I(age^2) + income"),
        ("linear", "income ~ 0 + health + school"),
        ("logistic", "admitted ~ health + gender * chronic + np.log(age) + income"),
        ("poisson", "visits ~ health + insurance + chronic + income"),
    ],
)
def test_estimates_and_errors_equal_statsmodels_in_at_most_ten_rounds(family, formula, public):
    answer = fitted(doctors(), formula, family=family, public=public)
    assert_equal(answer, oracle(formula, doctors(), family))
    assert answer.rounds <= 10


def test_the_joint_test_and_the_covariance_equal_statsmodels():
    formula = "admitted ~ health * gender"
    answer, expected = fitted(doctors(), formula), oracle(formula, doctors(), "logistic")
    test = next(test for test in answer.tests if test["term"] == "health:gender")
    wald = expected.wald_test(np.eye(6)[4:], scalar=True)
    assert (test["statistic"], test["df"], test["p"]) == approx(
        (wald.statistic, 2, wald.pvalue), rel=1e-3
    )
    assert answer.details["covariance"] == approx(expected.cov_params().to_numpy(), rel=1e-3)


def test_offsets_conditions_and_calculations_mean_what_they_say():
    frame = doctors().assign(years=lambda rows: rows.age * 10 - 60)
    answer = fitted(
        frame, "visits ~ I(income / (school + 1)) + offset(log(age * 10 - 60))", family="poisson"
    )
    expected = oracle("visits ~ I(income / (school + 1))", frame, "poisson", np.log(frame.years))
    assert_equal(answer, expected)
    answer = fitted(frame, "visits > 3 and hospital == 0 ~ I(chronic >= 2)")
    frame = frame.assign(y=((frame.visits > 3) & (frame.hospital == 0)) * 1, x=frame.chronic >= 2)
    slope = oracle("y ~ x", frame, "logistic").params.iloc[1]
    assert by_term(answer)["I(chronic >= 2)[T.yes]"]["ratio"] == approx(np.exp(slope))


def test_errors_are_clustered_by_person_and_incomplete_people_are_counted():
    frame = table("AER/PSID7682")[["wage", "union", "experience", "id"]]
    frame = frame.assign(wage=frame.wage.where(frame.id > 20))
    answer = fitted(Population(frame, person="id"), "log(wage) ~ union + experience")
    frame = frame.dropna()
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": frame.id, "use_correction": False}}
    assert_equal(answer, oracle("np.log(wage) ~ union + experience", frame, "linear", **clusters))
    assert answer.people == {"analysed": 575, "missing": 20}


def test_weighted_figures_equal_svyglm():
    frame = table("carData/CES11")[["abortion", "gender", "importance", "weight"]]
    answer = fitted(Population(frame, weights="weight"), "abortion ~ .")
    for term, (estimate, se) in SVYGLM.items():
        assert by_term(answer)[term]["estimate"] == approx(estimate, abs=1e-4 * se)
        # R multiplies the variance by n / (n − 1).
        assert by_term(answer)[term]["se"] * (2231 / 2230) ** 0.5 == approx(se, rel=1e-4)
    assert answer.people["effective"] == round(frame.weight.sum() ** 2 / (frame.weight**2).sum())


def test_the_spline_basis_is_that_of_r():
    x = np.array([[10.0], [70], [100]])
    basis = evaluate([natural_spline(columns(0), np.array([25.0, 66, 76, 95]))], x)[0]
    expected = [
        [0.1433620271, -0.3621777527, 0.2188157256],
        [0.4379348388, 0.4412232887, -0.2619747025],
        [-0.4865944096, 0.4398174558, 1.0467769538],
    ]
    assert basis == approx(np.array(expected))


def test_predictions_with_a_spline_equal_those_of_patsys_own_basis():
    results = results_of(doctors(), "admitted ~ ns(income, 4) + gender")
    low, *inner, high = results.answers[0].details["knots"]["ns(income, 4)"]
    spline = f"cr(income, knots={inner}, lower_bound={low}, upper_bound={high})"
    expected = oracle(
        f"admitted ~ 0 + {spline} + I(1.0 * (gender == 'male'))", doctors(), "logistic"
    )
    places, predict = predictor(results.answers[0], results.terms)
    values = Population(doctors()).values[:, places]
    assert predict(values) == approx(expected.fittedvalues.to_numpy(), abs=1e-6)


def test_adjusted_risks_are_the_models_means_with_delta_method_intervals():
    formula, frame = "admitted ~ insurance * chronic + age", doctors()
    expected = oracle(formula, frame, "logistic")
    difference, ratio = fitted(frame, formula, focus="insurance").details["marginal"]
    no, yes = (expected.predict(frame.assign(insurance=level)).mean() for level in ("no", "yes"))
    assert (difference["estimate"], ratio["estimate"]) == approx((yes - no, yes / no), rel=1e-5)
    draws = np.random.default_rng(0).multivariate_normal(
        expected.params, expected.cov_params(), 2000
    )
    x = np.c_[np.ones(len(frame)), np.zeros(len(frame)), frame.chronic, 0 * frame.age, frame.age]
    treated = x + np.c_[0 * x[:, 0], x[:, 0], 0 * x[:, 0], frame.chronic, 0 * x[:, 0]]
    spread = (1 / (1 + np.exp(-treated @ draws.T)) - 1 / (1 + np.exp(-x @ draws.T))).mean(0).std()
    assert difference["high"] - difference["low"] == approx(2 * 1.96 * spread, rel=0.06)


def test_separation_collinearity_and_an_empty_level_cost_those_terms_alone():
    frame = doctors().assign(twice=lambda rows: 2 * rows.school + rows.chronic)
    frame.loc[frame.health == "excellent", "admitted"] = 0
    levels = Column("health", ("average", "excellent", "poor", "unheard"), 0, 3, declared=True)
    population = Population(frame, columns=[levels])
    answer = fitted(population, "admitted ~ health + age + school + chronic + twice")
    collinear = dict.fromkeys(["health[T.unheard]", "school", "chronic", "twice"], fit.COLLINEAR)
    assert lost(answer) == {"health[T.excellent]": fit.SEPARATED, **collinear}
    rest = frame[frame.health != "excellent"]
    expected = oracle("admitted ~ health + age + school + chronic", rest, "logistic")
    assert_equal(answer, expected, ["Intercept", "health[T.poor]", "age"])


def test_complete_separation_gives_no_estimate():
    answer = fitted(doctors().assign(old=lambda rows: (rows.age > 7.45) * 1), "old ~ age + gender")
    assert len(lost(answer)) == 3
    answer = fitted(doctors(), "admitted ~ age + gender", where="hospital == 0")
    assert list(lost(answer).values()) == [fit.SEPARATED] * 3


def test_a_few_events_are_hidden_with_the_fit_that_would_tell_their_number():
    answer = fitted(doctors().assign(rare=lambda rows: (rows.index < 3) * 1), "rare ~ 1")
    assert (lost(answer), answer.people["events"]) == ({"Intercept": fit.TOO_FEW}, None)


@pytest.mark.parametrize(
    ("level", "hidden"),
    [("rare", {"kind[T.rare]"}), ("a rare", {"Intercept", "kind[T.female]", "kind[T.male]"})],
)
def test_what_rests_on_a_few_people_is_hidden(level, hidden):
    frame = doctors().assign(kind=lambda rows: rows.gender.where(rows.index > 2, level))
    results = results_of(frame, "visits ~ kind + age")
    assert lost(results.answers[0]) == dict.fromkeys(hidden, fit.TOO_FEW)
    if results.answers[0].model:
        places, predict = predictor(results.answers[0], results.terms)
        assert np.isnan(predict(Population(frame).values[:5, places])).tolist() == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_outliers_and_units_far_from_the_declared_ones_are_not_clipped(scale):
    frame = doctors().assign(income=lambda rows: rows.income * scale)
    frame.loc[0, "visits"] = 1e5
    frame.loc[1, "age"] = 1e4
    ranges = [Column(name, (), 0, 100) for name in ("visits", "age")]
    answer = fitted(Population(frame, columns=ranges), formula := "visits ~ age + income + gender")
    expected = oracle(formula, frame.assign(income=frame.income / scale), "linear")
    assert_equal(answer, expected, ["Intercept", "age", "gender[T.male]"])


def test_real_processes_give_the_pooled_fit_and_its_predictions(federation):
    federation.plan(rows=300, no_noise=True, by_site=True)
    frame = pd.concat(
        pd.DataFrame(rows).assign(site=name) for name, rows in federation.tables.items()
    )
    fedss.ask("regression", federation.study, formula="y > 0.5 ~ x * site + group")
    federation.serve()
    federation.all_take_part()
    answer = results_in(load_model(federation.model)).answers[0]
    expected = oracle("high ~ x * site + group", frame.assign(high=(frame.y > 0.5) * 1), "logistic")
    assert_equal(answer, expected)
    predicted = fedss.predict(federation.model, frame, as_frame=True)["prediction"]
    assert predicted.to_numpy() == approx(expected.fittedvalues.to_numpy(), abs=1e-5)
