"""What every module's `fit` shares."""

import json

import numpy as np

from tests.federation import write_table

FIT = "counts", "fit", "--formula", "visits ~ age", "--json"


def survey():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 200)
    return {"age": age, "visits": rng.poisson(age / 30)}


def test_a_model_never_replaces_its_own_data(command, tmp_path):
    content = write_table(tmp_path / "survey.csv", survey()).read_bytes()
    refused = command(*FIT, "--data", "survey.csv", "--out", "./survey.csv", code=65)
    assert "would be lost" in refused.stderr
    assert (tmp_path / "survey.csv").read_bytes() == content


def test_a_mapped_file_fits_as_the_clean_one_does(command, tmp_path):
    clean = survey()
    write_table(tmp_path / "clean.csv", clean)
    own = {"months": [*(12 * clean["age"]), -99], "visits": [*clean["visits"], 3]}
    write_table(tmp_path / "own.csv", own)
    settings = f'[columns.age]\nname = "months"\nfactor = {1 / 12}\nmissing = [-99]\n'
    (tmp_path / "own.toml").write_text(settings)
    expected = json.loads(command(*FIT, "--data", "clean.csv").stdout)["count"]["age"]
    found = json.loads(command(*FIT, "--data", "own.csv", "--map", "own.toml").stdout)
    np.testing.assert_allclose(list(found["count"]["age"].values()), list(expected.values()))
