"""A model from one study, validated in another, has the figures of its own predictions."""

from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import fedss
from fedss.errors import InputError
from tests.report.studies import people, read_report

ROWS = people(1500, seed=2, binary=True)


def study(folder, rows, ward="east|north|west", y="no|yes", **options):
    entries = [
        ("ward", None, None, ward),
        ("y", None, None, y),
        ("dose", 0, 10, None),
        ("age", 20, 80, None),
    ]
    dictionary = pd.DataFrame(entries, columns=["name", "min", "max", "levels"])
    dictionary = dictionary[dictionary.name.isin(rows.columns)]
    fedss.init(folder, dictionary=dictionary, sites="a,b,c", no_noise=True, **options)
    return folder


def run(folder, rows):
    return fedss.simulate(folder, data=[rows[at::3] for at in range(3)], seed=0)


def validated(folder, model, rows, by=None, **options):
    fedss.ask("validation", study(folder, rows, **options), outcome="y", model=model, by=by)
    return fedss.answers(run(folder, rows))["validation"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    rows, found = people(2000, binary=True), {}
    asks = {"prediction": {"outcome": "y"}, "regression": {"formula": "y ~ age + ward"}}
    for name, kinds in {
        "prediction": ["prediction"],
        "regression": ["regression"],
        "both": asks,
    }.items():
        folder = study(tmp_path_factory.mktemp(name), rows)
        for kind in kinds:
            fedss.ask(kind, folder, **asks[kind])
        found[name] = run(folder, rows)
    return found


@pytest.mark.parametrize("kind", ["prediction", "regression"])
def test_levels_in_another_order_and_absent_or_new_ones_are_matched_by_text(tmp_path, models, kind):
    rows = ROWS.replace({"ward": {"north": "south"}})
    rows.loc[:99, "ward"] = None
    answer = validated(tmp_path, models[kind], rows, ward="west|south|east", y="yes|no")
    rows = (
        rows[rows.ward != "south"]
        .assign(p=lambda x: fedss.predict(models[kind], x))
        .dropna(subset="p")
    )
    assert answer.people["analysed"] == len(rows)
    assert answer.rows[0]["estimate"] == pytest.approx(
        roc_auc_score(rows.y == "yes", rows.p), abs=1e-4
    )
    assert answer.rows[1]["estimate"] == pytest.approx(
        ((rows.y == "yes") - rows.p).pow(2).mean(), abs=1e-4
    )
    assert "“south”" in answer.notes[0]


def test_by_site_the_report_has_a_plot_and_figures_for_each(tmp_path, models):
    answer = validated(tmp_path, models["prediction"], ROWS, by="site", by_site=True)
    assert [row["group"] for row in answer.rows[::4]] == [None, "a", "b", "c"]
    assert (
        "better than chance" in " ".join(answer.text.split()) and "Calibration slope" in answer.text
    )
    page = read_report(tmp_path / "model.fedss", tmp_path)
    assert (
        len(
            [x for x in page.all("svg") if "Observed against" in x.attributes.get("aria-label", "")]
        )
        == 4
    )


def test_a_model_of_the_first_release_is_validated(tmp_path):
    with ZipFile(Path(__file__).parents[1] / "released" / "0.1.0.zip") as archive:
        model, data = (archive.extract(name, tmp_path) for name in ("summary.fedss", "rows.csv"))
    rows = pd.read_csv(data)
    fedss.init(tmp_path / "study", public=rows, sites="a,b,c", no_noise=True)
    fedss.ask("validation", tmp_path / "study", outcome="y", model=model)
    answer = fedss.answers(run(tmp_path / "study", rows))["validation"]
    assert answer.rows[0]["estimate"] == pytest.approx(
        r2_score(rows.y, fedss.predict(model, rows)), abs=1e-3
    )


def test_what_cannot_be_validated_is_refused_with_its_cure(tmp_path, models):
    with ZipFile(Path(__file__).parents[1] / "released" / "0.1.0.zip") as archive:
        counts = archive.extract("counts.fedss", tmp_path)
    folder = study(tmp_path / "study", ROWS.drop(columns="age"))
    refusals = [
        ({"model": counts}, "a counts model.*--score"),
        ({"model": models["both"]}, "“prediction” and “regression”"),
        ({"model": models["prediction"]}, 'needs a column "age"'),
        ({}, "either --model"),
        ({"score": "dose", "by": "dose"}, "needs levels"),
    ]
    for options, said in refusals:
        with pytest.raises(InputError, match=said):
            fedss.ask("validation", folder, outcome="y", **options)


def judged(answer, rows, level, chance):
    """The answer is of this level, with the figures of these chances of it."""
    assert answer.as_json()["questions"]["validation"]["event"] == level
    auc = roc_auc_score(rows.y == level, chance)
    assert auc > 0.6 and answer.rows[0]["estimate"] == pytest.approx(auc, abs=1e-3)


@pytest.mark.parametrize(
    ("theirs", "formula", "predicted", "ours", "event", "agree"),
    [
        ("yes|no", "y ~ age", "yes", "yes|no", "yes", True),
        ("yes|no", "y ~ age", "yes", "no|yes", "yes", True),
        ("yes|no", None, "no", "yes|no", "yes", False),
        ("True|False", None, "False", "no|yes", "yes", False),
        ("ill|well", "y ~ age", "well", "Well|Ill", "Ill", False),
        ("ill|well", None, "well", "well|sick", "sick", False),
        ("ill-|ill", "y ~ age", "ill", "ill-|ill", "ill", True),
        ("no|yes", "y == 'no' ~ age", "no", "yes|no", "yes", False),
    ],
)
def test_the_event_is_yes_or_else_the_second_level_and_is_matched_by_text(
    tmp_path, theirs, formula, predicted, ours, event, agree
):
    def spelt(levels):
        words = sorted(levels.split("|"), key=lambda x: x.lower() in ("yes", "true", "ill", "sick"))
        return ROWS.replace({"y": dict(zip(("no", "yes"), words, strict=True))})

    folder, rows = study(tmp_path / "first", ROWS, y=theirs), spelt(theirs)
    options = {"formula": formula} if formula else {"outcome": "y"}
    fedss.ask("regression" if formula else "prediction", folder, **options)
    chance = fedss.predict(model := run(folder, rows), rows)
    assert roc_auc_score(rows.y == predicted, chance) > 0.6
    assert formula or f"“y” = “{predicted}”" in " ".join(fedss.show(model).split())
    assert ("as a regression gives" in " ".join(fedss.show(model).split())) == (
        not formula and event == "yes"
    )
    answer = validated(tmp_path / "second", model, spelt(ours), y=ours)
    judged(answer, spelt(ours), event, chance if agree else 1 - chance)
    assert any("was taken as" in note for note in answer.notes) == (event == "sick")


@pytest.mark.parametrize(
    ("score", "levels", "y", "words"),
    [
        ("age", "no|yes", "yes|no", ("no", "yes")),
        ("ward", "yes|no", "no|yes", ("no", "yes")),
        ("ward", "no|yes", "yes|no", ("no", "yes")),
        ("ward", "ill|well", "well|ill", ("well", "ill")),
    ],
)
def test_a_score_is_of_the_event_in_any_order_of_levels(tmp_path, score, levels, y, words):
    old = ROWS.age > 50
    rows = ROWS.assign(ward=[words[x] for x in old], y=[words[x == "yes"] for x in ROWS.y])
    fedss.ask("validation", study(tmp_path, rows, ward=levels, y=y), outcome="y", score=score)
    answer = fedss.answers(run(tmp_path, rows))["validation"]
    judged(answer, rows, words[1], rows.age if score == "age" else old)
