import json

import numpy as np
import pandas as pd
import pytest

from fedss.distributions import DistributionRidge, embedding_gram


def gaussian_entropy():
    random = np.random.RandomState(0)
    shape, angles = random.uniform(size=(2, 2)), random.uniform(0, np.pi, 150)
    roots = [[[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]] @ shape for t in angles]
    bags = [
        z @ root.T for z, root in zip(random.standard_normal((150, 200, 2)), roots, strict=True)
    ]
    y = np.array([np.log(2 * np.pi * np.e * root[0] @ root[0]) / 2 for root in roots])
    return bags[:100], y[:100], bags[100:], y[100:]


def from_file(path):
    table = pd.read_csv(path)
    for split in ("train", "test"):
        groups = [rows for _, rows in table[table.split == split].groupby("bag", sort=False)]
        yield [rows.iloc[:, 1:-2].to_numpy() for rows in groups]
        yield np.array([rows.label.iloc[0] for rows in groups])


@pytest.mark.parametrize("name", ["portal_rodents", "hsb82_schools", "gaussian_entropy"])
def test_the_reference_fits_are_reproduced(reference_data, name):
    folder = reference_data / "bags"
    reference = json.loads((folder / "reference.json").read_text())[name]
    data = gaussian_entropy() if name == "gaussian_entropy" else from_file(folder / f"{name}.csv")
    bags, y, new, truth = data
    for outer, parts in [("linear", 1), *(("gaussian", parts) for parts in (1, 2, 4, 8))]:
        stated = reference["models"][f"embedding_{outer}"]
        model = DistributionRidge(
            outer=outer,
            inner_gamma=stated["inner_gamma"],
            outer_gamma=stated.get("outer_gamma"),
            lambda1=stated["lambda"],
            parts=parts,
            standardize=reference["standardised"],
        )
        found = model.fit(bags, y).predict(new)
        expected = reference["divide_and_conquer_test_rmse"].get(str(parts), stated["test_rmse"])
        assert np.sqrt(np.mean((found - truth) ** 2)) == pytest.approx(expected, abs=1e-6)
        if parts == 1:
            assert found[:3] == pytest.approx(stated["first_3_test_predictions"], abs=1e-6)
            assert model.loo_rmse_ == pytest.approx(stated["loo_rmse"], abs=1e-6)
    first_two = embedding_gram(map(model.predictor_.scaling, bags[:2]), model.inner_gamma_)
    np.testing.assert_allclose(first_two, reference["inner_gram_first_two_bags"], atol=1e-9)
    # The reference keeps the left-out label in its mean, and so is lower by about one part in n.
    baseline = reference["models"]["ridge_on_means"]["loo_rmse"]
    assert model.baseline_loo_rmse_ == pytest.approx(baseline, rel=2 / len(y))
