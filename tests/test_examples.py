import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedss
from tests.federation import Federation, finished, free_address
from tests.pools.hub import Hub

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
BASH = ["env", f"PATH={Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "bash"]


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as running:
        shutil.copy(running.serve().invite("unit"), tmp_path)
        yield running


def output(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout


def needs(*programs):
    absent = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(absent), reason=f"not installed: {', '.join(absent)}")


def test_the_nightly_pipeline_waits_one_night_and_has_the_model_the_next(tmp_path):
    with Federation(tmp_path) as federation:
        federation.init().serve()
        patients = pd.DataFrame(federation.tables["north"])
        with closing(sqlite3.connect(tmp_path / "warehouse.db")) as warehouse:
            patients.rename(columns={"y": "result"}).to_sql("visits", warehouse)
        (tmp_path / "query.sql").write_text('SELECT x, z, "group", result AS y FROM visits')

        def night(wait):
            given = "warehouse.db", "query.sql", federation.invite("north"), "model.fedss"
            script = [sys.executable, EXAMPLES / "nightly_contribution.py"]
            return federation.start(*given, "--wait", wait, launcher=script)

        finished(night(0), code=75)
        second = night(90)
        federation.all_take_part(["south", "west"])
        said = finished(second)
    mean = fedss.predict(federation.model, patients).mean()
    assert f"Scored 200 rows. Mean prediction: {mean:.3f}" in said


def test_the_survey_example_recovers_its_synthetic_rates(hub, tmp_path):
    script = EXAMPLES / "survey_through_a_pool.py"
    said = output(sys.executable, script, "unit.invite", folder=tmp_path)
    found = re.search(r"([\d.]+) at 14, ([\d.]+) at 17", said).groups()
    np.testing.assert_allclose(list(map(float, found)), [1.5 / 1.2, 1.5 * 1.44], rtol=0.1)


@needs("node", "npm")
def test_the_node_client_uploads_fits_and_predicts_from_the_protos_alone(hub, tmp_path):
    skip = shutil.ignore_patterns("node_modules")
    folder = shutil.copytree(EXAMPLES / "node", tmp_path / "node", ignore=skip)
    install = ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--fetch-retries=0"]
    done = subprocess.run(install, cwd=folder, capture_output=True, text=True, timeout=180)
    if done.returncode and re.search("ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH", done.stderr):
        pytest.skip("npm cannot reach its registry")
    assert done.returncode == 0, done.stderr
    said = json.loads(output("node", "client.js", ROOT / "proto", "../unit.invite", folder=folder))
    assert said["rows"] == 2400
    young, old = fedss.predict(folder / "visits.fedss", {"age": [25, 70]})
    assert said["predictions"] == [young, old] and young < old


@needs("bash", "grpcurl", "jq")
def test_the_grpcurl_walk_through_runs_as_it_is_printed(hub, tmp_path):
    page = (ROOT / "docs" / "pools.md").read_text("utf-8")
    [script] = re.findall(r"```bash\n(.*?)```", page, re.DOTALL)
    said = output("bash", "-e", "-o", "pipefail", "-c", script, folder=tmp_path)
    local = fedss.predict(tmp_path / "visits.fedss", {"age": [25, 70]})
    np.testing.assert_allclose(json.loads(said.splitlines()[-1]), local)


def test_the_light_chain_study_comes_near_the_figures_of_r(tmp_path):
    script = [*BASH, EXAMPLES / "light_chains" / "run.sh"]
    assert "raised[T.yes]" in output(*script, "--address", free_address(), folder=tmp_path)
    answers = fedss.answers(tmp_path / "study/model.fedss")
    for name, which, pooled, widest in [
        ("table", "level == 'F' and measure == 'share' and group == 'yes'", 0.497, 0.15),
        ("survival", "measure == 'survival' and time == 10 and group == 'yes'", 0.583, 0.2),
        ("regression", "term == 'raised[T.yes]'", np.log(1.659), 1),
    ]:
        row = answers[name].to_frame().query(which)
        estimate, width = row.estimate.item(), row.high.item() - row.low.item()
        assert abs(estimate - pooled) < 1.25 * width < 1.25 * widest  # 5 standard errors


def test_the_tutorial_runs_as_it_is_written(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    script = script.replace("init paper", f"init paper --address {free_address()}")
    guarded = f"trap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n{script}"
    assert "older (not planned)" in output(*BASH, "-ec", guarded, folder=tmp_path)
    assert (tmp_path / "trial/columns.csv").read_text() in page
    written = {path.stem for path in (tmp_path / "trial/paper/answers").iterdir()}
    assert written == {"table", "survival", "regression", "older"}
