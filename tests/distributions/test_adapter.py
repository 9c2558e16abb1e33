import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fedss.distributions import DistributionRidge, adapter
from fedss.errors import InputError
from fedss.prediction import predict
from fedss.v1.distributions_pb2 import DistributionsOptions

FIXED = {"inner_gamma": 0.2, "outer_gamma": 4.0, "lambda1": 1e-3}
FIT = ["distributions", "fit", "--bag", "clinic", "--outcome", "score"]


def frame(bags, y, first=0):
    table = pd.DataFrame(np.concatenate(bags), columns=["x", "z"])
    sizes = [len(bag) for bag in bags]
    names = [f"b{place + first}" for place in range(len(bags))]
    return table.assign(clinic=np.repeat(names, sizes), score=np.repeat(y, sizes))


def fitted(*data, sides=None, **options):
    options = DistributionsOptions(**{"bag": "clinic", "outcome": "score"} | FIXED | options)
    return adapter.fit(options, {"data": data, **(sides or {})}, lambda _: None)


def test_the_commands_fit_show_and_predict(command, tmp_path, synthetic, write_bags):
    (bags, y), (new, truth) = synthetic(sizes=(1, 60)), synthetic(5, seed=1, sizes=(1, 4))
    write_bags(tmp_path / "train.csv", bags, y)
    write_bags(tmp_path / "new.csv", new, truth)
    done = command(*FIT, "--data", "train.csv", "--out", "m.fedss")
    model = DistributionRidge().fit(bags, y)
    assert f"{model.loo_rmse_:.4g}" in done.stdout
    assert f"kernel ridge on bag means  {model.baseline_loo_rmse_:.4g}" in done.stdout
    assert "inner gamma" in done.stderr
    assert command("show", "m.fedss").stdout == done.stdout
    command("predict", "m.fedss", "--data", "new.csv", "--out", "out.csv")
    out = pd.read_csv(tmp_path / "out.csv")
    assert list(out) == ["clinic", "prediction"]
    assert list(out.clinic) == ["b0", "b1", "b2", "b3", "b4"]
    np.testing.assert_allclose(out.prediction, model.predict(new), atol=1e-7)
    refused = command("predict", "m.fedss", "--data", "new.csv", "--out", "new.csv", code=65)
    assert "overwritten" in refused.stderr


@pytest.mark.parametrize("embedding", ["exact", "nystrom"])
def test_a_bags_rows_may_be_anywhere_in_any_table(synthetic, embedding):
    bags, y = synthetic()
    mixed = frame(bags, y).sample(frac=1, random_state=0)
    model = fitted(mixed[:500], mixed[500:], embedding=embedding, landmarks=30).model
    expected = DistributionRidge(embedding=embedding, landmarks=30, **FIXED).fit(bags, y)
    order = [int(name[1:]) for name in mixed.clinic.unique()]
    np.testing.assert_allclose(predict(model, mixed), expected.predict(bags)[order], atol=1e-8)


@pytest.mark.parametrize("embedding", ["exact", "nystrom"])
def test_empty_cells_are_left_out_and_counted(synthetic, embedding):
    clean = frame(*synthetic())
    gaps = pd.DataFrame({"clinic": ["void", "b1", None], "x": [None, 1, 1], "z": [1, None, 1]})
    messy = pd.concat([gaps, clean.assign(score=clean.score.mask(clean.clinic.duplicated()))])
    found = fitted(messy, embedding=embedding, landmarks=30)
    assert "Left out 3 rows" in found.text
    assert "Left out 1 bag " in found.text
    expected = predict(fitted(clean, embedding=embedding, landmarks=30).model, clean)
    reordered = [np.nan, expected[1], expected[0], *expected[2:]]
    np.testing.assert_allclose(predict(found.model, messy), reordered, atol=1e-8)


def test_categories_become_indicators_and_other_text_is_left_out(synthetic):
    bags, y = synthetic()
    table = frame(bags, y)
    table = table.assign(
        z=np.where(table.z > 1, "High", "low"),
        patient_id=7,
        counter=range(len(table)),
        split="train",
        title="Clinic " + table.clinic,
    )
    found = fitted(table)
    assert found.summary["columns"] == ["x", "z"]
    coded = [np.column_stack([bag[:, 0], bag[:, 1] > 1, bag[:, 1] <= 1]) for bag in bags]
    expected = DistributionRidge(**FIXED).fit(coded, y).predict(coded)
    np.testing.assert_allclose(predict(found.model, table.replace("High", "HIGH")), expected)
    with pytest.raises(InputError, match='"medium"'):
        predict(found.model, table.replace("low", "medium"))


def test_side_tables_give_unlabeled_bags_and_an_operator(synthetic):
    bags, y = synthetic(22)
    entries = pd.DataFrame({"row": [1, 1, 2], "bag": ["b0", "b21", "b3"], "weight": [1, -1, 2]})
    others = frame(bags[20:], y[20:], first=20).drop(columns="score")
    sides = {"unlabeled": [others], "operator": [entries]}
    found = fitted(frame(bags[:20], y[:20]), sides=sides, lambda2=0.5, embedding="exact")
    operator = np.zeros((2, 22))
    operator[[0, 0, 1], [0, 21, 3]] = 1, -1, 2
    model = DistributionRidge(lambda2=0.5, **FIXED)
    model.fit(bags[:20], y[:20], unlabeled=bags[20:], operator=operator)
    np.testing.assert_allclose(predict(found.model, others), model.predict(bags[20:]))


def test_python_fits_and_predicts_tables_by_name(synthetic):
    bags, y = synthetic()
    model = DistributionRidge(**FIXED).fit_tables(frame(bags, y), "clinic", "score")
    assert model.predict_table(frame(bags, y))["b3"] == pytest.approx(model.predict(bags)[3])


def test_two_labels_for_a_bag_are_an_error_across_tables_too():
    table = frame([np.eye(2), -np.eye(2)], [1.5, 2])
    with pytest.raises(InputError, match=r'Bag "b1" has different labels, 2 and 2\.25'):
        fitted(table, table.replace(2, 2.25))
    with pytest.raises(InputError, match='Bag "b0" is among the unlabeled bags'):
        fitted(table, sides={"unlabeled": [table]}, laplacian=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bag": ""}, "its bag column"),
        ({"columns": ["x", "score"]}, "cannot be a predictor"),
        ({"outcome": "clinic"}, "one role"),
        ({"parts": 0}, "parts is 0"),
        ({"landmarks": 10**6}, "landmarks is"),
        ({"inner_gamma": float("nan")}, "inner_gamma is nan"),
        ({"embedding": "magic"}, "Choose from"),
        ({"schedule": {"r": 1, "beta": 1}}, "not both"),
    ],
)
def test_wrong_options_are_named(synthetic, options, message):
    with pytest.raises(InputError, match=message):
        fitted(frame(*synthetic()), **options)


@pytest.mark.parametrize("embedding", ["exact", "nystrom"])
def test_a_model_that_lacks_a_field_is_called_damaged(synthetic, embedding):
    table = frame(*synthetic(6))
    whole = fitted(table, embedding=embedding, landmarks=10).model
    inner = [field.name for field, _ in getattr(whole.distributions, embedding).ListFields()]
    outer = ["columns", "centre", "scale", "inner_gamma", "outer", "coefficients", embedding]
    for name in inner + outer:
        model = type(whole).FromString(whole.SerializeToString())
        message = model.distributions
        (getattr(message, embedding) if name in inner else message).ClearField(name)
        with pytest.raises(InputError, match="damaged"):
            predict(model, table)


def test_gaps_in_many_columns_do_not_cost_most_of_the_rows(synthetic):
    table, random = frame(*synthetic()), np.random.default_rng(0)
    for name in "abcdef":
        table[name] = np.where(random.random(len(table)) < 0.35, np.nan, random.random(len(table)))
    found = fitted(table).summary
    assert found["points"] > len(table) / 2
    assert found["columns"][:2] == ["x", "z"]
    assert sum("incomplete" in note for note in found["notes"]) == 5


def test_a_bags_serial_number_is_left_out_and_its_other_numbers_are_kept(synthetic):
    table = frame(*synthetic())
    serial = table.clinic.str[1:].astype(int) + 1
    found = fitted(table.assign(code=serial, beds=20 + serial**2)).summary
    assert found["columns"] == ["x", "z", "beds"]


def test_columns_are_judged_on_more_than_a_frames_first_pieces(synthetic):
    table = frame(*synthetic())
    table["late"] = np.where(table.index < 100, np.nan, np.cos(table.index))
    pieces = pa.Table.from_batches(pa.Table.from_pandas(table).to_batches(10))
    assert fitted(pieces).summary["columns"] == ["x", "z", "late"]
