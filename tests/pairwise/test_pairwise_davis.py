"""Published figures on the Davis affinities (Davis et al. 2011; RLScore's tutorial; DeepDTA)."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fedss.pairwise import KroneckerRidge, concordance_index


@pytest.fixture(scope="module")
def davis(reference_data):
    folder = reference_data / "pairs"
    names = {
        "kd": "affinity_kd_nM.csv",
        "drugs": "drug_similarity_2d.csv",
        "scores": "target_similarity_sw.csv.gz",
        "fold": "pair_fold.csv",
    }
    found = {key: pd.read_csv(folder / name, index_col=0) for key, name in names.items()}
    lengths = np.sqrt(np.diag(found["scores"]))
    return SimpleNamespace(
        **found,
        pkd=9 - np.log10(found["kd"]),
        targets=found["scores"] / np.outer(lengths, lengths),
        reference=json.loads((folder / "reference.json").read_text()),
        splits=json.loads((folder / "object_splits.json").read_text()),
    )


def test_leaving_one_pair_out_gives_the_published_indices(davis):
    for row in davis.reference["rlscore_tutorial"]["results"]["A_leave_one_pair_out"]:
        model = KroneckerRidge(2.0 ** row["log2_alpha"] / davis.kd.size, "linear", center=False)
        found = model.fit(davis.drugs, davis.scores, davis.kd).validate()
        assert round(found.c_index, 6) == row["published_c_index"]


@pytest.mark.parametrize(
    "name", ["B_new_drugs", "C_new_targets", "D_both_new", "D_both_new_gaussian"]
)
def test_new_objects_give_the_published_indices(davis, name):
    def part(which):
        rows, columns = (davis.splits[name[0]][f"{which}_{side}"] for side in ("drugs", "targets"))
        return davis.drugs.iloc[rows], davis.scores.iloc[columns], davis.kd.iloc[rows, columns]

    kernel = ("rbf", (0.01, 1e-9)) if name.endswith("gaussian") else ("linear", None)
    train, test = part("train"), part("test")
    for row in davis.reference["rlscore_tutorial"]["results"][name]:
        model = KroneckerRidge(2.0 ** row["log2_alpha"] / train[2].size, *kernel, center=False)
        assert round(model.fit(*train).score(*test), 6) == row["published_c_index"]


def test_the_pair_split_gives_the_reference_figures(davis):
    y, train = davis.pkd.to_numpy(), davis.fold.to_numpy() > 0
    model = KroneckerRidge(0.0625 / train.sum(), "precomputed")
    model.fit(davis.drugs, davis.targets, y[train], np.argwhere(train))
    predicted = model.predict(davis.drugs, davis.targets, np.argwhere(~train))
    assert round(concordance_index(y[~train], predicted), 4) == 0.8958
    assert round(np.square(y[~train] - predicted).mean(), 4) == 0.2370


def test_the_commands_defaults_reach_089_on_the_pair_split(davis, command, tmp_path):
    pairs = davis.pkd.rename_axis(columns="target").stack().rename("pkd")
    train = davis.fold.to_numpy().ravel() > 0
    tables = {"train": pairs[train], "test": pairs[~train], "k": davis.drugs, "g": davis.targets}
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv")
    sides = "--left-similarity", "k.csv", "--right-similarity", "g.csv"
    command("pairwise", "fit", "--data", "train.csv", *sides, "--out", "m.fedss")
    command("predict", "m.fedss", "--data", "test.csv", "--out", "predicted.csv")
    found = pd.read_csv(tmp_path / "predicted.csv")
    assert concordance_index(found.pkd, found.prediction) >= 0.89
