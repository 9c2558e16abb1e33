"""The commands and the adapter, on synthetic tables."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from fedss import prediction
from fedss.errors import InputError
from fedss.pairwise import KroneckerRidge, adapter
from fedss.v1.pairwise_pb2 import PairwiseOptions

DRUGS, TARGETS = [f"d{i}" for i in range(12)], [f"t{i}" for i in range(9)]
SIDES = "--left-features", "drugs.csv", "--right-similarity", "targets.csv"


@pytest.fixture
def tables(tmp_path):
    """The last two drugs have no labels, and the similarity table's columns are reversed."""
    random = np.random.default_rng(2)
    x, u = random.normal(size=(12, 2)), random.normal(size=(9, 3))
    y = pd.DataFrame(np.outer(x[:10, 0], u[:, 1]), DRUGS[:10], TARGETS).rename_axis("drug")
    found = {
        "drugs": pd.DataFrame(x, DRUGS, ["mass", "charge"]).rename_axis("drug"),
        "targets": pd.DataFrame(u @ u.T, TARGETS, TARGETS).rename_axis("target").iloc[:, ::-1],
        "matrix": y,
    }
    found = {name: table.reset_index() for name, table in found.items()}
    found["pairs"] = found["matrix"].melt("drug", var_name="target", value_name="y")
    for name, table in found.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    model = KroneckerRidge(kernel=("rbf", "precomputed")).fit(x[:10], u @ u.T, y)
    return found | {"expected": pd.DataFrame(model.predict(x, u @ u.T), DRUGS, TARGETS)}


def fit(tables, **changes):
    roles = {"data": "pairs", "left_features": "drugs", "right_similarity": "targets"}
    given = {role: changes.pop(role, tables[name]) for role, name in roles.items()}
    sources = {role: [table] for role, table in given.items() if table is not None}
    return adapter.fit(PairwiseOptions(**changes), sources, print)


def read(done):
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.mark.parametrize("data", [["pairs.csv"], ["matrix.csv", "--matrix"]])
def test_fit_predict_and_rank_agree_with_the_estimator(tables, command, tmp_path, data):
    fitted = command("pairwise", "fit", "--data", *data, *SIDES, "--no-effects", "--out", "m.fedss")
    assert "concordance index" in fitted.stdout
    assert prediction.show(tmp_path / "m.fedss") == fitted.stdout.rstrip()
    (tmp_path / "new.csv").write_text("Target,drug\nt3,d11\nT0,d2\nt1,\n")
    expected = tables["expected"]
    predicted = read(command("predict", "m.fedss", "--data", "new.csv")).prediction
    np.testing.assert_allclose(predicted, [expected.t3.d11, expected.t0.d2, np.nan], atol=1e-6)
    top = read(command("pairwise", "rank", "m.fedss", "--right", "t4", "--top", 3))
    assert list(top.drug) == list(expected.t4.nlargest(3).index)


def test_a_table_of_wins_ranks_the_items(tables, command, tmp_path):
    order = list(tables["drugs"].sort_values("mass", ascending=False).drug)
    wins = [(a, b) for place, a in enumerate(order) for b in order[place + 1 :]]
    pd.DataFrame(wins, columns=["winner", "loser"]).to_csv(tmp_path / "wins.csv", index=False)
    arguments = "--data", "wins.csv", "--method", "scores", *SIDES[:2], "--out", "m.fedss"
    assert json.loads(command("pairwise", "fit", *arguments, "--json").stdout)["c_index"] > 0.9
    ranked = list(read(command("pairwise", "rank", "m.fedss", "--top", 12)).id)
    assert np.corrcoef([order.index(name) for name in ranked], range(12))[0, 1] > 0.95
    rivals = read(command("pairwise", "rank", "m.fedss", "--left", ranked[0], "--lowest"))
    assert list(rivals.loser) == ranked[1:11]


def test_a_bilinear_fit_reports_its_matrix(tables):
    x, m = tables["drugs"].iloc[:, 1:].to_numpy(), np.array([[2, 0.5], [0.5, 1]])
    data = pd.DataFrame(x @ m @ x.T, DRUGS, DRUGS).reset_index()
    fitted = fit(tables, data=data, right_similarity=None, matrix=True, method="bilinear")
    np.testing.assert_allclose(fitted.summary["matrix"], m, atol=1e-4)


def test_a_sparse_model_predicts_the_same_from_its_file():
    random = np.random.default_rng(3)
    x, pairs = random.normal(size=(200, 2)), random.integers(0, 200, (2, 600, 2))
    y, names = random.normal(size=600), np.array([f"o{i}" for i in range(200)])
    train, test = (pd.DataFrame(names[part], columns=["a", "b"]) for part in pairs)
    objects = pd.DataFrame({"id": names, "p": x[:, 0], "q": x[:, 1]})
    sources = {"data": [train.assign(y=y)], "left_features": [objects]}
    model = adapter.fit(PairwiseOptions(penalty=0.001, symmetry="skew"), sources, print).model
    expected = KroneckerRidge(0.001, symmetry="skew").fit(x, x, y, pairs[0]).predict(x, x, pairs[1])
    assert model.pairwise.cells
    np.testing.assert_allclose(prediction.predict(model, test), expected, atol=1e-8)


@pytest.mark.parametrize("data", ["pairs", "matrix"])
@pytest.mark.parametrize("corner", ["target", ""])
def test_ids_may_be_numbers(tables, tmp_path, data, corner):
    numbers = {name: str(9000 - 7 * place) for place, name in enumerate(TARGETS)}
    paths = {"data": tmp_path / "data.csv", "right_similarity": tmp_path / "similarity.csv"}
    for path, table in zip(
        paths.values(),
        [tables[data], tables["targets"].rename(columns={"target": corner})],
        strict=True,
    ):
        table.rename(columns=numbers).replace(numbers).to_csv(path, index=False)
    found = fit(tables, **paths, matrix=data == "matrix")
    assert found.summary["mse"] == pytest.approx(fit(tables).summary["mse"])


def test_the_advice_for_a_matrix_with_only_numbers_for_ids_works(tmp_path):
    ids, x = [907, 15, 4410, 62], np.random.default_rng(0).normal(size=(4, 6))
    pd.DataFrame(x @ x.T, ids, ids).to_csv(tmp_path / "alike.csv")
    pd.DataFrame(x[:, :4], ids, ids).to_csv(tmp_path / "y.csv", index_label="user")
    sources = {"data": [tmp_path / "y.csv"], "left_similarity": [tmp_path / "alike.csv"]}
    with pytest.raises(InputError, match=r"(?s)y\.csv.*--left NAME"):
        adapter.fit(PairwiseOptions(matrix=True), sources, print)
    fitted = adapter.fit(PairwiseOptions(matrix=True, left="user"), sources, print)
    assert fitted.summary["pairs"] == 16


def test_id_columns_are_found_by_the_side_tables_names(tables):
    assert fit(tables, data=tables["pairs"][["y", "target", "drug"]]).text == fit(tables).text


def changed(table, row, column, value):
    table = table.copy()
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"data": changed(t["pairs"], 4, "drug", "d99")}, '"d99" is not in'),
        (lambda t: {"data": changed(t["pairs"], 4, "drug", None)}, "row 5 has no id"),
        (
            lambda t: {"data": t["pairs"], "left": "target", "right": "drug"},
            "swap the left and right",
        ),
        (lambda t: {"data": t["matrix"]}, "add --matrix"),
        (lambda t: {"left_features": changed(t["drugs"], 1, "drug", "d0")}, '"d0" has 2 rows'),
        (lambda t: {"left_features": changed(t["drugs"], 1, "mass", None)}, 'missing for "d1"'),
        (
            lambda t: {"right_similarity": changed(t["targets"], 1, "t2", 9)},
            'row "t1", column "t2"',
        ),
        (lambda t: {"right_similarity": changed(t["targets"], 1, "t1", -1)}, "indefinite"),
        (lambda t: {"right_similarity": t["targets"].drop(columns="t3")}, '"t3" has 0 columns'),
        (lambda t: {"left_features": t["drugs"][["drug"]].assign(n=DRUGS)}, "no feature to use"),
        (lambda t: {"left_features": changed(t["drugs"], 1, "drug", "NA")}, 'not "NA"'),
        (
            lambda t: {"left_features": None, "right_similarity": None, "effects": False},
            "ids alone",
        ),
        (lambda t: {"wins": True, "method": "kronecker"}, "--wins takes"),
        (lambda t: {"symmetry": "skew"}, "table once"),
        (lambda t: {"penalty": float("nan")}, "Give a number from"),
        (lambda t: {"case": "all"}, "Choose from"),
        (lambda t: {"right_kernel": {"gamma": 1}}, "Only features"),
    ],
)
def test_a_wrong_table_or_option_is_named(tables, change, message):
    with pytest.raises(InputError, match=message):
        fit(tables, **change(tables))


def test_an_unknown_id_is_an_average_object_with_a_note(tables, capsys):
    asked = pd.DataFrame({"drug": ["d12", "d3", "d12"], "target": ["t0", "t99", "t99"]})
    found, known = prediction.predict(fit(tables, effects=False), asked), tables["expected"][:10]
    np.testing.assert_allclose(
        found, [known.t0.mean(), known.loc["d3"].mean(), known.mean().mean()], atol=1e-6
    )
    assert '"d12" is not in the model' in capsys.readouterr().err


def test_a_text_feature_is_a_column_for_each_level(tables):
    drugs = tables["drugs"].assign(kind=["acid", "base", "salt", None] * 3)
    coded = pd.get_dummies(drugs, columns=["kind"], dtype=float)
    named = drugs.assign(name=[f"compound {drug}" for drug in DRUGS])
    found, expected = (fit(tables, left_features=table).summary for table in (named, coded))
    assert found["left"]["features"] == 5
    assert found["mse"] == pytest.approx(expected["mse"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model.left.labelled.append(99),
        lambda model: model.right.ids.pop(),
        lambda model: model.cells.append(2**63),
        lambda model: model.coefficients.Clear(),
        lambda model: setattr(model.left.effects, "columns", 3),
        lambda model: setattr(model, "known_pairs", b"123"),
        lambda model: setattr(model, "method", "scores"),
    ],
)
def test_a_damaged_model_is_refused(tables, damage):
    model = fit(tables, effects=True).model
    damage(model.pairwise)
    with pytest.raises(InputError, match="damaged"):
        prediction.show(model)
