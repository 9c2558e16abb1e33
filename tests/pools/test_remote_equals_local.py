import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner
from distributed import LocalCluster

import fedss
from fedss.cli.main import main
from fedss.errors import InputError
from fedss.models import adapter
from fedss.v1.counts_pb2 import CountsOptions
from fedss.v1.distributions_pb2 import DistributionsOptions


@pytest.fixture
def run(hub, tmp_path, monkeypatch):
    """A command in this process, as a new analyst."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEDSS_INVITE", str(hub.invite()))

    def invoke(line):
        done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return done.stdout

    return invoke


def assert_same(run, command, local, remote):
    for output in ("", "--json"):
        here = run(f"{command} {local} {output} --out local.fedss")
        assert run(f"{command} {remote} {output} --out remote.fedss") == here
    assert json.loads(here)
    assert Path("local.fedss").read_bytes() == Path("remote.fedss").read_bytes()


def survey(seed, size=150):
    rng = np.random.default_rng(seed)
    dose, sex = rng.uniform(1, 3, size).round(3), rng.choice(["f", "m"], size)
    answers = np.array(["0", "1-2", "1-2", "3+"])[rng.poisson(dose).clip(0, 3)]
    return pd.DataFrame({"dose": dose, "sex": sex, "answer": answers})


def bags(first, count=12):
    rng = np.random.default_rng(first)
    spread = rng.uniform(0.5, 2, count).repeat(8)
    bag = [f"b{first + i}" for i in range(count) for _ in range(8)]
    return pd.DataFrame({"bag": bag, "x": rng.normal(0, spread), "y": spread})


def test_counts_read_each_upload_with_its_own_separator_marks_and_labels(run, hub):
    survey(0).to_csv("plain.csv")
    german = survey(1)[["answer", "sex", "dose"]].rename(columns=str.upper)
    german.loc[0, "DOSE"] = 0.5  # the one cell that shows what 1,234 means
    german.to_csv("german.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"contact": ["left-behind"]}).to_excel(book, sheet_name="staff")
        survey(2).to_excel(book, sheet_name="rows", startrow=2, index=False)
    coded = survey(3).assign(sex=lambda rows: 1.0 + (rows.sex == "m"))
    pyreadstat.write_sav(coded, "spss.sav", variable_value_labels={"sex": {1: "f", 2: "m"}})
    files = "--data plain.csv --data german.csv --data book.xlsx --data spss.sav"
    assert 'Pool "mixed" has 600 rows' in run(f"pool add mixed {files} --not-private")
    assert_same(run, "counts fit --formula answer~dose+sex", files, "--pool mixed")
    stored = [path.read_bytes() for path in hub.stored()]
    assert not any(file.startswith(b"PK") or b"left-behind" in file for file in stored)


def test_counts_take_each_upload_as_a_wave_and_a_folder_as_its_tables(run):
    Path("waves").mkdir()
    later = survey(1).replace({"1-2": "1-3", "3+": "4+"}).query("answer != '0'")
    for name, wave in [("waves/a.csv", survey(0)), ("waves/b.csv", later)]:
        wave = wave.assign(school=wave.index % 9).groupby(["answer", "sex", "school"]).size()
        wave.rename("n").to_csv(name)
    run("pool add waves --data waves --not-private")
    fit = "counts fit --formula answer~sex --frequencies n --cluster school"
    assert_same(run, fit, "--data waves", "--pool waves")
    assert "Some waves have no answer below 1" in run(f"{fit} --pool waves")


MAP = """missing = [-9]
[columns.dose]
name = "Dosis"
factor = 0.001
[columns.sex]
levels = { w = "f" }
"""


def foreign(rows):
    rows = rows.assign(dose=(rows.dose * 1000).round(), sex=rows.sex.replace("f", "w"))
    return rows.assign(dose=rows.dose.where(rows.index > 4, -9)).rename(columns={"dose": "Dosis"})


def test_a_map_serves_an_upload_or_a_whole_fit(run):
    Path("map.toml").write_text(MAP)
    rows = foreign(survey(0)).assign(ward=["007", "7", "12"] * 50, age=np.arange(150) / 7)
    rows.assign(unused=[*range(149), "?!"]).to_csv("own.csv", sep=";", decimal=",", index=False)
    run("pool add raw --data own.csv --not-private")
    run("pool add mapped --data own.csv --map map.toml --not-private")
    fit, local = "counts fit --formula answer~dose+sex+age+C(ward)", "--data own.csv --map map.toml"
    assert_same(run, fit, local, "--pool raw --map map.toml")
    assert_same(run, fit, local, "--pool mapped")
    assert "Left out 5 of 150" in run(f"{fit} --pool mapped")


def test_a_mapped_matrix_keeps_its_unnamed_ids(run):
    Path("map.toml").write_text("missing = [-1]")
    cells = np.random.default_rng(0).integers(-1, 5, (6, 4))
    pd.DataFrame(cells, [*"uvwxyz"], [*"abcd"]).to_csv("matrix.csv")
    run("pool add matrix --data matrix.csv --map map.toml --not-private")
    assert_same(run, "pairwise fit --matrix", "--data matrix.csv --map map.toml", "--pool matrix")


def test_uploads_with_maps_of_their_own_are_one_table(hub, tmp_path):
    (tmp_path / "map.toml").write_text(MAP)
    first, second = (survey(seed).assign(arm=pd.Categorical([1, 2, 3] * 50)) for seed in (0, 1))
    with hub.analyst() as analyst:
        analyst.add("maps", foreign(second), not_private=True, map=tmp_path / "map.toml")
        analyst.add("maps", first, not_private=True)
        found = analyst.fit("counts", "maps", formula="answer ~ dose + sex + arm")
    expected = fedss.counts.fit([second[5:], first], "answer ~ dose + sex + arm")
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


def test_members_of_an_archive_and_partitions_keep_their_labels_and_marks(run):
    coded = survey(0).assign(answer=lambda rows: rows.answer.map({"0": 1, "1-2": 2, "3+": 3}))
    labels = {"answer": {1: "never", 2: "1-2", 3: "3+"}}
    pyreadstat.write_sav(coded, "spss.sav", variable_value_labels=labels)
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.write("spss.sav")
    Path("years/year=2020").mkdir(parents=True)
    pyreadstat.write_sav(coded, "years/year=2020/a.sav", variable_value_labels=labels)
    for pool, data in [("zipped", "export.zip"), ("years", "years")]:
        run(f"pool add {pool} --data {data} --not-private")
        assert_same(run, "counts fit --formula answer~dose", "--data spss.sav", f"--pool {pool}")


def test_pairwise_needs_no_pool_but_its_labels(run):
    games = np.random.default_rng(0).choice(["ajax", "brest", "celta", "derby"], (40, 2))
    pd.DataFrame(games, columns=["winner", "loser"]).to_csv("games.csv", index=False)
    run("pool add games --data games.csv --not-private")
    assert_same(run, "pairwise fit", "--data games.csv", "--pool games")


def test_pairwise_takes_its_side_tables_from_pools(run):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(9, 2)), rng.normal(size=(6, 2))
    drugs, targets = [f"d{i}" for i in range(9)], [71, 503, 88, 1400, 9, 36]
    pd.DataFrame(left, drugs, ["a", "b"]).to_csv("drugs.csv")
    pd.DataFrame(right @ right.T, targets, targets).to_csv("targets.csv", index_label="target")
    pairs = pd.DataFrame(left @ right.T, drugs, targets).stack().reset_index()
    pairs.columns = ["drug", "target", "affinity"]
    pairs[:30].to_csv("one.csv", index=False)
    pairs[30:].to_csv("two.csv", index=False)
    run("pool add pairs --data one.csv --data two.csv --not-private")
    run("pool add drugs --data drugs.csv --not-private")
    run("pool add targets --data targets.csv --column target --not-private")
    local = "--data one.csv --data two.csv --left-features drugs.csv --right-similarity targets.csv"
    remote = "--pool pairs --left-features drugs --right-similarity targets"
    assert_same(run, "pairwise fit", local, remote)


def test_distributions_join_a_bag_that_is_split_over_pools(run):
    bags(0)[:45].to_csv("one.csv", index=False)
    bags(0)[45:].to_parquet("two.parquet")
    run("pool add early --data one.csv --not-private")
    run("pool add late --data two.parquet --not-private")
    local, remote = "--data one.csv --data two.parquet", "--pool early --pool late"
    assert_same(run, "distributions fit --bag bag --outcome y", local, remote)


def test_pooled_baselines_equal_local_ones(run):
    survey(0).to_csv("one.csv", index=False)
    survey(1).to_csv("two.csv.gz", index=False)
    files = "--data one.csv --data two.csv.gz"
    run(f"pool add baseline {files} --not-private")
    assert_same(run, "pooled fit --outcome dose", files, "--pool baseline")


def test_a_frames_numeric_categories_stay_categories(hub):
    frame = survey(0).assign(region=pd.Categorical([1, 2, 3] * 50))
    options = CountsOptions(formula="answer ~ dose + region")
    with hub.analyst() as analyst:
        analyst.add("frame", frame, not_private=True)
        remote = analyst.fit("counts", "frame", formula=options.formula)
    assert remote == adapter("counts").fit(options, {"data": [frame]}, print)
    assert len(remote.model.counts.count) == 4
    assert np.isfinite(fedss.predict(remote.model, frame)).all()


def test_the_operators_cluster_runs_distributions_jobs(own_hub):
    frame, options = bags(0), DistributionsOptions(bag="bag", outcome="y", parts=2)
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", **quiet
    ) as cluster:
        with own_hub.serve("--scheduler", cluster.scheduler_address).analyst() as analyst:
            analyst.add("bags", frame, not_private=True)
            remote = analyst.fit("distributions", "bags", options=options)
        assert cluster.workers[0].state.executed_count > 0
    local = adapter("distributions").fit(options, {"data": [frame]}, print)
    np.testing.assert_allclose(
        fedss.predict(remote.model, bags(50)), fedss.predict(local.model, bags(50)), atol=1e-8
    )


@pytest.mark.parametrize(
    ("kind", "given", "cure"),
    [
        ("pooled", {"columns": "age"}, "Give a list"),
        ("pairwise", {"left_features": "drugs"}, "side_tables"),
    ],
)
def test_an_option_of_the_wrong_shape_is_explained_before_a_job_starts(hub, kind, given, cure):
    with fedss.Analyst(hub.invite()) as analyst, pytest.raises(InputError, match=cure):
        analyst.start(kind, "rows", **given)
