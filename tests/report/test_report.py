import numpy as np
import pytest

import fedss
from fedss.analyses.prediction.effects import effects
from fedss.analyses.prediction.model import SummaryModel
from fedss.errors import InputError
from fedss.models import load_model, new_model, save_model
from tests.report.studies import DICTIONARY, people, read_report, simulated


def cohort(page):
    return next(table for table in page.all("table") if "all sites together" in table.text).rows


def test_a_noisy_report_gives_margins_both_epsilons_and_the_true_ranking(tmp_path):
    model = simulated(tmp_path, people(6000))
    page = read_report(model, tmp_path)
    assert [row[1] for row in page.part("terms").rows[1:]] == ["ε = 1.00", "ε = 1.45"]
    assert all(" to " in row[2] for row in cohort(page)[1:] if row[1] and row[2])
    assert [h.text for h in page.all("h3")][:4] == ["1 age", "2 dose", "3 ward", "4 idle"]
    for text in page.text, fedss.show(model):
        assert "is simulated" in text and "not causes" in text and "Calibration slope" in text


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian", "polynomial"])
def test_an_effect_is_the_mean_prediction_with_the_column_set(tmp_path, kernel):
    rows, options = people(2000, binary=True), {"levels": ["no", "yes"], "no_noise": True}
    file = simulated(tmp_path, rows, settings={"kernel": kernel}, **options)
    model = SummaryModel.parse(file.study.answers[0].model)
    ranked = effects(model)
    assert len(ranked) == 4
    for effect in ranked:
        changed = model.findings.reference.copy()
        changed[:, model.predictors.index(effect.column)] = effect.values[-1]
        assert np.isclose(effect.predictions[-1], model.predict(changed).mean(), atol=3e-3)


def test_a_small_count_is_hidden_with_its_complement_and_is_in_no_chart(tmp_path):
    rows = people(900)
    rows["ward"] = ["north"] * 3 + ["east"] * 297 + ["west"] * 600
    page = read_report(simulated(tmp_path, rows, no_noise=True), tmp_path)
    cells = {row[0]: row[1] for row in cohort(page)}
    assert [cells[w] for w in ("north", "east", "west")] == ["<5", "hidden", "600 (66.7%)"]
    assert "north" not in " ".join(figure.text for figure in page.all("figure"))
    assert "added no noise" in page.text


def test_names_stay_text_and_the_page_loads_nothing(tmp_path):
    names = {"age": "<script>", "dose": '"><img src=x>', "idle": r"$\frac$", "ward": "../病棟"}
    rows = people(900).replace({"west": "</svg><a>"}).rename(columns=names)
    public = rows.drop(columns="y")[:200]
    model = simulated(tmp_path, rows, public=public, title="</title><script>", no_noise=True)
    page = read_report(model, tmp_path)
    assert not [e for e in page.all() if e.tag == "script" or {"src", "href"} & {*e.attributes}]
    assert all(
        name in page.all("div", **{"class": "panels"})[0].text
        for name in [*names.values(), "</svg><a>"]
    )


@pytest.mark.parametrize(
    ("count", "options", "said"),
    [
        (45, {}, "too small"),
        (3, {"no_noise": True}, "fewer than 5 people"),
        (6000, {"rounds": 1}, "no figure for its accuracy"),
        (6000, {"dictionary": DICTIONARY}, "synthetic public rows"),
        (6000, {"person": "pid"}, "all rows with the same “pid”"),
        (6000, {"settings": {"method": "exact", "gamma": 0.01}}, "no measure of accuracy"),
        (900, {"settings": {"method": "exact", "gamma": 0}, "no_noise": True}, "Do not use it"),
    ],
)
def test_an_unusual_study_says_what_it_is(tmp_path, count, options, said):
    pid = np.arange(count) % (3000 if "person" in options else count)
    model = simulated(tmp_path, people(count).assign(pid=pid), **options)
    for text in read_report(model, tmp_path).text, " ".join(fedss.show(model).split()):
        assert said in text and "nan" not in text.split()


def test_a_modules_model_and_the_models_own_path_are_refused(tmp_path):
    with pytest.raises(InputError, match="a counts model"):
        fedss.report(new_model(counts={}), tmp_path / "report.html")
    save_model(new_model(summary={}), path := tmp_path / "model.fedss")
    with pytest.raises(InputError, match="also an input"):
        fedss.report(path, path)


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({"dictionary": DICTIONARY}, "beyond a declared range", "public rows had none"),
        ({"public": people(200)}, "public rows had none", "beyond a declared range"),
        ({"dictionary": DICTIONARY}, "only their total", "a site's own could"),
        ({"dictionary": DICTIONARY, "by_site": True}, "a site's own could", "only their total"),
    ],
)
def test_a_tables_methods_say_only_what_was_done(tmp_path, options, said, unsaid):
    fedss.init(tmp_path, sites="a,b,c", **options)
    fedss.ask("table", tmp_path, columns="age", by="site" if "by_site" in options else None)
    model = load_model(fedss.simulate(tmp_path, data=[people(500)] * 3, seed=0))
    model.study.simulated = False
    text = read_report(model, tmp_path).text
    assert said in text and unsaid not in text
