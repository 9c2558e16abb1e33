"""From a dictionary to a plan: what the terms hold, and how the budget is shared."""

import json

import numpy as np
import pandas as pd
import pytest

import fedss
from fedss.analyses.planning import load_study
from fedss.errors import InputError
from fedss.study.terms import Terms
from fedss.v1 import study_pb2

DICTIONARY = """\
name,min,max,levels,type
age,0,110,,
weight,30,200,,
height,120,220,,
arm,,,usual|new,
died,,,no|yes,
admitted,2020-01-01,2020-12-31,,date
left,2020-01-01,2021-12-31,,date
bmi,10,60,,
"""
DERIVED = ["bmi = weight / (height / 100)^2", "stay = days(admitted, left)", "old = age >= 75"]
SITES = ["north", "south", "west"]


def patients(count, seed):
    rng = np.random.default_rng(seed)
    age, admitted = rng.uniform(5, 95, count).round(), rng.integers(18262, 18600, count)
    stay = rng.integers(1, 30, count)
    dates = {"admitted": admitted, "left": admitted + stay}
    return pd.DataFrame(
        {
            "age": age,
            "weight": rng.uniform(50, 110, count).round(),
            "height": rng.uniform(150, 200, count).round(),
            "arm": rng.choice(["usual", "new"], count),
            "died": np.where(rng.logistic(size=count) < (stay - 15) / 4, "yes", "no"),
            **{name: days.astype("datetime64[D]").astype(str) for name, days in dates.items()},
        }
    )


@pytest.fixture
def init(tmp_path):
    (path := tmp_path / "columns.csv").write_text(DICTIONARY)
    given = {"dictionary": path, "sites": SITES, "derive": DERIVED, "where": "age >= 18"}
    return lambda **options: fedss.init(tmp_path / "study", **given | options).parent


def loaded(folder):
    return load_study(folder / "study.toml")


def test_derived_columns_get_their_ranges_from_their_inputs_or_the_dictionary(init):
    folder = init(by_site=True, reserve=1)
    found = {c.name: c.levels or (c.low, c.high) for c in loaded(folder).terms.columns}
    assert found == {
        "age": (0, 110),
        "weight": (30, 200),
        "height": (120, 220),
        "arm": ("usual", "new"),
        "died": ("no", "yes"),
        "site": tuple(SITES),
        "bmi": (10, 60),
        "stay": (0, 730),
        "old": ("no", "yes"),
    }


def test_the_dictionary_wins_over_public_rows_that_lack_columns_and_levels(init):
    public = patients(200, 0).assign(arm="new", note=1).drop(columns="died")
    study = loaded(init(public=public, reserve=1))
    names = [column.name for column in study.terms.columns]
    rows, adults = pd.DataFrame(study.public, columns=names), public[public.age >= 18]
    assert study.terms.columns[0].low == 0 and study.terms.columns[3].levels == ("usual", "new")
    assert rows.died.isna().all() and (rows.arm == 1).all()
    stay = pd.to_datetime(adults.left) - pd.to_datetime(adults.admitted)
    np.testing.assert_array_equal(rows.stay, stay.dt.days)


@pytest.mark.parametrize(
    ("derive", "cause"),
    [("ratio = weight / age", "Give it a row in the dictionary"), ("end = left + 1", "is a date")],
)
def test_a_derived_column_needs_a_range_and_is_never_a_date(init, derive, cause):
    with pytest.raises(InputError, match=cause):
        init(derive=derive)


def test_questions_get_names_and_share_what_is_not_given_or_reserved(init, command):
    folder = init(reserve=0.2, expected_rows=5000)
    command("ask", "prediction", folder, "--outcome", "died", "--share", 0.5)
    assert "With 5,000 people" in command("ask", "prediction", folder, "--outcome", "bmi").stdout
    few = loaded(folder).terms.rounds
    printed = command("ask", "prediction", folder, "--outcome", "age", "--json").stdout
    shares = {name: one["share"] for name, one in json.loads(printed)["questions"].items()}
    assert shares == pytest.approx({"prediction": 0.5, "prediction-2": 0.15, "prediction-3": 0.15})
    terms = loaded(folder).terms
    assert {question.name: question.share for question in terms.plan} == shares
    assert terms.rounds > few


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"outcome": "deid"}, 'nearest is "died"'),
        ({"outcome": "died", "where": "left > '2020-05-05'"}, "is a date"),
        ({"outcome": "left"}, "is a date"),
        ({"outcome": "died", "where": "site == 'north'"}, "--by-site"),
        ({"outcome": "died", "share": 0.9}, "add up to 110%"),
        ({"outcome": "died", "share": 1e-9}, "is tiny"),
        ({"outcome": "died", "share": 0}, "above 0"),
        ({"outcome": "died", "name": "../x"}, "cannot name a question"),
        ({"outcome": "died", "name": "Prediction"}, "twice"),
        ({"outcome": "died", "by": "arm"}, "takes no --by"),
        ({}, "needs --outcome"),
    ],
)
def test_a_question_that_cannot_be_asked_leaves_the_plan_as_it_was(init, options, cause):
    folder = init(reserve=0.2, outcome="died")
    before = (folder / "study.toml").read_bytes()
    with pytest.raises(InputError, match=cause):
        fedss.ask("prediction", folder, **options)
    assert (folder / "study.toml").read_bytes() == before


def test_the_plan_tells_of_budget_that_is_unused_and_of_too_few_rounds(init, command):
    folder = init(rounds=4, derive="days = days(admitted, left)")
    assert "unused  70%" in command("ask", "table", folder, "--share", 0.3).stdout
    printed = command("ask", "prediction", folder, "--outcome", "died")
    assert "unused" not in printed.stdout and "rounds = 4" in printed.stderr


def test_a_study_with_nothing_to_ask_is_not_run(init):
    with pytest.raises(InputError, match="fedss ask"):
        loaded(init())


def test_a_plan_is_simulated_and_predicts_from_the_files_own_columns(init):
    folder, tables = init(by_site=True, no_noise=True), [patients(600, seed) for seed in range(3)]
    tables[1].loc[:99, "died"] = None
    fedss.ask("prediction", folder, outcome="died", columns="stay,bmi", where="site != 'north'")
    fedss.ask("prediction", folder, outcome="weight", name="weight")
    model = fedss.simulate(folder, data=tables)
    found, adults = fedss.answers(model), [table[table.age >= 18] for table in tables]
    assert found["prediction"].people["analysed"] == pd.concat(adults[1:]).died.count()
    assert found["weight"].people["analysed"] == sum(map(len, adults))
    assert set(found["prediction"].to_frame()) >= {"measure", "estimate", "low", "high"}

    new = patients(500, 9)
    with pytest.raises(InputError, match="--question"):
        fedss.predict(model, new)
    risk = fedss.predict(model, new.drop(columns=["age", "arm", "died"]), question="prediction")
    assert np.corrcoef(risk, new.died == "yes")[0, 1] > 0.55


def test_all_that_a_site_is_shown_is_inside_the_hash_and_nothing_else_is_accepted(init):
    terms = loaded(init(reserve=0.2, outcome="died")).terms
    message = study_pb2.Terms.FromString(terms.content)
    assert (message.where, message.reserve) == ("age >= 18", 0.2)
    assert [one.expression for one in message.derived] == [d.split(" = ")[1] for d in DERIVED]
    message.plan[0].MergeFromString(b"\xf8\x01\x01")
    with pytest.raises(InputError, match="does not know"):
        Terms.parse(message.SerializeToString())
