"""The pooled baselines on synthetic rows, against the same search in scikit-learn."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from benchmarks.measure import FEDSS, Row, faster, print_table, process, side_by_side
from fedss.pooled import PooledRidge

COLUMNS = 10
GAMMAS = 1 / (4 * COLUMNS * np.array([2, 1, 0.5, 0.25]) ** 2)
PENALTIES = np.logspace(-7, -2, 6)


def sample(count, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, COLUMNS)).round(4)
    return x, np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + 0.5 * random.normal(size=count)


def exact_search(x, y):
    grid = {"gamma": GAMMAS, "alpha": len(x) * PENALTIES}
    return GridSearchCV(KernelRidge(kernel="rbf"), grid).fit(x, y)


def nystrom_search(x, y):
    def fitted(gamma):
        features = Nystroem(gamma=gamma, n_components=1000, random_state=0)
        return make_pipeline(features, RidgeCV(len(x) * PENALTIES)).fit(x, y)

    return max(map(fitted, GAMMAS), key=lambda pipeline: pipeline[-1].best_score_)


def compared(count, baseline, search):
    data, new, fits = sample(count), sample(5000, seed=1), []
    times = side_by_side(
        lambda: fits.append(PooledRidge().fit(*data)), lambda: fits.append(search(*data)), repeats=1
    )
    scores = " against ".join(f"{fit.score(*new):.3f}" for fit in fits)
    return Row(f"tuned kernel ridge, {count:,} rows", baseline, f"{faster(*times)}; R² {scores}")


def whole_command(count, folder):
    x, y = sample(count)
    path = Path(folder) / "rows.csv"
    pyarrow.csv.write_csv(pa.table({f"x{i}": v for i, v in enumerate(x.T)} | {"y": y}), path)
    used = process([*FEDSS, "pooled", "fit", "--data", path, "--outcome", "y"])
    result = f"{used.seconds:.1f} s, {used.megabytes:.0f} MB"
    return Row(f"`fedss pooled fit`, {count:,} rows", "none", result)


def rows():
    yield compared(2000, "KernelRidge in GridSearchCV, 24 settings", exact_search)
    yield compared(20_000, "Nystroem and RidgeCV, 24 settings", nystrom_search)
    with tempfile.TemporaryDirectory() as folder:
        yield from (whole_command(count, folder) for count in (100_000, 1_000_000))


if __name__ == "__main__":
    print_table(rows())
