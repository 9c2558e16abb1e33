import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fedss
from benchmarks import survey_regression as surveys
from benchmarks.populations import RHO, SITES, Population
from fedss.analyses.regression.survey.tabulation import tabulated
from fedss.analyses.seam import Ask, Context, Reading, Subject, prepare
from fedss.errors import InputError
from fedss.formulas.building import columns, constant, evaluate
from fedss.models import load_model
from fedss.study.questions import Question
from fedss.tables.schema import Column
from tests.federation import finished

TEXTS = "texts ~ age + gender"
GROUPS = ["never", "1-2", "3-5", "6-9", "10-19", "20-29", "30+"]
FAMILIES = ["poisson", "zip", "negbin"]
SIZES, ROUNDS = [0, -1e3, 1e4, 1e8], [2, 7]


def texting():
    frame = surveys.load(surveys.SURVEYS["texts-zip-100"])[::2]
    texts = frame.text_while_driving_30d.cat.rename_categories(GROUPS)
    return frame[["age", "gender", "weight"]].assign(texts=texts)


def dictionary(levels=GROUPS):
    return pd.DataFrame(
        {
            "name": ["texts", "age", "gender", "weight"],
            "min": ["", 10, "", 0],
            "max": ["", 20, "", 100],
            "levels": ["|".join(levels), "", "female|male", ""],
        }
    )


def answer_to(frame, formula, family, *, rho=None, seed=0, people=None, **options):
    question = Question("regression", "fit", formula=formula, family=family)
    population, rng = Population(frame, **options), np.random.default_rng(seed)
    return population.run([question], rng, resample=bool(people), people=people, rho=rho)[
        0
    ].answers[0]


def assert_equal_fits(rows, pooled, errors=1.0):
    ours, theirs = pd.DataFrame(rows), pooled.to_frame()
    assert ours[["part", "term"]].equals(theirs[["part", "term"]])
    assert (abs(ours.estimate - theirs.estimate) < 1e-4 * theirs.se).all()
    assert list(ours.se * errors) == pytest.approx(list(theirs.se), rel=2e-4)


def test_three_real_sites_give_the_fits_predictions_and_design_of_the_pooled_rows(federation):
    frame = texting()
    federation.plan(no_noise=True)
    study = federation.study = federation.folder / "survey"
    options = {"sites": federation.sites, "address": federation.address, "no_noise": True}
    fedss.init(study, dictionary=dictionary(), weights="weight", **options)
    for family in FAMILIES:
        given = None if family == "poisson" else family
        fedss.ask("regression", study, name=family, formula=TEXTS, family=given)
    federation.serve()
    for at, site in enumerate(federation.sites):
        frame[at::3].to_csv(federation.data(site), index=False)
    for process in [federation.contribute(site) for site in federation.sites]:
        finished(process)

    path, some = study / "model.fedss", frame[["age", "gender"]][:10]
    for family in FAMILIES:
        pooled = fedss.counts.fit(frame, TEXTS, family=family, sampling_weights="weight")
        assert_equal_fits(fedss.show(path, json=True)["questions"][family]["rows"], pooled)
        pd.testing.assert_frame_equal(
            fedss.predict(path, some, question=family, as_frame=True),
            fedss.predict(pooled, some, as_frame=True),
            rtol=1e-4,
        )
        best = fedss.counts.design(4, pilot=path, question=family)
        assert best.summary["compare"]["groups"] == [0, 1, 3, 6, 10, 20, 30]
        judged = fedss.counts.design(4, pilot=pooled, compare=best.groups).summary
        assert judged["compare"]["efficiency_against_best"] > 0.99
    with pytest.raises(InputError, match="Give --question with one of"):
        fedss.counts.design(4, pilot=path)

    model = load_model(path)
    content = json.loads(model.study.answers[0].model)
    content["pilot"]["points"] = [1, 2]
    model.study.answers[0].model = json.dumps(content | {"shown": 3}).encode()
    with pytest.raises(InputError, match="its pilot is not valid"):
        fedss.counts.design(4, pilot=model, question="poisson")
    with pytest.raises(InputError, match="its regression cannot be read"):
        fedss.predict(model, some, question="poisson")


@pytest.mark.parametrize("family", ["zip", "negbin"])
def test_exact_counts_of_people_with_several_rows_give_the_clustered_pooled_fit(family):
    frame = surveys.load(
        surveys.Survey("COUNT/rwm5yr", family, "docvis ~ age + hhninc", person="id")
    )
    frame = frame[frame.hhninc > 0][:4000]
    formula, people = "docvis ~ age + offset(log(hhninc))", frame.id.nunique()
    pooled = fedss.counts.fit(frame, formula, family=family, cluster="id")
    answer = answer_to(frame, formula, family, person="id")
    assert_equal_fits(answer.rows, pooled, (people / (people - 1)) ** 0.5)


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_groups_that_leave_out_zero_give_the_truncated_fit(family):
    frame = texting().query("texts != 'never'")
    frame = frame.assign(texts=frame.texts.cat.remove_unused_categories())
    pooled = fedss.counts.fit(frame, TEXTS, family=family, sampling_weights="weight")
    assert_equal_fits(answer_to(frame, TEXTS, family, weights="weight").rows, pooled)


def test_exact_counts_declared_from_one_are_truncated_and_otherwise_a_note_says_so():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000).round(2)
    frame = pd.DataFrame({"y": rng.negative_binomial(2, 2 / (2 + np.exp(0.7 + x / 3))), "x": x})
    frame = frame[frame.y > 0].assign(w=1.5)
    pooled = fedss.counts.fit(frame, "y ~ x", family="negbin", sampling_weights="w")
    users = Column("y", (), 1, 100, declared=True)
    assert_equal_fits(answer_to(frame[["y", "x"]], "y ~ x", "negbin", columns=[users]).rows, pooled)
    assert "only users were asked" in answer_to(frame[["y", "x"]], "y ~ x", "negbin").notes[0]


@pytest.mark.parametrize("rho", [None, RHO])
@pytest.mark.parametrize(("family", "part"), [("negbin", "alpha"), ("zip", "zero")])
def test_counts_that_vary_less_than_poisson_have_no_second_part(family, part, rho):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000).round(2)
    frame = pd.DataFrame({"y": rng.binomial(6, 1 / (1 + np.exp(0.7 - x / 3))), "x": x})
    truth = fedss.counts.fit(frame, "y ~ x").to_frame()
    rows = pd.DataFrame(answer_to(frame, "y ~ x", family, rho=rho).rows)
    assert rows[rows.part == part].estimate.isna().all()
    assert rows[rows.part == part].note.notna().all()
    mean = rows[rows.part == "mean"]
    if rho and family == "zip":
        assert mean.estimate.isna().all()
    else:
        assert (abs(mean.estimate - truth.estimate) < (3 if rho else 1e-3) * mean.se).all()


@pytest.mark.parametrize("answer", ["never", "30+"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_level_whose_people_all_give_an_end_answer_has_no_estimate(family, answer):
    frame = texting()[:1500].drop(columns="weight")
    frame["kind"] = np.where((frame.texts == answer) & (frame.age == 17), "b", "a")
    rows = pd.DataFrame(answer_to(frame, "texts ~ kind + gender", family).rows)
    assert rows[rows.term == "kind[T.b]"].estimate.isna().all()
    assert rows[rows.term == "gender[T.male]"].estimate.notna().all()


def test_without_noise_a_level_of_a_few_people_is_hidden_in_both_parts():
    frame = texting()[:1500].drop(columns="weight").assign(kind="a")
    frame.loc[frame.drop_duplicates("texts").sort_values("texts").index[:4], "kind"] = "b"
    rows = pd.DataFrame(answer_to(frame, "texts ~ kind", "zip").rows)
    assert list(rows.note.fillna("").str.contains("Too few")) == [False, True, False, True]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rho", [None, RHO])
def test_nobody_gives_reasons_and_no_figures(family, rho):
    frame = texting().drop(columns="weight")
    answer = answer_to(frame, TEXTS, family, rho=rho, people=1)
    assert all(row["estimate"] is None and row["note"] for row in answer.rows)
    assert not answer.model


@pytest.mark.parametrize(
    ("levels", "family", "message"),
    [
        (["never", "1-2", "6+"], "poisson", "gap before"),
        (["never", "1-2", "3+", "did not drive"], "zip", '"did not drive" is not a count'),
        (["1-2", "3-5", "6+"], "zip", "no excess zeros"),
        (["never", "1+"], "negbin", "needs 3 to 50 groups"),
        (["18-29", "30-59", "60+"], None, "family is unclear"),
        (["0", "1", "2", "3"], None, "family is unclear"),
    ],
)
def test_what_cannot_be_asked_is_refused_with_the_cause(tmp_path, levels, family, message):
    fedss.init(tmp_path, sites=["a", "b", "c"], dictionary=dictionary(levels))
    with pytest.raises(InputError, match=message):
        fedss.ask("regression", tmp_path, formula=TEXTS, family=family)


def test_a_table_follows_a_function_through_a_sharp_bend():
    def tail(eta):
        return stats.poisson.sf(5000, np.exp(eta))

    points = np.log(np.linspace(4000, 6000, 999))
    (read,) = tabulated(lambda eta: tail(eta)[None, None], (-20, 18), columns(0), constant(0))
    assert evaluate([read], points[:, None])[0][:, 0] == pytest.approx(tail(points), abs=1e-6)


def test_with_noise_intervals_cover_a_real_survey():
    _, found = surveys.trials(surveys.SURVEYS["texts-zip"], 4)
    assert found.z.notna().mean() > 0.9
    assert found.covered.mean() > 0.8
    assert 1 < found.width.median() < 2.5


@pytest.mark.parametrize("family", [*FAMILIES, "ordinal"])
def test_totals_that_no_rows_could_give_end_in_an_answer(family):
    question = Question("regression", "fit", formula=TEXTS, family=family)
    population, rng = Population(texting().drop(columns="weight")), np.random.default_rng(0)
    for rho, size, rounds in itertools.product([None, RHO], SIZES, ROUNDS):
        analysis = prepare(Subject(population.study([question], rng, rho=rho), question))
        context = Context(5.0 if rho else 0.0, rounds, SITES)
        found, asked = analysis.begin(context), 0
        while isinstance(found, Ask):
            readings, asked = {}, asked + 1
            for name, statistic, bound, share in found.requests:
                sums = size * bound * rng.normal(0.5, 1, statistic.shape)
                readings[name] = Reading(sums, context.sd(bound, share) if rho else 0.0)
            found = analysis.step(context, found.state, readings)
        assert asked <= rounds
        assert all((row["note"] is None) == math.isfinite(row["estimate"]) for row in found.rows)
