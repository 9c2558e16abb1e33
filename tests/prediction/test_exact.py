"""The thesis's estimator, against dense formulas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import pairwise

import fedss
from fedss.analyses.prediction.model import SummaryModel
from fedss.models import load_model
from tests.federation import table, write_table

GAMMA = 0.01
KERNELS = {  # at bandwidth 2
    "gaussian": lambda x, u: pairwise.rbf_kernel(x, u, gamma=1 / 8),
    "laplacian": lambda x, u: pairwise.laplacian_kernel(x, u, gamma=1 / 2),
    "polynomial": lambda x, u: pairwise.polynomial_kernel(x, u, degree=3, gamma=1 / 4),
    "linear": lambda x, u: x @ u.T / 4,
}


def exact(kernel="gaussian", gamma=GAMMA):
    return {
        'method = "rounds"': f'method = "exact"\ngamma = {gamma}\nbandwidth = 2',
        'kernel = "gaussian"': f'kernel = "{kernel}"',
    }


def encoded(rows, public):
    numbers = [(rows[name] - public[name].mean()) / public[name].std(ddof=0) for name in "xz"]
    levels = [(rows.group == level) - (public.group == level).mean() for level in "abc"]
    return np.column_stack(numbers + levels)


@pytest.mark.parametrize(
    ("kernel", "cuts"),
    [
        ("gaussian", (1, 2)),
        ("gaussian", (250, 590)),
        *((name, (200, 400)) for name in list(KERNELS)[1:]),
    ],
)
def test_one_round_through_grpc_and_masks_equals_the_dense_formula(federation, kernel, cuts):
    federation.init(no_noise=True, edit=exact(kernel)).serve()
    private, public = (
        pd.DataFrame(table(600, np.random.default_rng(5))),
        pd.DataFrame(federation.public),
    )
    for site, rows in zip(federation.sites, np.split(np.arange(600), cuts), strict=True):
        private.iloc[rows].to_csv(federation.data(site), index=False)
    path = federation.all_take_part()[0]

    x, u = encoded(private, public), encoded(public, public)
    values, vectors = np.linalg.eigh(KERNELS[kernel](u, u) / len(u))
    live = values > 1e-10 * values.max()
    values, vectors = values[live][::-1], vectors[:, live][:, ::-1]
    phi = KERNELS[kernel](x, u) @ vectors / np.sqrt(len(u) * values)
    d = phi.T @ private.y.to_numpy() / len(private)
    c = np.sign(d) * np.maximum(abs(d) - GAMMA / 2, 0) / values
    kept = c != 0

    model = SummaryModel.parse(load_model(path).study.answers[0].model)
    assert fedss.status(federation.study)["round"] == 1
    assert len(model.coefficients) == kept.sum() > 3
    found_d = abs(model.coefficients) * values[kept] + GAMMA / 2  # an eigenvector's sign is free
    np.testing.assert_allclose(found_d, abs(d[kept]), rtol=0, atol=1e-9)
    np.testing.assert_allclose(fedss.predict(path, private), phi @ c, rtol=0, atol=1e-7)


def test_error_falls_as_m_and_n_grow_and_coefficients_stay_sparse(tmp_path):
    rng = np.random.default_rng(0)

    def sample(count):
        x = rng.uniform(-1, 1, (count, 2))
        return pd.DataFrame(
            {"a": x[:, 0], "b": x[:, 1], "y": np.sin(2 * x[:, 0]) * np.exp(-(x[:, 1] ** 2))}
        )

    def trial(size, name):
        public = write_table(tmp_path / f"{name}.csv", sample(size).to_dict("list"))
        options = {"outcome": "y", "range": (-3, 3), "sites": "a,b,c", "no_noise": True}
        config = fedss.init(tmp_path / name, public=public, **options)
        settings = (
            f'method = "exact"\nbandwidth = 1\ngamma = {0.5 / size**0.5}'  # Theorem 3.1's rate
        )
        config.write_text(config.read_text("utf-8").replace('method = "rounds"', settings), "utf-8")
        private = sample(size)
        private["y"] += 0.2 * rng.standard_normal(size)
        path, test = fedss.simulate(tmp_path / name, data=[private]), sample(1000)
        kept = len(SummaryModel.parse(load_model(path).study.answers[0].model).coefficients)
        return np.mean((fedss.predict(path, test) - test.y) ** 2), kept / size

    found = [
        np.mean([trial(size, f"{size}-{k}") for k in range(5)], axis=0) for size in (40, 200, 1000)
    ]
    errors, shares = np.transpose(found)
    assert errors[0] > 2 * errors[1] > 4 * errors[2]
    assert shares[0] > shares[1] > shares[2] > 0
    assert shares[2] < 0.02
