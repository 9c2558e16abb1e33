import json
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import r2_score, roc_auc_score

import fedss
from tests.federation import finished, free_address, table, write_table


def test_a_study_by_hand_predicts_well_and_no_private_value_reaches_the_aggregator(federation):
    federation.init(rows=3000, rounds=None)
    north = federation.tables["north"]
    north["x"][0], north["y"][0] = secrets = 1.234567891, -2.345678912
    write_table(federation.data("north"), north | {"name": ["Secret-Name"] * 3000})
    server = federation.serve("--exit-when-done")
    sites = [federation.contribute(site, "--out", f"{site}.fedss") for site in federation.sites]
    assert all("ε = 1.00" in finished(site) and "ε = 1.45" in site.output() for site in sites)
    logged = finished(server).encode()
    assert (federation.folder / "north.fedss").read_bytes() == federation.model.read_bytes()
    assert (federation.study / "report.html").exists()

    test = pd.DataFrame(table(2000, np.random.default_rng(1)))
    assert r2_score(test.y, fedss.predict(federation.model, test)) > 0.75

    held = logged + b"".join(p.read_bytes() for p in federation.study.rglob("*") if p.is_file())
    for value in secrets:
        assert str(value).encode() not in held
        assert struct.pack("<d", value) not in held
    assert b"Secret-Name" not in held
    for secret in (federation.study / "aggregator.db", federation.home("north") / "ledger.db"):
        assert secret.stat().st_mode & 0o777 == 0o600
    assert not list(federation.home("north").glob("*snapshot*"))


def test_one_sites_stored_messages_look_uniform_even_without_noise(federation):
    federation.init(no_noise=True).serve()
    federation.all_take_part()
    with closing(sqlite3.connect(federation.study / "aggregator.db")) as database:
        stored = database.execute("SELECT words FROM answers WHERE site = 'north'").fetchall()
    words = np.frombuffer(b"".join(row[0] for row in stored), "<u8")
    assert len(words) > 50
    assert stats.kstest(words / 2.0**64, "uniform").pvalue > 1e-7


def test_a_hundred_sites_finish_over_real_grpc(federation):
    server = federation.init(sites=[f"s{n}" for n in range(100)], rows=20).serve("--exit-when-done")
    models = federation.all_take_part(wait=170)
    finished(server)
    assert {path.read_bytes() for path in models} == {federation.model.read_bytes()}


def test_a_thousand_simulated_sites_learn_what_their_pooled_rows_hold(federation):
    federation.init(sites=[f"s{n}" for n in range(1000)], rows=5, no_noise=True)
    apart = fedss.simulate(federation.study, data=list(map(federation.data, federation.sites)))
    pooled = pd.concat(map(pd.DataFrame, federation.tables.values()))
    whole = fedss.simulate(federation.study, data=[pooled], out=federation.folder / "whole.fedss")
    np.testing.assert_allclose(
        fedss.predict(apart, pooled), fedss.predict(whole, pooled), atol=1e-6
    )


def test_the_demo_beats_each_site_alone_and_leaves_the_users_home_untouched(command, tmp_path):
    done = command("demo", "shown")
    together, *alone = (float(line.split()[-1]) for line in done.stdout.strip().splitlines()[1:])
    assert len(alone) == 3
    assert together > max(alone)
    assert "fedss contribute --data" in done.stderr
    assert not (tmp_path / "fedss-home").exists()
    assert "not an empty folder" in command("demo", "shown", code=65).stderr


@pytest.mark.parametrize(("name", "floor"), [("heart", 0.86), ("wages", 0.47)])
def test_real_studies_run_through_the_commands(federation, command, reference_data, name, floor):
    data = reference_data / "studies" / name
    task = json.loads((data / "task.json").read_text())
    levels, bounds = task.get("levels"), task.get("range")
    command(
        *("init", "study", "--public", data / "public.csv", "--outcome", task["outcome"]),
        *(("--levels", ",".join(levels)) if levels else ("--range", "{}:{}".format(*bounds))),
        *("--sites", ",".join(task["sites"]), "--no-noise", "--address", free_address()),
    )
    server = federation.listening("study", "--exit-when-done")
    for site in task["sites"]:  # on one FEDSS_HOME, as people try it out
        options = "--data", data / f"site-{site}.csv", "--invite", f"study/invites/{site}.invite"
        federation.start("contribute", *options, "--allow-no-noise")
    finished(server)
    command("predict", "study/model.fedss", "--data", data / "test.csv", "--out", "out.csv")
    out = pd.read_csv(federation.folder / "out.csv")
    assert (roc_auc_score if levels else r2_score)(out[task["outcome"]], out.prediction) > floor
